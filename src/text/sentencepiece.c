// SentencePiece's BPE: neighbours join into the token of the highest score, and a character that is no token
// becomes its bytes.
#include "text/kind.h"

#include "base/floats.h"

#include <math.h>

enum { N_BYTES = 256 };

typedef struct {
    const wf_vocab *vocab;
    const float *scores; // NULL if they are all equal
    weft_token byte_tokens[N_BYTES];
    bool adds_space;
    bool words_are_separate; // no token reaches across the start of a word, so each can be merged alone
} sentencepiece;

// Where the first run of space marks after offset 0 begins, or the end.
static size_t first_word_end(wf_string s) {
    size_t at = 0;
    while (wf_space_mark_at(s, at)) at += WF_SPACE_MARK_BYTES;
    while (at < s.n_bytes && !wf_space_mark_at(s, at)) at++;
    return at;
}

static weft_status read_scores(sentencepiece *s, const wf_metadata *m, weft_error *err) {
    const char *key = WF_TOKENIZER_KEY("scores");
    if (!wf_metadata_has(m, key)) return WEFT_OK;
    size_t n_scores;
    WF_TRY(wf_metadata_floats(m, key, &s->scores, &n_scores, err));
    WF_TRY(wf_vocab_check_length(s->vocab, key, n_scores, err));
    for (size_t i = 0; i < n_scores; i++)
        if (isnan(s->scores[i])) return wf_fail(err, WEFT_BAD_MODEL, "the score of token %zu is NaN", i);
    return WEFT_OK;
}

static weft_status load(void *state, bool *adds_bos, const wf_vocab *v, const wf_metadata *m,
                        weft_error *err) {
    sentencepiece *s = state;
    s->vocab = v;
    s->adds_space = s->words_are_separate = *adds_bos = true;
    for (size_t byte = 0; byte < N_BYTES; byte++) s->byte_tokens[byte] = WF_NO_TOKEN;
    for (size_t i = 0; i < v->n_tokens; i++) {
        const int byte = wf_spelled_byte(v->spellings[i]);
        if (byte >= 0) s->byte_tokens[byte] = (weft_token)i;
        if (!wf_vocab_is_markup(v, (weft_token)i) &&
            first_word_end(v->spellings[i]) < v->spellings[i].n_bytes)
            s->words_are_separate = false;
    }
    WF_TRY(read_scores(s, m, err));
    return wf_read_optional_flag(&s->adds_space, m, WF_TOKENIZER_KEY("add_space_prefix"), err);
}

static uint32_t rank_pair(const void *context, const char *left, size_t n_left, size_t n_right) {
    const sentencepiece *s = context;
    const weft_token token = wf_vocab_find_text(s->vocab, left, n_left + n_right);
    if (token == WF_NO_TOKEN) return WF_NO_MERGE;
    // Integers that rise as the scores fall, with both zeros as one.
    const uint32_t bits = s->scores ? wf_float_bits(s->scores[token]) : 0, sign = UINT32_C(1) << 31;
    return bits & sign ? bits : sign - bits;
}

// A character that is no token becomes its bytes or, if one of them is missing, the unknown token.
static weft_status emit_piece(const sentencepiece *s, wf_encoding *e, const char *piece, size_t n_bytes,
                              weft_error *err) {
    const weft_token token = wf_vocab_find_text(s->vocab, piece, n_bytes);
    if (token != WF_NO_TOKEN) return wf_emit(e, token, err);
    for (size_t i = 0; i < n_bytes; i++) {
        const uint8_t byte = (uint8_t)piece[i];
        if (s->byte_tokens[byte] != WF_NO_TOKEN) continue;
        if (s->vocab->roles.unknown != WF_NO_TOKEN) return wf_emit(e, s->vocab->roles.unknown, err);
        return wf_fail(err, WEFT_UNSUPPORTED, "the vocabulary has no token for the byte 0x%02X", byte);
    }
    for (size_t i = 0; i < n_bytes; i++) WF_TRY(wf_emit(e, s->byte_tokens[(uint8_t)piece[i]], err));
    return WEFT_OK;
}

static weft_status encode_word(const sentencepiece *s, wf_encoding *e, wf_string word, weft_error *err) {
    WF_TRY(wf_merge(&e->merger, word, rank_pair, s, err));
    for (size_t start = 0, end; start < word.n_bytes; start = end) {
        end = wf_merged_end(&e->merger, start);
        WF_TRY(emit_piece(s, e, word.bytes + start, end - start, err));
    }
    return WEFT_OK;
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const sentencepiece *s = state;
    // The extra mark's room also takes the terminator that stpcpy writes.
    char *spelling = wf_buffer_reserve(&e->spelling, text.n_bytes + 2, WF_SPACE_MARK_BYTES);
    if (!spelling) return wf_fail_memory(err, "tokenizing");
    char *end = s->adds_space ? stpcpy(spelling, WF_SPACE_MARK) : spelling;
    for (size_t i = 0; i < text.n_bytes; i++) {
        if (text.bytes[i] == ' ')
            end = stpcpy(end, WF_SPACE_MARK);
        else
            *end++ = text.bytes[i];
    }
    for (const char *at = spelling; at < end;) {
        wf_string word = {at, (size_t)(end - at)};
        if (s->words_are_separate) word.n_bytes = first_word_end(word);
        WF_TRY(encode_word(s, e, word, err));
        at += word.n_bytes;
    }
    return WEFT_OK;
}

static size_t decode(const void *state, char *out, wf_string spelling) {
    (void)state;
    const int byte = wf_spelled_byte(spelling);
    if (byte >= 0) {
        *out = (char)byte;
        return 1;
    }
    size_t n = 0;
    for (size_t at = 0; at < spelling.n_bytes;) {
        if (wf_space_mark_at(spelling, at)) {
            out[n++] = ' ';
            at += WF_SPACE_MARK_BYTES;
        } else {
            out[n++] = spelling.bytes[at++];
        }
    }
    return n;
}

const wf_tokenizer_kind wf_sentencepiece = {
    .name = "llama",
    .usual_roles = {.bos = 1, .eos = 2, .unknown = 0},
    .state_bytes = sizeof(sentencepiece),
    .load = load,
    .encode = encode,
    .decode = decode,
};
