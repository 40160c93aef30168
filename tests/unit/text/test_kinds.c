// Made-up vocabularies of the kinds other than byte-level BPE and SentencePiece. The ids can be worked out
// from the tables here.
#include "expect.h"

#include "base/size.h"
#include "format/tokens.h"

#define KEY WF_TOKENIZER_KEY
#define MARK WF_SPACE_MARK

enum { BOTH = WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, MAX_TOKENS = 32, LONG_RUN = 1 << 17 };

static weft_error err;
static wf_metadata *m;

typedef struct {
    const char *spelling;
    float score;
    wf_token_type type; // normal if 0
} entry;

static void start(const char *kind, const entry *entries, size_t n) {
    wf_string spellings[MAX_TOKENS];
    float scores[MAX_TOKENS];
    int32_t types[MAX_TOKENS];
    for (size_t i = 0; i < n; i++) {
        spellings[i] = (wf_string){entries[i].spelling, strlen(entries[i].spelling)};
        scores[i] = entries[i].score;
        types[i] = (int32_t)(entries[i].type ? entries[i].type : WF_TOKEN_NORMAL);
    }
    wf_metadata_free(m);
    m = wf_metadata_new();
    assert_ok(wf_metadata_set_text(m, KEY("model"), kind, &err));
    assert_ok(wf_metadata_set_strings(m, KEY("tokens"), spellings, n, &err));
    assert_ok(wf_metadata_set_floats(m, KEY("scores"), scores, n, &err));
    assert_ok(wf_metadata_set_ints(m, KEY("token_type"), types, n, &err));
}

static void set_id(const char *key, uint32_t id) { assert_ok(wf_metadata_set_u32(m, key, id, &err)); }
static void set_flag(const char *key, bool value) { assert_ok(wf_metadata_set_bool(m, key, value, &err)); }
static void set_text(const char *key, const char *text) {
    assert_ok(wf_metadata_set_text(m, key, text, &err));
}

static void expect(const char *text, const char *ids) { expect_tokens(m, text, 0, ids); }

static void expect_pair(wf_pair_layout expected) {
    wf_tokenizer *t = new_tokenizer(m);
    const wf_pair_layout layout = wf_tokenizer_pair_layout(t);
    assert_int_equal(layout.first, expected.first);
    assert_int_equal(layout.last, expected.last);
    assert_int_equal(layout.n_between, expected.n_between);
    assert_memory_equal(layout.between, expected.between, layout.n_between * sizeof(weft_token));
    assert_int_equal(layout.second_type, expected.second_type);
    wf_tokenizer_free(t);
}

static void expect_refusal(weft_status status, const char *words) {
    wf_tokenizer *t;
    assert_fails(wf_tokenizer_new(&t, m, &err), status, words);
}

#define TOKEN(text)                                                                                          \
    { .spelling = (text) }
#define SCORED(text, value)                                                                                  \
    { .spelling = (text), .score = (value) }
#define TYPED(text, name)                                                                                    \
    { .spelling = (text), .type = WF_TOKEN_##name }

static void start_wordpiece(void) {
    static const entry entries[] = {/* 0 */ TYPED("[UNK]", CONTROL),
                                    TYPED("[CLS]", CONTROL),
                                    TYPED("[SEP]", CONTROL),
                                    /* 3 */ TOKEN(MARK "a"),
                                    TOKEN(MARK "ab"),
                                    TOKEN("a"),
                                    TOKEN("b"),
                                    TOKEN("bc"),
                                    TOKEN(MARK ","),
                                    /* 9 */ TOKEN(MARK "$"),
                                    TOKEN(MARK "A"),
                                    TOKEN(MARK "\u00E1"),
                                    TOKEN(MARK "\u4E2D"),
                                    TOKEN("\u4E2D")};
    start("bert", entries, WF_COUNT(entries));
    set_id(KEY("unknown_token_id"), 0);
    set_id(KEY("cls_token_id"), 1);
    set_id(WF_SEPARATOR_KEY, 2);
}

static void wordpiece_takes_the_longest_pieces(void **state) {
    (void)state;
    start_wordpiece();
    expect("abbc aa", "4 7 3 5");
    expect("abc ab", "0 4"); // a + bc would do, but it never looks back
    expect(" a,a$\u3000a\u4E2D\u4E2D", "3 8 3 9 3 12 12");
    expect("a\x01\u200B\xFF\v"
           "b",
           "4");
    expect("a" MARK "a", "0");
    set_flag(WF_SPLIT_IDEOGRAPHS_KEY, false);
    expect("a\u4E2D", "3 13");
    set_id(WF_WORD_LIMIT_KEY, 3);
    expect("aaa aaaa", "3 5 5 0");
}

static void wordpiece_folds_case_and_accents_unless_told(void **state) {
    (void)state;
    start_wordpiece();
    expect("A \u00C1 a\u0301", "3 3 3");
    set_flag(WF_STRIP_ACCENTS_KEY, false);
    expect("A \u00C1", "3 11");
    start_wordpiece();
    set_flag(WF_LOWERCASE_KEY, false);
    expect("A \u00E1 \u00C1", "10 11 0");
}

static void wordpiece_frames_and_decodes(void **state) {
    (void)state;
    start_wordpiece();
    set_flag(KEY("add_eos_token"), false);
    expect_tokens(m, "a[SEP]a", BOTH, "1 3 2 3 2");
    expect_pair((wf_pair_layout){.first = 1, .last = 2, .between = {2}, .n_between = 1, .second_type = 1});
    expect_decoded(m, "ABbc ,a$ x", BOTH, "abbc, a $ [UNK]");
    set_id(KEY("unknown_token_id"), UINT32_MAX);
    expect_refusal(WEFT_BAD_MODEL, "unknown token");
}

// "x" becomes "a", and "x" with an acute accent "b".
static void set_charsmap(size_t n_bytes) {
    enum { N_UNITS = 1024, ENDS_KEY = 256 };
    uint8_t blob[4 + 4 * N_UNITS + 4] = {0, 4 * N_UNITS >> 8, [4 + 4 * N_UNITS] = 'a', 0, 'b'};
    const uint32_t units[][2] = {{0, 256 << 10},
                                 {256 ^ 'x', (256 ^ 'x' ^ 512) << 10 | ENDS_KEY | 'x'},
                                 {512, 1U << 31},
                                 {512 ^ 0xCC, (512 ^ 0xCC ^ 768) << 10 | 0xCC},
                                 {768 ^ 0x81, (768 ^ 0x81 ^ 1) << 10 | ENDS_KEY | 0x81},
                                 {1, 1U << 31 | 2}};
    for (size_t i = 0; i < WF_COUNT(units); i++)
        for (size_t j = 0; j < 4; j++)
            blob[4 + 4 * (size_t)units[i][0] + j] = (uint8_t)(units[i][1] >> 8 * j);
    assert_ok(wf_metadata_set_bytes(m, WF_CHARSMAP_KEY,
                                    (wf_string){(char *)blob, wf_min(n_bytes, sizeof blob)}, &err));
}

static void start_unigram(void) {
    static const entry entries[] = {
        /* 0 */ TYPED("<s>", CONTROL), TYPED("</s>", CONTROL), TYPED("<unk>", UNKNOWN),
        /* 3 */ SCORED(MARK, -1),      SCORED("a", -3),        SCORED("b", -3),
        SCORED(MARK "a", -2),
        /* 7 */ SCORED(MARK "ab", -4), SCORED("bb", -2)};
    start("t5", entries, WF_COUNT(entries));
    set_flag(KEY("add_space_prefix"), true);
}

static void unigram_takes_the_best_path(void **state) {
    (void)state;
    start_unigram();
    expect("ab abb", "7 6 8");
    expect("a\u4E2D\xFFz a", "6 2 6");
    expect("<s>", "3 2");
    expect_tokens(m, "a", BOTH, "6 1");
    expect_decoded(m, "ab abb", BOTH, "ab abb");
    set_flag(KEY("add_bos_token"), true);
    set_id(KEY("bos_token_id"), 0);
    set_id(WF_SEPARATOR_KEY, 1);
    expect_pair((wf_pair_layout){.first = 0, .last = 1, .between = {1, 1}, .n_between = 2});
}

static void unigram_follows_the_rule_for_spaces(void **state) {
    (void)state;
    start_unigram();
    expect(" a  a ", "3 6 3 6 3");
    set_flag(KEY("remove_extra_whitespaces"), true);
    expect(" a  a\ta ", "6 6 2 4");
    set_text(WF_PREPEND_SCHEME_KEY, "always");
    static const char *const cases[][2] = {
        {"keep", "6 3 6 2 4 3"}, {"join", "6 6 2 4 3"}, {"strip", "6 6 2 4"}, {"split", "6 6 6"}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        set_text(WF_SPACE_RULE_KEY, cases[i][0]);
        expect(" a  a\ta ", cases[i][1]);
    }
    set_text(WF_SPACE_RULE_KEY, "squash");
    expect_refusal(WEFT_UNSUPPORTED, "'squash'");
}

static void unigram_applies_its_charsmap(void **state) {
    (void)state;
    start_unigram();
    set_charsmap(SIZE_MAX);
    expect("xx\u0301 x\u0300", "7 6 2");
    set_flag(WF_BY_GRAPHEME_KEY, true);
    expect("xx\u0301 x\u0300", "6 4 6");
    static const size_t cuts[] = {3, 100, 4101};
    for (size_t i = 0; i < WF_COUNT(cuts); i++) {
        set_charsmap(cuts[i]);
        expect_refusal(WEFT_BAD_MODEL, "charsmap' is damaged");
    }
}

static void start_rwkv(void) {
    static const entry entries[] = {
        /* 0 */ TYPED("<s>", CONTROL), TOKEN("a"),         TOKEN("aaa"), TOKEN("\\n\\t"),
        /* 4 */ TOKEN("\\xc3"),        TOKEN("\\xa9\\\\"), TOKEN("\\'")};
    start("rwkv", entries, WF_COUNT(entries));
}

static void rwkv_takes_the_longest_bytes(void **state) {
    (void)state;
    start_rwkv();
    expect("aaaaa\n\t\u00E9\\'", "2 1 1 3 4 5 6");
    expect_decoded(m, "a\n\t\u00E9\\'<s>", BOTH, "a\n\t\u00E9\\'<s>");
}

static void start_plamo2(void) {
    static const entry entries[] = {
        /* 0 */ TYPED("<unk>", UNKNOWN), TYPED("<bos>", CONTROL), TYPED("<eos>", CONTROL),
        /* 3 */ TYPED("<0xC3>", BYTE),   TYPED("<0xA9>", BYTE),   SCORED("a", -1),
        SCORED("aa", -2.00004f),
        /* 7 */ SCORED(" b", -5),        SCORED("a ", -1),        SCORED("b", -1)};
    start("plamo2", entries, WF_COUNT(entries));
}

static void plamo2_rounds_scores_and_prefers_a_long_first_token(void **state) {
    (void)state;
    start_plamo2();
    expect("aaa", "6 5");
    expect("\uFEFF"
           "a b\u00E9",
           "8 9 3 4");
    expect_decoded(m, " ba \u00E9", BOTH, " ba \u00E9");
}

static void start_listed_merges(const char *kind) {
    static const entry entries[] = {/* 0 */ TYPED("<bos>", CONTROL),
                                    TYPED("<0x21>", BYTE),
                                    TOKEN(MARK),
                                    TOKEN("a"),
                                    TOKEN("b"),
                                    /* 5 */ SCORED("ab", 9),
                                    TOKEN(MARK "a"),
                                    TOKEN("\n"),
                                    TYPED("?", UNKNOWN),
                                    TOKEN(" "),
                                    TOKEN("</s>")};
    static const wf_string merges[] = {{MARK " a", 5}, {"a b", 3}};
    start(kind, entries, WF_COUNT(entries));
    assert_ok(wf_metadata_set_strings(m, KEY("merges"), merges, WF_COUNT(merges), &err));
    set_id(KEY("bos_token_id"), 0);
    set_id(KEY("eos_token_id"), 0);
    set_id(KEY("unknown_token_id"), 8);
}

static void start_gemma(void) { start_listed_merges("gemma4"); }

static void gemma_merges_by_its_list(void **state) {
    (void)state;
    start_gemma();
    set_flag(KEY("add_bos_token"), false);
    expect_tokens(m, "ab ab!", BOTH, "0 5 6 4 1");
    expect_decoded(m, " ab ab!", BOTH, " ab ab!");
    wf_tokenizer *t = new_tokenizer(m);
    assert_false(wf_token_is_end(t, 10) || wf_token_is_control(t, 10)); // HTML's </s>
    wf_tokenizer_free(t);
}

static void some_pretokenizers_name_another_kind(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"sarvam-moe", "5 2 6 7 3 8"},
                                           {"mmbert", "6 4 2 6 7 6 8"},
                                           {"whitespace", "5 3 3 8"},
                                           {"soprano", "5 9 3 9 5"}};
    start_listed_merges("gpt2");
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        set_text(KEY("pre"), cases[i][0]);
        expect("ab  a\naB", cases[i][1]);
    }
}

// A quadratic step would take minutes.
static void a_long_word_is_tokenized(void **state) {
    (void)state;
    static const struct {
        void (*start)(void);
        size_t n_tokens;
    } cases[] = {{start_wordpiece, 1},
                 {start_unigram, LONG_RUN},
                 {start_rwkv, LONG_RUN / 3 + LONG_RUN % 3},
                 {start_plamo2, LONG_RUN / 2},
                 {start_gemma, LONG_RUN}};
    static char word[LONG_RUN];
    memset(word, 'a', sizeof word);
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        cases[i].start();
        wf_tokenizer *t = new_tokenizer(m);
        weft_token *tokens;
        size_t n_tokens;
        assert_ok(wf_tokenize(t, word, sizeof word, 0, &tokens, &n_tokens, &err));
        assert_int_equal(n_tokens, cases[i].n_tokens);
        free(tokens);
        wf_tokenizer_free(t);
    }
}

static int free_metadata(void **state) {
    (void)state;
    wf_metadata_free(m);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wordpiece_takes_the_longest_pieces),
        cmocka_unit_test(wordpiece_folds_case_and_accents_unless_told),
        cmocka_unit_test(wordpiece_frames_and_decodes),
        cmocka_unit_test(unigram_takes_the_best_path),
        cmocka_unit_test(unigram_follows_the_rule_for_spaces),
        cmocka_unit_test(unigram_applies_its_charsmap),
        cmocka_unit_test(rwkv_takes_the_longest_bytes),
        cmocka_unit_test(plamo2_rounds_scores_and_prefers_a_long_first_token),
        cmocka_unit_test(gemma_merges_by_its_list),
        cmocka_unit_test(some_pretokenizers_name_another_kind),
        cmocka_unit_test(a_long_word_is_tokenized),
    };
    return cmocka_run_group_tests(tests, NULL, free_metadata);
}
