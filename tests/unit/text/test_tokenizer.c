// Small made-up vocabularies, whose ids can be worked out from the tables here.
#include "expect.h"

#include "base/size.h"
#include "format/tokens.h"

#include <math.h>

#define KEY WF_TOKENIZER_KEY
#define MARK WF_SPACE_MARK

enum { BOTH = WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, MAX_TOKENS = 300, LONG_WORD = 1 << 18 };

static weft_error err;

static void set_strings(wf_metadata *m, const char *key, const char *const *texts, size_t n) {
    wf_string strings[MAX_TOKENS];
    for (size_t i = 0; i < n; i++) strings[i] = (wf_string){texts[i], strlen(texts[i])};
    assert_ok(wf_metadata_set_strings(m, key, strings, n, &err));
}

// U+0120 spells a space, and the tokens 7 to 9 spell the bytes of U+FFFD.
static wf_metadata *bpe(void) {
    static const char *const tokens[] = {
        /* 0 */ "a",    "b",      "c",      "\u0120", "<",          ">",
        "\u00FE",       "\u00EF", "\u00BF", "\u00BD",
        /* 10 */ "bc",  "ab",     "aa",     "aaaa",   "abc",        "\u0120a",
        /* 16 */ "<a>", "<b>",    "<c>",    "c><c>",  "<|im_end|>", "[PAD21]"};
    static const char *const merges[] = {"b c", "a b", "a a", "aa aa", "\u0120 a"};
    int32_t types[WF_COUNT(tokens)];
    for (size_t i = 0; i < WF_COUNT(tokens); i++) types[i] = WF_TOKEN_NORMAL;
    types[16] = types[17] = WF_TOKEN_CONTROL;
    types[18] = types[19] = WF_TOKEN_USER_DEFINED;
    types[21] = WF_TOKEN_UNUSED;
    wf_metadata *m = wf_metadata_new();
    assert_ok(wf_metadata_set_text(m, KEY("model"), "gpt2", &err));
    assert_ok(wf_metadata_set_text(m, KEY("pre"), "gpt-2", &err));
    set_strings(m, KEY("tokens"), tokens, WF_COUNT(tokens));
    set_strings(m, KEY("merges"), merges, WF_COUNT(merges));
    assert_ok(wf_metadata_set_ints(m, KEY("token_type"), types, WF_COUNT(types), &err));
    assert_ok(wf_metadata_set_u32(m, KEY("bos_token_id"), 16, &err));
    return m;
}

// The tokens 11 on are the first `n_bytes` bytes. `last` is token 10, and has the highest score.
static wf_metadata *sentencepiece(size_t n_bytes, const char *last) {
    const char *tokens[MAX_TOKENS] = {"<unk>", "<s>",      "</s>", MARK, "a", "b",
                                      "ab",    (MARK "a"), "aa",   "<s", last};
    const float scores[MAX_TOKENS] = {[6] = -1, [7] = -2, [8] = -3, [10] = 0.5f};
    int32_t types[MAX_TOKENS] = {WF_TOKEN_UNKNOWN, WF_TOKEN_CONTROL, WF_TOKEN_CONTROL};
    char bytes[256][8];
    const size_t n = 11 + n_bytes;
    for (size_t i = 3; i < n; i++) types[i] = i < 11 ? WF_TOKEN_NORMAL : WF_TOKEN_BYTE;
    for (size_t i = 0; i < n_bytes; i++) {
        snprintf(bytes[i], sizeof bytes[i], "<0x%02X>", (uint8_t)i);
        tokens[11 + i] = bytes[i];
    }
    wf_metadata *m = wf_metadata_new();
    assert_ok(wf_metadata_set_text(m, KEY("model"), "llama", &err));
    set_strings(m, KEY("tokens"), tokens, n);
    assert_ok(wf_metadata_set_floats(m, KEY("scores"), scores, n, &err));
    assert_ok(wf_metadata_set_ints(m, KEY("token_type"), types, n, &err));
    return m;
}

static void bpe_merges_by_rank_then_from_the_left(void **state) {
    expect_tokens(*state, "", BOTH, "");
    expect_tokens(*state, "abc", 0, "0 10");
    expect_tokens(*state, "aaa", 0, "12 0");
    expect_tokens(*state, "aaaaab a", 0, "13 11 15");
}

static void llama3_takes_whole_words_and_adds_bos(void **state) {
    assert_ok(wf_metadata_set_text(*state, KEY("pre"), "llama-bpe", &err));
    expect_tokens(*state, "abc", WEFT_ADD_SPECIAL, "16 14");
    assert_ok(wf_metadata_set_bool(*state, KEY("add_bos_token"), false, &err));
    expect_tokens(*state, "abc", WEFT_ADD_SPECIAL, "14");
}

static void bpe_copes_with_missing_bytes(void **state) {
    expect_tokens(*state,
                  "a\x04"
                  "b",
                  0, "0 1");
    expect_tokens(*state,
                  "a\xFE"
                  "b",
                  0, "0 6 1");
    expect_tokens(*state,
                  "a\xFF"
                  "b",
                  0, "0 7 8 9 1");
}

static void control_tokens_are_parsed_only_on_request(void **state) {
    expect_tokens(*state, "a<b>c", 0, "0 4 1 5 2");
    expect_tokens(*state, "a<b>c", WEFT_PARSE_SPECIAL, "0 17 2");
    expect_tokens(*state, "a<c>b", 0, "0 18 1");
}

static void the_longer_special_token_wins(void **state) { expect_tokens(*state, "<c><c><c>", 0, "4 19 18"); }

static void plain_bytes_never_spell_a_control_token(void **state) {
    static const char text[] = "<b><b><c>a";
    const bool is_plain[sizeof text] = {[5] = true, true, true};
    const weft_token expected[] = {17, 4, 1, 5, 18, 0};
    wf_tokenizer *t = new_tokenizer(*state);
    weft_token *tokens;
    size_t n;
    assert_ok(wf_tokenize_within(t, text, is_plain, strlen(text), BOTH, SIZE_MAX, &tokens, &n, &err));
    assert_int_equal(n, WF_COUNT(expected));
    assert_memory_equal(tokens, expected, sizeof expected);
    free(tokens);
    wf_tokenizer_free(t);
}

static void a_message_of_gpt_oss_does_not_end_the_reply(void **state) {
    static const char *const tokens[] = {"<|end|>", "<|return|>", "<|call|>"};
    const int32_t types[] = {WF_TOKEN_CONTROL, WF_TOKEN_CONTROL, WF_TOKEN_CONTROL};
    set_strings(*state, KEY("tokens"), tokens, WF_COUNT(tokens));
    assert_ok(wf_metadata_set_ints(*state, KEY("token_type"), types, WF_COUNT(types), &err));
    assert_ok(wf_metadata_set_u32(*state, KEY("bos_token_id"), 1, &err));
    assert_ok(wf_metadata_set_u32(*state, KEY("eot_token_id"), 0, &err));
    wf_tokenizer *t = new_tokenizer(*state);
    for (weft_token token = 0; token < 3; token++) assert_int_equal(wf_token_is_end(t, token), token > 0);
    wf_tokenizer_free(t);
}

static void nemotron_drops_a_non_joiner_after_a_bracket(void **state) {
    static const char *const tokens[] = {"<", "a", "\u00E2"}; // the last spells the first byte of U+200C
    const int32_t types[] = {WF_TOKEN_NORMAL, WF_TOKEN_NORMAL, WF_TOKEN_NORMAL};
    set_strings(*state, KEY("tokens"), tokens, WF_COUNT(tokens));
    assert_ok(wf_metadata_set_ints(*state, KEY("token_type"), types, WF_COUNT(types), &err));
    assert_ok(wf_metadata_set_u32(*state, KEY("bos_token_id"), 1, &err));
    assert_ok(wf_metadata_set_text(*state, KEY("pre"), "nemotron-3.5-embed", &err));
    expect_tokens(*state,
                  "<\u200C"
                  "a\u200C",
                  0, "0 1 2");
}

static void decoding_undoes_the_added_spaces(void **state) {
    expect_decoded(*state, " a</s>a b", BOTH, " a</s>a b");
    expect_decoded(*state, "a</s>a", WEFT_PARSE_SPECIAL, "<s>a</s>a");
    expect_decoded(*state, "a</s>a", 0, "a a");
}

static void bos_is_never_doubled(void **state) {
    expect_tokens(*state, "a", BOTH, "0");
    expect_tokens(*state, "<a>a", BOTH, "16 0");
    assert_ok(wf_metadata_set_bool(*state, KEY("add_bos_token"), true, &err));
    expect_tokens(*state, "a", BOTH, "16 0");
    expect_tokens(*state, "<a>a", BOTH, "16 0");
    expect_tokens(*state, "a<a>", BOTH, "16 0 16");
    expect_tokens(*state, "<a>", WEFT_ADD_SPECIAL, "16 4 0 5");
}

static void phi3_special_tokens_take_the_spaces_after_them(void **state) {
    expect_tokens(*state, "<b> a", BOTH, "17 15");
    assert_ok(wf_metadata_set_text(*state, "general.name", "My Phi-3 mini", &err));
    expect_tokens(*state, "<b> \n a <b> <b>", BOTH, "17 0 3 17 17");
}

static void tokens_know_their_text_and_role(void **state) {
    const int32_t more_ends[] = {19};
    assert_ok(wf_metadata_set_u32(*state, KEY("eom_token_id"), 17, &err));
    assert_ok(wf_metadata_set_ints(*state, WF_END_TOKENS_KEY, more_ends, 1, &err));
    wf_tokenizer *t = new_tokenizer(*state);
    assert_int_equal(wf_tokenizer_size(t), 22);
    assert_int_equal(wf_token_bos(t), 16);
    for (weft_token token = -1; token <= 22; token++) {
        assert_int_equal(wf_token_is_end(t, token), token == 17 || token == 19 || token == 20);
        assert_int_equal(wf_token_is_control(t, token), token == 16 || token == 17 || token == 20);
    }
    size_t n;
    assert_memory_equal(wf_token_text(t, 15, &n), " a", 2);
    assert_int_equal(n, 2);
    assert_memory_equal(wf_token_text(t, 16, &n), "<a>", 3);
    assert_non_null(wf_token_text(t, 21, &n));
    assert_int_equal(n, 0);
    assert_null(wf_token_text(t, 22, &n));
    assert_null(wf_token_text(t, -1, &n));
    wf_tokenizer_free(t);
}

static void sentencepiece_merges_by_score(void **state) {
    expect_tokens(*state, "ab aa", 0, "3 6 7 4");
    expect_tokens(*state, "baaa", 0, "3 10 8");
    expect_tokens(*state, "\u00E9", 0, "3 206 180");
}

static void sentencepiece_adds_bos_and_a_space_unless_told(void **state) {
    expect_tokens(*state, "", BOTH, "1");
    expect_tokens(*state, "a</s>a", BOTH, "1 7 2 7");
    assert_ok(wf_metadata_set_bool(*state, KEY("add_space_prefix"), false, &err));
    assert_ok(wf_metadata_set_bool(*state, KEY("add_bos_token"), false, &err));
    assert_ok(wf_metadata_set_bool(*state, KEY("add_eos_token"), true, &err));
    expect_tokens(*state, "a", BOTH, "4 2");
}

static void text_never_merges_into_a_control_token(void **state) {
    expect_tokens(*state, "<s>", 0, "3 9 73");
}

static void sentencepiece_tokens_may_span_words_and_bytes_may_be_missing(void **state) {
    (void)state;
    wf_metadata *m = sentencepiece(0, "b" MARK);
    expect_tokens(m, "b b\u00E9", 0, "3 10 5 0");
    wf_metadata_free(m);
}

static void any_bytes_round_trip(void **state) {
    static const char text[] = "a\0b \xC0\x80 \xED\xA0\x80 \xF4\x90\x80\x80 \xE2 \xE2\x96";
    wf_tokenizer *t = new_tokenizer(*state);
    assert_round_trip(t, " ", text, sizeof text - 1);
    wf_tokenizer_free(t);
}

// A quadratic step would take minutes.
static void a_long_word_is_merged(void **state) {
    static char word[LONG_WORD];
    memset(word, 'a', sizeof word);
    wf_metadata *m = sentencepiece(256, "ba");
    wf_tokenizer *by_rank = new_tokenizer(*state), *by_score = new_tokenizer(m);
    assert_int_equal(assert_round_trip(by_rank, "", word, sizeof word), LONG_WORD / 4);
    assert_int_equal(assert_round_trip(by_score, " ", word, sizeof word), LONG_WORD / 2 + 1);
    wf_tokenizer_free(by_rank);
    wf_tokenizer_free(by_score);
    wf_metadata_free(m);
}

// Applies `change` to fresh metadata `m`.
#define assert_refused(metadata, change, status, words)                                                      \
    do {                                                                                                     \
        wf_metadata *m = (metadata);                                                                         \
        wf_tokenizer *t;                                                                                     \
        assert_ok(change);                                                                                   \
        assert_fails(wf_tokenizer_new(&t, m, &err), status, words);                                          \
        assert_null(t);                                                                                      \
        wf_metadata_free(m);                                                                                 \
    } while (0)

static void unknown_names_are_refused(void **state) {
    (void)state;
    assert_refused(bpe(), wf_metadata_set_text(m, KEY("model"), "morse", &err), WEFT_UNSUPPORTED, "'morse'");
    assert_refused(bpe(), wf_metadata_set_text(m, KEY("pre"), "gpt-9", &err), WEFT_UNSUPPORTED, "'gpt-9'");
}

static void damaged_metadata_is_refused(void **state) {
    (void)state;
    const int32_t ints[22] = {[3] = 22};
    const float scores[11] = {[4] = NAN};
    const wf_string merge = {"abc", 3};
    assert_refused(bpe(), wf_metadata_set_u32(m, KEY("eos_token_id"), 22, &err), WEFT_BAD_MODEL,
                   "eos_token_id' is 22");
    assert_refused(bpe(), wf_metadata_set_ints(m, WF_END_TOKENS_KEY, ints, 4, &err), WEFT_BAD_MODEL, "is 22");
    assert_refused(bpe(), wf_metadata_set_ints(m, KEY("token_type"), ints, 3, &err), WEFT_BAD_MODEL,
                   "3 values for 22");
    assert_refused(bpe(), wf_metadata_set_ints(m, KEY("token_type"), ints, 22, &err), WEFT_BAD_MODEL,
                   "unknown type 22");
    assert_refused(bpe(), wf_metadata_set_strings(m, KEY("tokens"), &merge, 0, &err), WEFT_BAD_MODEL,
                   "is empty");
    assert_refused(bpe(), wf_metadata_set_strings(m, KEY("merges"), &merge, 1, &err), WEFT_BAD_MODEL,
                   "merge 0");
    assert_refused(bpe(), wf_metadata_set_u32(m, KEY("merges"), 1, &err), WEFT_BAD_MODEL, "merges");
    assert_refused(bpe(), wf_metadata_set_bool(m, KEY("add_eos_token"), true, &err), WEFT_BAD_MODEL,
                   "add_eos_token");
    assert_refused(sentencepiece(0, "c"), wf_metadata_set_floats(m, KEY("scores"), scores, 4, &err),
                   WEFT_BAD_MODEL, "4 values for 11");
    assert_refused(sentencepiece(0, "c"), wf_metadata_set_floats(m, KEY("scores"), scores, 11, &err),
                   WEFT_BAD_MODEL, "token 4 is NaN");
}

static int new_bpe(void **state) {
    *state = bpe();
    return 0;
}

static int new_sentencepiece(void **state) {
    *state = sentencepiece(256, "ba");
    return 0;
}

static int free_metadata(void **state) {
    wf_metadata_free(*state);
    return 0;
}

#define WITH(setup, test) cmocka_unit_test_setup_teardown(test, setup, free_metadata)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH(new_bpe, bpe_merges_by_rank_then_from_the_left),
        WITH(new_bpe, llama3_takes_whole_words_and_adds_bos),
        WITH(new_bpe, bpe_copes_with_missing_bytes),
        WITH(new_bpe, control_tokens_are_parsed_only_on_request),
        WITH(new_bpe, the_longer_special_token_wins),
        WITH(new_bpe, plain_bytes_never_spell_a_control_token),
        WITH(new_bpe, a_message_of_gpt_oss_does_not_end_the_reply),
        WITH(new_sentencepiece, decoding_undoes_the_added_spaces),
        WITH(new_bpe, nemotron_drops_a_non_joiner_after_a_bracket),
        WITH(new_bpe, bos_is_never_doubled),
        WITH(new_bpe, phi3_special_tokens_take_the_spaces_after_them),
        WITH(new_bpe, tokens_know_their_text_and_role),
        WITH(new_bpe, a_long_word_is_merged),
        WITH(new_sentencepiece, sentencepiece_merges_by_score),
        WITH(new_sentencepiece, sentencepiece_adds_bos_and_a_space_unless_told),
        WITH(new_sentencepiece, text_never_merges_into_a_control_token),
        WITH(new_sentencepiece, any_bytes_round_trip),
        cmocka_unit_test(sentencepiece_tokens_may_span_words_and_bytes_may_be_missing),
        cmocka_unit_test(unknown_names_are_refused),
        cmocka_unit_test(damaged_metadata_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
