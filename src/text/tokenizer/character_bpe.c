// BPE over the characters of words, spelled as they are, with the unknown token for those that it lacks.
#include "text/tokenizer/kind.h"
#include "text/tokenizer/splitter.h"

typedef struct {
    const wf_vocab *vocab;
    wf_splitter *splitter;
    wf_string_index merges;
    bool keeps_spaces; // one for each run of white space
} character_bpe;

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    character_bpe *b = state;
    const wf_pretokenizer *rules;
    WF_TRY(wf_read_pretokenizer(&rules, m, err));
    b->vocab = v;
    b->keeps_spaces = rules->flags & WF_PRE_KEEPS_SPACES;
    habits->normal_form = rules->flags & WF_PRE_LOWERCASES ? WF_LOWERCASE : 0;
    WF_TRY(wf_merges_read(&b->merges, m, WF_TOKENIZER_KEY("merges"), err));
    return wf_splitter_new(&b->splitter, rules, err);
}

static void clear(void *state) {
    character_bpe *b = state;
    wf_splitter_free(b->splitter);
    wf_string_index_clear(&b->merges);
}

// The neighbours of such a character may then merge.
static weft_status drop_unknown(const wf_vocab *v, wf_encoding *e, wf_string *word, weft_error *err) {
    for (size_t at = 0, length; at < word->n_bytes; at += length) {
        length = wf_utf8_read(word->bytes + at, word->n_bytes - at).n_bytes;
        if (wf_vocab_find_text(v, word->bytes + at, length) != WF_NO_TOKEN)
            wf_builder_add(&e->word, word->bytes + at, length);
    }
    return wf_builder_take(word, &e->word, err);
}

static weft_status encode_word(void *context, wf_string word, weft_error *err) {
    wf_encoding *e = context;
    const character_bpe *b = e->state;
    const wf_vocab *v = b->vocab;
    if (wf_strip_left(word).n_bytes == 0) word = (wf_string){" ", b->keeps_spaces};
    if (v->roles.unknown == WF_NO_TOKEN) WF_TRY(drop_unknown(v, e, &word, err));
    WF_TRY(wf_check_word(e, v, word, err));
    WF_TRY(wf_merge_by_list(&e->merger, word, &b->merges, err));
    for (size_t i = 0; i < e->merger.n_pieces; i++) {
        const wf_string piece = wf_merged_piece(&e->merger, word, i);
        weft_token token = wf_vocab_find_text(v, piece.bytes, piece.n_bytes);
        if (token == WF_NO_TOKEN) token = v->roles.unknown;
        if (token != WF_NO_TOKEN) WF_TRY(wf_emit(e, token, err));
    }
    return WEFT_OK;
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const character_bpe *b = state;
    return wf_split(b->splitter, text, encode_word, e, err);
}

const wf_tokenizer_kind wf_character_bpe = {
    .name = "whitespace",
    .usual_roles = {WF_NO_TOKEN, WF_NO_TOKEN, WF_NO_TOKEN},
    .state_bytes = sizeof(character_bpe),
    .load = load,
    .clear = clear,
    .encode = encode,
};
