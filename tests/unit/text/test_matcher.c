// Masks over a made-up vocabulary, with tokens that split characters, span markers, or are markup.
#include "expect.h"

#include "base/random.h"
#include "chat/calls/syntax.h"
#include "format/tokens.h"
#include "text/grammar/masks.h"
#include "text/grammar/matcher.h"

#define KEY WF_TOKENIZER_KEY

// The first 256 tokens are the bytes. Then come markup, text that the tokenizer knows, and random pieces.
static const char *const SPECIALS[] = {"<eos>",       "<pad>",       "[THINK]",   "[/THINK]",
                                       "<|channel|>", "<|message|>", "<|start|>", "<|end|>",
                                       "<think>",     "</think>",    "k>\n1",     "k>x"};
enum { EOS = 256, PAD, N_CONTROLS = 8, N_TOKENS = 1500, MAX_SPELLING = 200 };

static wf_metadata *metadata;
static wf_tokenizer *tokenizer;
static wf_token_index *token_index;
static weft_error err;

// As GPT-2 does: a byte that is not printable takes the next character from U+0100 on.
static size_t spell(char *out, const char *bytes, size_t n_bytes) {
    size_t n = 0;
    for (size_t i = 0; i < n_bytes; i++) {
        const unsigned byte = (uint8_t)bytes[i];
        const unsigned c = byte <= ' '                    ? 0x100 + byte
                           : byte >= 0x7F && byte <= 0xA0 ? 0xA2 + byte
                           : byte == 0xAD                 ? 0x143
                                                          : byte;
        if (c >= 0x80) out[n++] = (char)(0xC0 | c >> 6);
        out[n++] = (char)(c < 0x80 ? c : 0x80 | (c & 63));
    }
    return n;
}

static size_t random_piece(char *out, uint64_t *seed) {
    static const char *const PARTS[] = {"a", "b",  "a",  " ",  "é", "中", "😀",      "a",    "b",
                                        "1", "\"", "\\", "\n", ",", "}",  "\u2028", "\xE4", "\xB8\xAD"};
    const size_t n_kinds = wf_random_next(seed) % 2 ? 7 : WF_COUNT(PARTS),
                 longest = wf_random_next(seed) % 2 ? 4 : 20;
    char bytes[MAX_SPELLING / 2];
    size_t n = 0;
    for (size_t n_parts = 1 + wf_random_next(seed) % longest; n_parts > 0; n_parts--)
        n += (size_t)snprintf(bytes + n, sizeof bytes - n, "%s", PARTS[wf_random_next(seed) % n_kinds]);
    return spell(out, bytes, n);
}

static int set_up(void **state) {
    (void)state;
    static char texts[N_TOKENS][MAX_SPELLING];
    static wf_string spellings[N_TOKENS];
    static int32_t types[N_TOKENS];
    uint64_t seed = 1;
    for (size_t i = 0; i < N_TOKENS; i++) {
        const bool is_special = i >= EOS && i < EOS + WF_COUNT(SPECIALS);
        types[i] = !is_special            ? WF_TOKEN_NORMAL
                   : i < EOS + N_CONTROLS ? WF_TOKEN_CONTROL
                                          : WF_TOKEN_USER_DEFINED;
        spellings[i] = is_special ? (wf_string){SPECIALS[i - EOS], strlen(SPECIALS[i - EOS])}
                                  : (wf_string){texts[i], i < EOS ? spell(texts[i], &(char){(char)i}, 1)
                                                                  : random_piece(texts[i], &seed)};
    }
    metadata = wf_metadata_new();
    assert_ok(wf_metadata_set_text(metadata, KEY("model"), "gpt2", &err));
    assert_ok(wf_metadata_set_text(metadata, KEY("pre"), "gpt-2", &err));
    assert_ok(wf_metadata_set_strings(metadata, KEY("tokens"), spellings, N_TOKENS, &err));
    assert_ok(wf_metadata_set_strings(metadata, KEY("merges"), &(wf_string){"a b", 3}, 1, &err));
    assert_ok(wf_metadata_set_ints(metadata, KEY("token_type"), types, N_TOKENS, &err));
    assert_ok(wf_metadata_set_u32(metadata, KEY("eos_token_id"), EOS, &err));
    tokenizer = new_tokenizer(metadata);
    assert_ok(wf_token_index_new(&token_index, tokenizer, &err));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    wf_token_index_free(token_index);
    wf_tokenizer_free(tokenizer);
    wf_metadata_free(metadata);
    return 0;
}

static weft_grammar *compile(wf_grammar_syntax syntax, const char *source) {
    weft_grammar *grammar;
    assert_ok(wf_grammar_new(&grammar, tokenizer, syntax, source, &err));
    return grammar;
}

static void compare_with_single_steps(void *grammar) {
    const weft_grammar *g = grammar;
    wf_arena arena = {.job = &((weft_grammar *)grammar)->job};
    wf_masks masks;
    wf_masks_init(&masks, &g->graph, token_index, &arena);
    wf_state state = wf_state_start(&masks.states, g->starts.plain);
    uint64_t seed = 1;
    for (size_t step = 0; step < 30; step++) {
        const uint64_t *mask = wf_mask_of(&masks, state);
        assert_non_null(mask);
        for (weft_token t = 0; t < N_TOKENS; t++)
            assert_int_equal(wf_mask_has(mask, t), wf_state_after(&masks, state, t) != WF_DEAD);
        assert_false(wf_mask_has(mask, N_TOKENS));
        size_t token = wf_random_next(&seed) % (step % 2 ? N_TOKENS : 128);
        while (!wf_mask_has(mask, token)) token = (token + 1) % N_TOKENS;
        state = token == EOS ? wf_state_start(&masks.states, g->starts.plain)
                             : wf_state_after(&masks, state, (weft_token)token);
    }
    wf_arena_clear(&arena);
}

static void a_mask_has_the_tokens_that_lead_somewhere(void **state) {
    (void)state;
    static const char *const SOURCES[] = {
        "{\"type\":\"string\",\"maxLength\":25}",
        "{\"type\":\"string\",\"pattern\":\"^.{3,14}$\"}",
        "{\"type\":\"string\",\"pattern\":\"^[^中]*$\"}",
        "{\"type\":\"string\",\"pattern\":\"b$\",\"maxLength\":12}",
        "{\"type\":\"object\",\"properties\":{\"ab\":{\"const\":1},\"é\":false}}",
        "root ::= [ab é]{1,30} [b中]{9} [a😀]{5,9}",
        "root ::= [^\\U0001F600]{2,9} (<think> | !<[97-300]>) .{3}",
    };
    for (size_t i = 0; i < WF_COUNT(SOURCES); i++) {
        weft_grammar *grammar = compile(SOURCES[i][0] == '{' ? WF_JSON_SCHEMA : WF_GBNF, SOURCES[i]);
        assert_ok(wf_job_run(&grammar->job, compare_with_single_steps, grammar, &err));
        weft_grammar_free(grammar);
    }
}

// Whether the text's tokens, and then EOS, are allowed one after another.
static bool allows(const char *gbnf, const char *chat_prompt, const char *text) {
    weft_grammar *grammar = compile(WF_GBNF, gbnf);
    wf_matcher *matcher;
    weft_token *tokens;
    size_t n_tokens;
    assert_ok(wf_matcher_new(&matcher, grammar, token_index, chat_prompt, &err));
    assert_ok(wf_tokenize(tokenizer, text, strlen(text), WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &err));
    bool allowed = true;
    for (size_t i = 0; allowed && i <= n_tokens; i++) {
        const uint64_t *mask;
        assert_ok(wf_matcher_mask(matcher, tokens, i, &mask, &err));
        allowed = wf_mask_has(mask, i < n_tokens ? (size_t)tokens[i] : EOS);
    }
    free(tokens);
    wf_matcher_free(matcher);
    weft_grammar_free(grammar);
    return allowed;
}

static void token_references_match_whole_tokens(void **state) {
    (void)state;
    const char *thinking = "root ::= <think> !</think>* </think> .*";
    assert_true(allows(thinking, NULL, "<think>a\xFF<pad></think>b"));
    assert_false(allows(thinking, NULL, "<think>a"));
    assert_false(allows(thinking, NULL, "<think><eos></think>"));
    assert_false(allows(thinking, NULL, "<think></think><think>"));
    assert_true(allows("root ::= <[97-98,257]>+", NULL, "b<pad>a"));
    assert_false(allows("root ::= <[97-98,257]>+", NULL, "c"));
    assert_true(allows("root ::= .*", NULL, "<think>"));
    assert_false(allows("root ::= .*", NULL, "<pad>"));
    assert_false(allows("root ::= .*", NULL, "\xED\xA0\x80"));
}

static void reasoning_is_free_in_a_chat(void **state) {
    (void)state;
    const char *digits = "root ::= [0-9]+";
    assert_false(allows(digits, NULL, "<think>a</think>1"));
    assert_true(allows(digits, "Hi", "1"));
    assert_true(allows(digits, "Hi", "<think>a < b </t </think>\n\n1"));
    assert_false(allows(digits, "Hi", "<think>a</think>b"));
    assert_false(allows(digits, "Hi", "<think>a</think>b</think>1"));
    assert_false(allows(digits, "Hi", "<think>1"));
    assert_true(allows(digits, "Hi<think>\n", "a</think>1"));
    assert_false(allows(digits, "Hi<think>\n", "1"));
    assert_true(allows(digits, "Hi", "[THINK]a[/THINK]1"));
    assert_false(
        allows(digits, "Hi", "<|channel>thought a<channel|>1")); // this vocabulary lacks those tokens
    assert_true(allows(digits, "Hi", "<|channel|>final<|message|>1"));
    assert_true(
        allows(digits, "Hi",
               "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>1"));
    assert_false(allows(digits, "Hi", "<|channel|>final<|message|>a"));
}

static void a_token_may_span_the_end_of_reasoning(void **state) {
    (void)state;
    weft_grammar *grammar = compile(WF_GBNF, "root ::= [0-9]+");
    wf_matcher *matcher;
    const uint64_t *mask;
    assert_ok(wf_matcher_new(&matcher, grammar, token_index, "<think>", &err));
    assert_ok(wf_matcher_mask(matcher, (weft_token[]){'<', '<', '/', 't', 'h', 'i', 'n'}, 7, &mask, &err));
    assert_true(wf_mask_has(mask, EOS + WF_COUNT(SPECIALS) - 2));
    assert_false(wf_mask_has(mask, EOS + WF_COUNT(SPECIALS) - 1));
    wf_matcher_free(matcher);
    weft_grammar_free(grammar);
}

// gpt-oss must call a tool in a message of its own, which cannot start within <think>.
static void a_prompt_that_no_reply_can_follow_is_refused(void **state) {
    (void)state;
    static const char SIGN[] = "to=functions.f<|channel|>commentary";
    const wf_call_rules rules = {wf_call_syntax_in(SIGN, strlen(SIGN), "f"), &(wf_tool){.name = "f"},
                                 .n_tools = 1, .needs_call = true};
    wf_calls *calls;
    const wf_tool *faulty;
    wf_matcher *matcher;
    const uint64_t *mask;
    assert_ok(wf_calls_new(&calls, tokenizer, &rules, &faulty, &err));
    assert_ok(wf_matcher_new(&matcher, wf_calls_grammar(calls), token_index, "<think>", &err));
    assert_fails(wf_matcher_mask(matcher, NULL, 0, &mask, &err), WEFT_BAD_ARGUMENT, "can follow this prompt");
    wf_matcher_free(matcher);
    wf_calls_free(calls);
}

// The first 2,000 masks fill the cache, so that the fork finds it started again.
static void a_long_bound_is_exact_across_resets_of_the_cache(void **state) {
    (void)state;
    enum { LIMIT = 300000 };
    static weft_token tokens[1 + LIMIT] = {'"'};
    for (size_t i = 1; i <= LIMIT; i++) tokens[i] = 'a';
    weft_grammar *grammar = compile(WF_JSON_SCHEMA, "{\"maxLength\":300000}");
    wf_matcher *matcher, *fork;
    const uint64_t *mask;
    assert_ok(wf_matcher_new(&matcher, grammar, token_index, NULL, &err));
    assert_ok(wf_matcher_mask(matcher, (weft_token[]){'[', '['}, 2, &mask, &err));
    assert_ok(wf_matcher_fork(&fork, matcher, &err));
    wf_matcher_truncate(matcher, 0);
    for (size_t n = 1; n < 2000; n++) assert_ok(wf_matcher_mask(matcher, tokens, n, &mask, &err));
    assert_ok(wf_matcher_mask(fork, (weft_token[]){'[', '[', ']'}, 3, &mask, &err));
    assert_true(wf_mask_has(mask, ']') && !wf_mask_has(mask, EOS) && !wf_mask_has(mask, 'a'));
    assert_ok(wf_matcher_mask(matcher, tokens, LIMIT, &mask, &err));
    assert_true(wf_mask_has(mask, 'a'));
    assert_ok(wf_matcher_mask(matcher, tokens, LIMIT + 1, &mask, &err));
    assert_true(wf_mask_has(mask, '"') && !wf_mask_has(mask, 'a'));
    wf_matcher_free(matcher);
    wf_matcher_free(fork);
    weft_grammar_free(grammar);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_has_the_tokens_that_lead_somewhere),
        cmocka_unit_test(token_references_match_whole_tokens),
        cmocka_unit_test(reasoning_is_free_in_a_chat),
        cmocka_unit_test(a_token_may_span_the_end_of_reasoning),
        cmocka_unit_test(a_prompt_that_no_reply_can_follow_is_refused),
        cmocka_unit_test(a_long_bound_is_exact_across_resets_of_the_cache),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
