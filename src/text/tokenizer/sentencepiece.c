// BPE over characters, with a mark for each space, and bytes for a character that is no token. In
// SentencePiece, neighbours join into the token of the highest score. Gemma 4 has a list of merges.
#include "text/tokenizer/pieces.h"

#include "base/floats.h"

typedef struct {
    const wf_vocab *vocab;
    const float *scores; // NULL if they are all equal
    wf_string_index merges;
    bool has_merges, prefixes_lines;
    wf_prefix prefix;
    wf_word_cuts cuts;
} sentencepiece;

static weft_status load_by_score(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m,
                                 weft_error *err) {
    sentencepiece *s = state;
    s->vocab = v;
    s->prefix.where = WF_SPACE_AFTER_SPECIALS;
    wf_word_cuts_find(&s->cuts, v);
    WF_TRY(wf_prefix_read(&s->prefix, m, err));
    *habits = (wf_habits){.adds_bos = true,
                          .spaces = s->prefix.where,
                          .normalizes_space_in = s->prefix.where != WF_NO_SPACES && !s->prefix.is_shared};
    s->has_merges = wf_metadata_has(m, WF_EXACT_MERGES_KEY);
    if (s->has_merges) WF_TRY(wf_merges_read(&s->merges, m, WF_EXACT_MERGES_KEY, err));
    const bool has_scores = wf_metadata_has(m, WF_TOKENIZER_KEY("scores"));
    return has_scores ? wf_vocab_read_scores(&s->scores, v, m, err) : WEFT_OK;
}

static weft_status load_by_merges(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m,
                                  weft_error *err) {
    sentencepiece *s = state;
    const wf_pretokenizer *rules;
    WF_TRY(wf_read_pretokenizer(&rules, m, err));
    s->vocab = v;
    s->has_merges = true;
    s->prefixes_lines = rules->flags & WF_PRE_PREFIXES_LINES;
    if (s->prefixes_lines) {
        s->prefix = (wf_prefix){WF_SPACE_AFTER_SPECIALS, true};
    } else {
        wf_word_cuts_find(&s->cuts, v);
        WF_TRY(wf_prefix_read(&s->prefix, m, err));
    }
    // Gemma writes nonsense without a BOS, and early files say that it has none.
    const bool is_gemma = rules->flags & WF_PRE_ADDS_BOS;
    *habits = (wf_habits){.adds_bos = is_gemma,
                          .insists = is_gemma,
                          .mask_takes_spaces = rules->flags & WF_PRE_MASK_TAKES_SPACES,
                          .spaces = s->prefix.where};
    return wf_merges_read(&s->merges, m, WF_TOKENIZER_KEY("merges"), err);
}

static void clear(void *state) { wf_string_index_clear(&((sentencepiece *)state)->merges); }

static uint32_t rank_by_score(const void *context, const char *left, size_t n_left, size_t n_right) {
    const sentencepiece *s = context;
    const weft_token token = wf_vocab_find_text(s->vocab, left, n_left + n_right);
    if (token == WF_NO_TOKEN) return WF_NO_MERGE;
    // Integers that rise as the scores fall, with both zeros as one.
    const uint32_t bits = s->scores ? wf_float_bits(s->scores[token]) : 0, sign = UINT32_C(1) << 31;
    return bits & sign ? bits : sign - bits;
}

static weft_status encode_word(const sentencepiece *s, wf_encoding *e, wf_string word, weft_error *err) {
    WF_TRY(wf_check_word(e, s->vocab, word, err));
    WF_TRY(s->has_merges ? wf_merge_by_list(&e->merger, word, &s->merges, err)
                         : wf_merge(&e->merger, word, rank_by_score, s, err));
    for (size_t i = 0; i < e->merger.n_pieces; i++) {
        const wf_string piece = wf_merged_piece(&e->merger, word, i);
        const weft_token token = wf_vocab_find_text(s->vocab, piece.bytes, piece.n_bytes);
        WF_TRY(token != WF_NO_TOKEN ? wf_emit(e, token, err) : wf_emit_bytes(e, s->vocab, piece, err));
    }
    return WEFT_OK;
}

static weft_status mark_spaces(wf_encoding *e, wf_string *text, bool has_prefix, weft_error *err) {
    // The extra mark's room also takes the terminator that stpcpy writes.
    char *spelling = wf_buffer_reserve(&e->spelling, text->n_bytes + 2, WF_SPACE_MARK_BYTES);
    if (!spelling) return wf_fail_memory(err, "tokenizing");
    char *end = has_prefix ? stpcpy(spelling, WF_SPACE_MARK) : spelling;
    for (size_t i = 0; i < text->n_bytes; i++) {
        if (text->bytes[i] == ' ')
            end = stpcpy(end, WF_SPACE_MARK);
        else
            *end++ = text->bytes[i];
    }
    *text = (wf_string){spelling, (size_t)(end - spelling)};
    return WEFT_OK;
}

static weft_status encode_marked(const sentencepiece *s, wf_encoding *e, wf_string text, weft_error *err) {
    for (size_t at = 0, length; at < text.n_bytes; at += length) {
        length = wf_word_length(&s->cuts, (wf_string){text.bytes + at, text.n_bytes - at});
        WF_TRY(encode_word(s, e, (wf_string){text.bytes + at, length}, err));
    }
    return WEFT_OK;
}

static weft_status encode_whole(const sentencepiece *s, wf_encoding *e, wf_string text, bool has_prefix,
                                weft_error *err) {
    WF_TRY(mark_spaces(e, &text, has_prefix, err));
    return encode_marked(s, e, text, err);
}

// Metaspace marks the spaces only after added tokens are matched. Without it, a normaliser does so before.
static weft_status normalize(const void *state, wf_encoding *e, wf_string *text, weft_error *err) {
    const sentencepiece *s = state;
    return s->prefix.is_shared ? WEFT_OK : mark_spaces(e, text, wf_prefix_is_due(s->prefix, e, *text), err);
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const sentencepiece *s = state;
    if (e->is_normal && !s->prefix.is_shared) return encode_marked(s, e, text, err);
    if (!s->prefixes_lines) return encode_whole(s, e, text, wf_prefix_is_due(s->prefix, e, text), err);
    for (size_t start = 0, end = 0; start < text.n_bytes; start = end) {
        const bool is_break = text.bytes[start] == '\n';
        while (end < text.n_bytes && (text.bytes[end] == '\n') == is_break) end++;
        const wf_string run = {text.bytes + start, end - start};
        WF_TRY(encode_whole(s, e, run, !is_break && wf_prefix_is_due(s->prefix, e, run), err));
    }
    return WEFT_OK;
}

const wf_tokenizer_kind wf_sentencepiece = {
    .name = "llama",
    .usual_roles = {.bos = 1, .eos = 2, .unknown = 0},
    .state_bytes = sizeof(sentencepiece),
    .load = load_by_score,
    .clear = clear,
    .normalize = normalize,
    .encode = encode,
    .decode = wf_decode_piece,
};

const wf_tokenizer_kind wf_gemma_bpe = {
    .name = "gemma4",
    .usual_roles = {WF_NO_TOKEN, WF_NO_TOKEN, WF_NO_TOKEN},
    .state_bytes = sizeof(sentencepiece),
    .load = load_by_merges,
    .clear = clear,
    .normalize = normalize,
    .encode = encode,
    .decode = wf_decode_piece,
};
