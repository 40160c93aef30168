// WordPiece, as in BERT: words are cut at white space and around punctuation, and each takes the longest
// token that fits, again and again. GGUF puts a space mark before a token that starts a word, where BERT puts
// ## before the others.
#include "text/tokenizer/pieces.h"

#include <utf8proc.h>

typedef enum { LETTER, SPACE, DROPPED, ALONE } character_role;

typedef struct {
    const wf_vocab *vocab;
    wf_trie trie;
    uint32_t word_start;    // the node after the mark
    int64_t max_characters; // a longer word is unknown
    bool splits_ideographs;
    uint8_t ascii_roles[128];
} wordpiece;

// The blocks that the `tokenizers` package lists, which leave out the first 256 of extension E.
static bool is_ideograph(int32_t c) {
    static const int32_t blocks[][2] = {{0x4E00, 0x9FFF},   {0x3400, 0x4DBF},   {0xF900, 0xFAFF},
                                        {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                        {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < WF_COUNT(blocks); i++)
        if (c >= blocks[i][0] && c <= blocks[i][1]) return true;
    return false;
}

static character_role role_of(const wordpiece *w, int32_t c) {
    if (c == '\t' || c == '\n' || c == '\r') return SPACE;
    if (c == WF_STRAY_BYTE || c == 0xFFFD) return DROPPED;
    const utf8proc_category_t category = utf8proc_category(c);
    if (category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
        category == UTF8PROC_CATEGORY_CO)
        return DROPPED;
    if (wf_is_space(c)) return SPACE;
    // In ASCII, symbols count as punctuation.
    const utf8proc_category_t last = c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO;
    if (category >= UTF8PROC_CATEGORY_PC && category <= last) return ALONE;
    return w->splits_ideographs && is_ideograph(c) ? ALONE : LETTER;
}

static character_role role_in_text(const wordpiece *w, int32_t c) {
    return c >= 0 && c < 0x80 ? w->ascii_roles[c] : role_of(w, c);
}

// An added token has no mark, and yet does not continue a word.
static bool is_piece(const wf_vocab *v, weft_token token) {
    return wf_vocab_is_text(v, token) &&
           (!wf_vocab_is_special(v, token) || wf_space_mark_at(v->spellings[token], 0));
}

static weft_status read_limits(wordpiece *w, const wf_metadata *m, weft_error *err) {
    w->splits_ideographs = true;
    w->max_characters = WF_USUAL_WORD_LIMIT;
    if (wf_metadata_has(m, WF_WORD_LIMIT_KEY))
        WF_TRY(wf_metadata_int(m, WF_WORD_LIMIT_KEY, &w->max_characters, err));
    return wf_read_optional_flag(&w->splits_ideographs, m, WF_SPLIT_IDEOGRAPHS_KEY, err);
}

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    wordpiece *w = state;
    w->vocab = v;
    if (v->roles.unknown == WF_NO_TOKEN)
        return wf_fail(err, WEFT_BAD_MODEL, "WordPiece needs an unknown token, and the model names none");
    WF_TRY(wf_vocab_read_id(&v->roles.bos, v, m, WF_TOKENIZER_KEY("cls_token_id"), err));
    if (v->separator != WF_NO_TOKEN) v->roles.eos = v->separator;
    v->separator = WF_NO_TOKEN; // a pair has only one between its texts
    bool lowercases = true;
    WF_TRY(wf_read_optional_flag(&lowercases, m, WF_LOWERCASE_KEY, err));
    bool strips_accents = lowercases;
    WF_TRY(wf_read_optional_flag(&strips_accents, m, WF_STRIP_ACCENTS_KEY, err));
    *habits =
        (wf_habits){.adds_bos = true,
                    .adds_eos = true,
                    .insists = true,
                    .normal_form = (lowercases ? WF_LOWERCASE : 0) | (strips_accents ? WF_STRIP_ACCENTS : 0),
                    .spaces = WF_SPACE_BEFORE_WORDS,
                    .has_pair_types = true};
    WF_TRY(read_limits(w, m, err));
    for (size_t c = 0; c < WF_COUNT(w->ascii_roles); c++) w->ascii_roles[c] = (uint8_t)role_of(w, (int32_t)c);
    WF_TRY(wf_vocab_build_trie(&w->trie, v, is_piece, err));
    w->word_start = WF_TRIE_ROOT;
    for (size_t i = 0; i < WF_SPACE_MARK_BYTES && w->word_start; i++)
        w->word_start = wf_trie_step(&w->trie, w->word_start, WF_SPACE_MARK[i]);
    return w->word_start ? WEFT_OK : wf_fail(err, WEFT_BAD_MODEL, "no WordPiece token starts a word");
}

static void clear(void *state) { wf_trie_clear(&((wordpiece *)state)->trie); }

// BERT's normaliser. Doing this twice changes no token.
static weft_status normalize(const void *state, wf_encoding *e, wf_string *text, weft_error *err) {
    const wordpiece *w = state;
    for (size_t at = 0; at < text->n_bytes;) {
        const wf_character c = wf_utf8_read(text->bytes + at, text->n_bytes - at);
        const character_role role = role_in_text(w, c.code_point);
        const bool is_padded = role == ALONE && is_ideograph(c.code_point);
        if (role == SPACE || is_padded) wf_builder_add(&e->normal, " ", 1);
        if (role == LETTER || role == ALONE) wf_builder_add(&e->normal, text->bytes + at, c.n_bytes);
        if (is_padded) wf_builder_add(&e->normal, " ", 1);
        at += c.n_bytes;
    }
    return wf_builder_take(text, &e->normal, err);
}

static weft_status encode_word(const wordpiece *w, wf_encoding *e, wf_string word, weft_error *err) {
    const size_t n_before = e->n_tokens;
    weft_status status = WEFT_OK; // a word of too many pieces may yet be one unknown token
    for (size_t at = 0; at < word.n_bytes;) {
        // A mark that the text itself has within a word must not pass for the start of another.
        const size_t n_bytes = at > 0 && wf_space_mark_at(word, at) ? WF_SPACE_MARK_BYTES : word.n_bytes - at;
        const wf_trie_match match =
            wf_trie_longest(&w->trie, at == 0 ? w->word_start : WF_TRIE_ROOT, word.bytes + at, n_bytes);
        if (match.position < 0) {
            e->n_tokens = n_before;
            return wf_emit(e, w->vocab->roles.unknown, err);
        }
        if (status == WEFT_OK) status = wf_emit(e, match.position, err);
        at += match.n_bytes;
    }
    return status;
}

static weft_status end_word(const wordpiece *w, wf_encoding *e, int64_t n_characters, weft_error *err) {
    wf_string word;
    WF_TRY(wf_builder_take(&word, &e->word, err));
    if (n_characters > w->max_characters) return wf_emit(e, w->vocab->roles.unknown, err);
    return encode_word(w, e, word, err);
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const wordpiece *w = state;
    int64_t n_characters = 0;
    size_t start = 0; // of the letters that are not yet in the word
    for (size_t at = 0; at < text.n_bytes;) {
        const wf_character c = wf_utf8_read(text.bytes + at, text.n_bytes - at);
        const character_role role = role_in_text(w, c.code_point);
        if (role == LETTER) {
            n_characters++;
        } else {
            wf_builder_add(&e->word, text.bytes + start, at - start);
            start = at + c.n_bytes;
        }
        if (role == SPACE || role == ALONE) {
            WF_TRY(end_word(w, e, n_characters, err));
            n_characters = 0;
        }
        if (role == ALONE) WF_TRY(encode_word(w, e, (wf_string){text.bytes + at, c.n_bytes}, err));
        at += c.n_bytes;
    }
    wf_builder_add(&e->word, text.bytes + start, text.n_bytes - start);
    return end_word(w, e, n_characters, err);
}

const wf_tokenizer_kind wf_wordpiece = {
    .name = "bert",
    .usual_roles = {.bos = 101, .eos = 102, .unknown = 100},
    .state_bytes = sizeof(wordpiece),
    .load = load,
    .clear = clear,
    .normalize = normalize,
    .encode = encode,
    .decode = wf_decode_piece,
};
