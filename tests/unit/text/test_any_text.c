// Properties of every kind of tokenizer and every set of patterns, on seeded random texts and on long ones.
#include "base/random.h"
#include "base/size.h"
#include "caps.h"
#include "toy_tokenizers.h"

#include <stdlib.h>

// clang-format off
static const char *const PARTS[] = {
    "The quick fox's 42 jumps.\n", "a", " ", "1", "\u0323\u0301", "\xFF", TOY_CONTROL, TOY_ADDED, "<|c", "\u4E2D",
    "\U0001F1E6", "A", "\n", "\r\n", "\t", "'ll", "!", "\u00A0", "\u200C", "\u2581", "\uFEFF", "\xE2\x96",
    "\xED\xA0\x80", "\u1100\u1161", "\u0130", "\u0663", "" /* a zero byte */};
// clang-format on
enum { N_LONG_PARTS = 11 }; // the first ones are also repeated into long texts

static weft_error err;

static size_t add_part(char *text, size_t n_bytes, size_t index) {
    const size_t n = wf_max(strlen(PARTS[index]), 1);
    memcpy(text + n_bytes, PARTS[index], n);
    return n_bytes + n;
}

// A limit refuses exactly the texts that pass it.
static void check_limit(const toy_tokenizer *toy, wf_string text, unsigned flags, size_t n_tokens) {
    for (size_t limit = n_tokens - (n_tokens > 0); limit <= n_tokens; limit++) {
        weft_token *tokens;
        size_t n;
        assert_int_equal(wf_tokenize_within(toy->tokenizer, text.bytes, NULL, text.n_bytes, flags, limit,
                                            &tokens, &n, &err),
                         limit < n_tokens ? WEFT_CONTEXT_FULL : WEFT_OK);
        assert_int_equal(n, limit < n_tokens ? 0 : n_tokens);
        free(tokens);
    }
}

static void check_text(const toy_tokenizer *toy, wf_string text, unsigned flags) {
    weft_token *tokens = NULL;
    char *decoded = NULL;
    size_t n_tokens = 0, n_bytes = 0;
    assert_ok(wf_tokenize(toy->tokenizer, text.bytes, text.n_bytes, flags, &tokens, &n_tokens, &err));
    if (text.n_bytes < 1000 || text.bytes[0] == 'a')
        check_limit(toy, text, flags, n_tokens); // of the long ones, one
    for (size_t i = 0; !flags && i < n_tokens; i++)
        if (tokens[i] != 0 && wf_token_is_control(toy->tokenizer, tokens[i])) // 0 is the unknown token
            fail_msg("%s makes a control token of text", toy->name);
    assert_ok(wf_detokenize(toy->tokenizer, tokens, n_tokens, flags, &decoded, &n_bytes, &err));
    if (toy_keeps(toy, text) && (n_bytes != text.n_bytes || memcmp(decoded, text.bytes, n_bytes) != 0))
        fail_msg("%s turns \"%.*s\" into \"%.200s\"", toy->name, (int)wf_min(text.n_bytes, 200), text.bytes,
                 decoded);
    free(decoded);
    free(tokens);
}

static void random_texts_come_back(void **state) {
    (void)state;
    size_t n_toys = 0;
    const toy_tokenizer *toys = toy_tokenizers(&n_toys);
    assert_true(n_toys > 30);
    uint64_t seed = 1;
    for (size_t round = 0; round < 300 * n_toys; round++) {
        char text[512];
        size_t n_bytes = 0;
        for (size_t n = wf_random_next(&seed) % 16; n > 0; n--) {
            const uint64_t choice = wf_random_next(&seed);
            if (choice % 8 == 0)
                text[n_bytes++] = (char)(choice >> 8);
            else
                n_bytes = add_part(text, n_bytes, (choice >> 8) % WF_COUNT(PARTS));
        }
        check_text(&toys[round % n_toys], (wf_string){text, n_bytes},
                   round / n_toys % 2 ? WEFT_PARSE_SPECIAL : 0);
    }
}

// Each text takes some hundredths of a second and a few megabytes. A quadratic step would be 10^10
// operations.
static void long_runs_take_linear_time_and_memory(void **state) {
    (void)state;
    enum { LONG = 1 << 17 };
    static char text[LONG + 64];
    size_t n_toys = 0;
    const toy_tokenizer *toys = toy_tokenizers(&n_toys);
    cap_address_space(256 << 20);
    for (size_t part = 0; part < N_LONG_PARTS; part++) {
        size_t n_bytes = 0;
        while (n_bytes < LONG) n_bytes = add_part(text, n_bytes, part);
        for (const toy_tokenizer *toy = toys; toy < toys + n_toys; toy++) {
            if (toy->is_byte_level && strcmp(toy->name, "tekken") != 0)
                continue; // test_splitter has the others
            cap_cpu_seconds(5);
            check_text(toy, (wf_string){text, n_bytes}, WEFT_PARSE_SPECIAL);
        }
    }
    cap_cpu_seconds(0);
}

// The address space is still capped, at 32 bytes for each of the text's.
static void a_huge_word_is_refused_in_little_memory(void **state) {
    (void)state;
    enum { HUGE_BYTES = 8 << 20 };
    char *text = malloc(HUGE_BYTES);
    assert_non_null(text);
    memset(text, 'a', HUGE_BYTES);
    size_t n_toys = 0, n_tokens;
    const toy_tokenizer *toys = toy_tokenizers(&n_toys);
    for (const toy_tokenizer *toy = toys; toy < toys + n_toys; toy++) {
        if (toy->is_byte_level && strcmp(toy->name, "tekken") != 0) continue;
        weft_token *tokens;
        const weft_status status =
            wf_tokenize_within(toy->tokenizer, text, NULL, HUGE_BYTES, 0, 1000, &tokens, &n_tokens, &err);
        // To WordPiece it is one unknown token.
        assert_int_equal(status, strcmp(toy->name, "bert") == 0 ? WEFT_OK : WEFT_CONTEXT_FULL);
        free(tokens);
    }
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_texts_come_back),
        cmocka_unit_test(long_runs_take_linear_time_and_memory),
        cmocka_unit_test(a_huge_word_is_refused_in_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
