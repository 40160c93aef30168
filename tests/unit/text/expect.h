// Checks that the tokenizer tests share.
#pragma once

#include "unit.h"

#include "text/tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

static inline wf_tokenizer *new_tokenizer(const wf_metadata *m) {
    weft_error err;
    wf_tokenizer *t;
    assert_ok(wf_tokenizer_new(&t, m, &err));
    return t;
}

// `expected` lists the ids, with a space between them.
static inline void assert_ids(const wf_tokenizer *t, const char *text, unsigned flags, const char *expected) {
    weft_error err;
    weft_token *tokens;
    size_t n_tokens;
    assert_ok(wf_tokenize(t, text, strlen(text), flags, &tokens, &n_tokens, &err));
    char ids[8192] = "";
    for (size_t i = 0, n = 0; i < n_tokens && n < sizeof ids; i++)
        n += (size_t)snprintf(ids + n, sizeof ids - n, i ? " %d" : "%d", (int)tokens[i]);
    free(tokens);
    if (strcmp(ids, expected) != 0) fail_msg("\"%s\" gives [%s], expected [%s]", text, ids, expected);
}

// The texts of the tokens are `prefix`, and then the text. Returns the number of tokens.
static inline size_t assert_round_trip(const wf_tokenizer *t, const char *prefix, const char *text,
                                       size_t n_bytes) {
    weft_error err;
    weft_token *tokens;
    size_t n_tokens, n_decoded = 0;
    assert_ok(wf_tokenize(t, text, n_bytes, 0, &tokens, &n_tokens, &err));
    const size_t n_prefix = strlen(prefix);
    for (size_t i = 0; i < n_tokens; i++) {
        size_t n;
        const char *piece = wf_token_text(t, tokens[i], &n);
        assert_true(n_decoded + n <= n_prefix + n_bytes);
        for (size_t j = 0; j < n; j++, n_decoded++)
            assert_int_equal(piece[j], n_decoded < n_prefix ? prefix[n_decoded] : text[n_decoded - n_prefix]);
    }
    assert_int_equal(n_decoded, n_prefix + n_bytes);
    free(tokens);
    return n_tokens;
}

static inline void expect_tokens(const wf_metadata *m, const char *text, unsigned flags, const char *ids) {
    wf_tokenizer *t = new_tokenizer(m);
    assert_ids(t, text, flags, ids);
    wf_tokenizer_free(t);
}

// Tokenizes with both flags, and decodes with `flags`.
static inline void expect_decoded(const wf_metadata *m, const char *text, unsigned flags,
                                  const char *expected) {
    weft_error err;
    wf_tokenizer *t = new_tokenizer(m);
    weft_token *tokens;
    char *decoded;
    size_t n_tokens, n_bytes;
    assert_ok(
        wf_tokenize(t, text, strlen(text), WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &err));
    assert_ok(wf_detokenize(t, tokens, n_tokens, flags, &decoded, &n_bytes, &err));
    assert_string_equal(decoded, expected);
    assert_int_equal(n_bytes, strlen(expected));
    free(decoded);
    free(tokens);
    wf_tokenizer_free(t);
}
