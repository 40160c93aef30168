#include "text/specials.h"

#include <stdlib.h>

static int longest_first(const void *a, const void *b) {
    const size_t x = *(const size_t *)a, y = *(const size_t *)b;
    return (x < y) - (x > y);
}

weft_status wf_specials_load(wf_specials *s, const wf_vocab *v, weft_error *err) {
    s->vocab = v;
    s->lengths = calloc(v->n_tokens, sizeof *s->lengths);
    if (!s->lengths) return wf_fail_memory(err, "loading the vocabulary");
    size_t n_specials = 0;
    for (size_t i = 0; i < v->n_tokens; i++) {
        const wf_string spelling = v->spellings[i];
        if (!wf_vocab_is_special(v, (weft_token)i) || spelling.n_bytes == 0) continue;
        s->is_first_byte[(uint8_t)spelling.bytes[0]] = true;
        s->lengths[n_specials++] = spelling.n_bytes;
    }
    qsort(s->lengths, n_specials, sizeof *s->lengths, longest_first);
    for (size_t i = 0; i < n_specials; i++)
        if (i == 0 || s->lengths[i] != s->lengths[s->n_lengths - 1])
            s->lengths[s->n_lengths++] = s->lengths[i];
    return WEFT_OK;
}

void wf_specials_clear(wf_specials *s) { free(s->lengths); }

// Gives the candidates that spell a token of `length` bytes that token, unless another has taken the bytes.
static void claim(const wf_specials *s, wf_string text, const bool *is_plain, size_t length,
                  bool parse_markup, wf_special_match *candidates, size_t n_candidates, bool *is_taken) {
    for (size_t i = 0; i < n_candidates && length <= text.n_bytes - candidates[i].start; i++) {
        const size_t start = candidates[i].start;
        // Earlier matches are at least as long, so none fits between the two ends.
        if (is_taken[start] || is_taken[start + length - 1]) continue;
        const weft_token token = wf_string_index_find(&s->vocab->index, text.bytes + start, length);
        if (token == WF_NO_TOKEN || !wf_vocab_is_special(s->vocab, token)) continue;
        const bool stays_text = !parse_markup || (is_plain && memchr(is_plain + start, true, length));
        if (stays_text && wf_vocab_is_markup(s->vocab, token)) continue;
        candidates[i].token = token;
        memset(is_taken + start, true, length);
    }
}

weft_status wf_specials_find(const wf_specials *s, wf_string text, const bool *is_plain, bool parse_markup,
                             wf_special_match **out, size_t *n_matches, weft_error *err) {
    *out = NULL;
    *n_matches = 0;
    size_t n_candidates = 0;
    for (size_t i = 0; i < text.n_bytes; i++) n_candidates += s->is_first_byte[(uint8_t)text.bytes[i]];
    if (n_candidates == 0) return WEFT_OK;
    wf_special_match *candidates = calloc(n_candidates, sizeof *candidates);
    bool *is_taken = calloc(text.n_bytes, sizeof *is_taken);
    if (!candidates || !is_taken) {
        free(candidates);
        free(is_taken);
        return wf_fail_memory(err, "tokenizing");
    }
    for (size_t i = 0, n = 0; i < text.n_bytes; i++)
        if (s->is_first_byte[(uint8_t)text.bytes[i]])
            candidates[n++] = (wf_special_match){(uint32_t)i, WF_NO_TOKEN};
    for (size_t i = 0; i < s->n_lengths; i++)
        claim(s, text, is_plain, s->lengths[i], parse_markup, candidates, n_candidates, is_taken);
    free(is_taken);
    for (size_t i = 0; i < n_candidates; i++)
        if (candidates[i].token != WF_NO_TOKEN) candidates[(*n_matches)++] = candidates[i];
    *out = candidates;
    return WEFT_OK;
}
