// Constraints through weft.h alone.
#include "tiny.h"

#include <math.h>

enum { N_PROMPT = 5, N_STEPS = 30 };

static const char SCHEMA[] = "{\"type\":\"array\",\"minItems\":30,\"items\":{\"enum\":[\"yes\",\"no\",[1]]}}";

static weft_grammar *gbnf(const char *source) {
    weft_grammar *grammar;
    assert_ok(weft_grammar_from_gbnf(&grammar, model, source, &err));
    return grammar;
}

static weft_token pick(weft_sequence *s, uint64_t seed) {
    weft_token token;
    assert_ok(weft_sequence_sample(
        s, &(weft_sampling){.size = sizeof(weft_sampling), .seed = seed, .temperature = 2}, &token, &err));
    return token;
}

static void generate(weft_sequence *s, uint64_t seed, weft_token *out, size_t n) {
    for (size_t i = 0; i < n; i++) {
        out[i] = pick(s, seed);
        assert_ok(weft_sequence_append(s, &out[i], 1, &err));
    }
}

static void a_pick_equals_one_from_masked_logits(void **state) {
    (void)state;
    weft_logit_bias biases[MAX_VOCAB];
    size_t n_biases = 0;
    for (weft_token token = 0; (size_t)token < n_vocab; token++) {
        size_t n_bytes, n_letters = 0;
        const char *text = weft_token_text(model, token, &n_bytes);
        while (n_letters < n_bytes && text[n_letters] >= 'a' && text[n_letters] <= 'm') n_letters++;
        if (n_letters < n_bytes) biases[n_biases++] = (weft_logit_bias){token, -INFINITY};
    }
    weft_grammar *grammar = gbnf("root ::= [a-m]{1000}");
    weft_engine *engine = new_engine(256, 64);
    weft_sequence *held = new_sequence(engine, tokens, N_PROMPT),
                  *biased = new_sequence(engine, tokens, N_PROMPT);
    assert_ok(weft_sequence_constrain(held, grammar, NULL, &err));
    for (size_t i = 0; i < N_STEPS; i++) {
        weft_sampling options = {.size = sizeof options,
                                 .seed = i,
                                 .temperature = (float)(i % 3),
                                 .top_k = i % 2 * 300,
                                 .top_p = i % 5 ? 0.9f : 0,
                                 .typical_p = i % 7 ? 0 : 0.5f,
                                 .repeat_last_n = i % 4,
                                 .repeat_penalty = 2};
        weft_token got, expected;
        assert_ok(weft_sequence_sample(held, &options, &got, &err));
        options.biases = biases, options.n_biases = n_biases;
        assert_ok(weft_sequence_sample(biased, &options, &expected, &err));
        assert_int_equal(got, expected);
        assert_ok(weft_sequence_append(held, &got, 1, &err));
        assert_ok(weft_sequence_append(biased, &got, 1, &err));
    }
    weft_engine_free(engine);
    weft_grammar_free(grammar);
}

// This vocabulary has to spell the marker.
static void a_budget_closes_the_reasoning_in_forks_and_after_truncation(void **state) {
    (void)state;
    enum { BUDGET = 4 };
    weft_token *closing, unlimited[N_STEPS], got[N_STEPS], again[N_STEPS];
    size_t n_closing;
    assert_ok(weft_tokenize(model, "</think>", strlen("</think>"), 0, &closing, &n_closing, &err));
    assert_in_range(n_closing, 2, N_STEPS - BUDGET - 1);
    weft_engine *engine = new_engine(512, 64);
    weft_sequence *s = new_sequence(engine, tokens, N_PROMPT), *fork;
    generate(s, 1, unlimited, N_STEPS);
    weft_sequence_truncate(s, N_PROMPT);
    weft_constraint_options options = {
        .size = sizeof options, .limits_reasoning = true, .reasoning_budget = BUDGET};
    assert_int_equal(weft_sequence_constrain(s, NULL, &options, &err), WEFT_BAD_ARGUMENT);

    options.chat_prompt = "assistant\n<think>\n";
    assert_ok(weft_sequence_constrain(s, NULL, &options, &err));
    generate(s, 1, got, N_STEPS);
    assert_memory_equal(got, unlimited, BUDGET * sizeof *got);
    assert_memory_equal(got + BUDGET, closing, n_closing * sizeof *got);
    assert_int_not_equal(got[BUDGET + n_closing], closing[0]);
    weft_sequence_truncate(s, N_PROMPT + BUDGET + 1);
    assert_ok(weft_sequence_fork(&fork, s, &err));
    generate(fork, 1, again, N_STEPS - BUDGET - 1);
    assert_memory_equal(again, got + BUDGET + 1, (N_STEPS - BUDGET - 1) * sizeof *got);

    options.chat_prompt = "assistant\n";
    weft_sequence_truncate(s, N_PROMPT);
    assert_ok(weft_sequence_constrain(s, NULL, &options, &err));
    generate(s, 1, got, N_STEPS);
    assert_memory_equal(got, unlimited, sizeof got);
    weft_engine_free(engine);
    weft_free(closing);
}

static void forks_and_truncations_keep_the_constraint(void **state) {
    (void)state;
    weft_grammar *grammar;
    assert_ok(weft_grammar_from_schema(&grammar, model, SCHEMA, &err));
    weft_engine *engine = new_engine(512, 64);
    weft_sequence *s = new_sequence(engine, tokens, N_PROMPT), *fork;
    weft_token expected[N_STEPS], got[N_STEPS];
    weft_sequence_truncate(s, N_PROMPT - 1);
    const weft_token free_pick = pick(s, 1);
    assert_ok(weft_sequence_append(s, tokens + N_PROMPT - 1, 1, &err));
    assert_ok(weft_sequence_constrain(s, grammar, NULL, &err));
    generate(s, 1, expected, N_STEPS);
    for (size_t n_kept = 0; n_kept < N_STEPS; n_kept += 7) {
        assert_ok(weft_sequence_fork(&fork, s, &err));
        for (uint64_t seed = 2; seed > 0; seed--) {
            weft_sequence_truncate(fork, N_PROMPT + n_kept);
            generate(fork, seed, got, N_STEPS - n_kept);
        }
        assert_memory_equal(got, expected + n_kept, (N_STEPS - n_kept) * sizeof *got);
        weft_sequence_free(s);
        s = fork;
    }
    weft_sequence_truncate(s, N_PROMPT - 1);
    assert_int_equal(pick(s, 1), free_pick);
    assert_ok(weft_sequence_append(s, tokens + N_PROMPT - 1, 1, &err));
    generate(s, 1, got, N_STEPS);
    assert_memory_equal(got, expected, sizeof got);
    weft_engine_free(engine);
    weft_grammar_free(grammar);
}

static void misuse_is_reported_and_can_be_undone(void **state) {
    (void)state;
    weft_grammar *empty = gbnf("root ::= \"\""), *foreign;
    weft_engine *engine = new_engine(64, 64);
    weft_sequence *s = new_sequence(engine, tokens, N_PROMPT);
    const weft_token free_pick = pick(s, 1);
    weft_token token;
    assert_ok(weft_sequence_constrain(s, empty, NULL, &err));
    assert_fails(weft_sequence_sample(s, &(weft_sampling){.size = sizeof(weft_sampling), .never_end = true},
                                      &token, &err),
                 WEFT_BAD_ARGUMENT, "rule out every token");
    assert_ok(weft_sequence_append(s, tokens, 2, &err));
    assert_fails(weft_sequence_sample(s, NULL, &token, &err), WEFT_BAD_ARGUMENT,
                 "number 1 under the constraint");
    weft_sequence_truncate(s, N_PROMPT);
    assert_true(weft_token_is_end(model, pick(s, 1)));
    assert_ok(weft_sequence_constrain(s, NULL, NULL, &err));
    assert_int_equal(pick(s, 1), free_pick);

    weft_model *other;
    assert_ok(weft_model_open(&other, WEFT_FIXTURES "/tiny-gpt2", NULL, &err));
    assert_fails(weft_grammar_from_schema(&foreign, other, NULL, &err), WEFT_BAD_ARGUMENT, "NULL");
    assert_fails(weft_grammar_from_gbnf(&foreign, other, "root ::= \"\xE9\"", &err), WEFT_BAD_ARGUMENT,
                 "not UTF-8");
    assert_ok(weft_grammar_from_schema(&foreign, other, "{}", &err));
    assert_fails(weft_sequence_constrain(s, foreign, NULL, &err), WEFT_BAD_ARGUMENT, "another model");
    weft_grammar_free(foreign);
    weft_model_free(other);
    weft_engine_free(engine);
    weft_grammar_free(empty);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pick_equals_one_from_masked_logits),
        cmocka_unit_test(forks_and_truncations_keep_the_constraint),
        cmocka_unit_test(a_budget_closes_the_reasoning_in_forks_and_after_truncation),
        cmocka_unit_test(misuse_is_reported_and_can_be_undone),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
