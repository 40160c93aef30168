// Biases, penalties and DRY, against their formulas.
#include "engine/internal.h"

#include "tiny.h"

#include <math.h>

enum { A = 64, B, C, D, COLON = 25, EMBEDDING = -1 }; // "a" to "d", and ":"

static weft_engine *engine;
static float logits[MAX_VOCAB];

static int open_engine(void **state) {
    open_model(state);
    engine = new_engine(0, 0);
    return 0;
}

static int free_engine(void **state) {
    weft_engine_free(engine);
    return free_model(state);
}

static const float *adjust(weft_sampling options, const weft_token *history, size_t n) {
    const float *adjusted = logits;
    assert_ok(wf_adjust_logits(&engine->sampler, &adjusted, &options, history, n, &err));
    return adjusted;
}

#define ADJUST(options, ...)                                                                                 \
    adjust(options, (weft_token[]){__VA_ARGS__}, WF_COUNT(((weft_token[]){__VA_ARGS__})))

static void penalties_follow_biases(void **state) {
    (void)state;
    logits[A] = 6, logits[B] = -3, logits[C] = 1, logits[D] = 5;
    const weft_logit_bias biases[] = {{C, -1.5f}, {C, -0.5f}};
    const weft_sampling o = {.biases = biases,
                             .n_biases = 2,
                             .repeat_last_n = 6,
                             .repeat_penalty = 2,
                             .frequency_penalty = 0.25f,
                             .presence_penalty = 1};
    for (int again = 0; again < 2; again++) {
        const float *got = ADJUST(o, D, A, B, EMBEDDING, A, C, A);
        const float wanted[] = {6.0f / 2 - 3 * 0.25f - 1, -3 * 2 - 0.25f - 1, -1 * 2 - 0.25f - 1, 5};
        assert_memory_equal(got + A, wanted, sizeof wanted);
    }
}

// The definition: the longest end of the history that also stands before an earlier `token`.
static double dry_penalty(const weft_sampling *o, const weft_token *history, size_t n, weft_token token) {
    double penalty = 0;
    for (size_t at = 1; at < n && token != COLON; at++) {
        size_t length = 0;
        while (length < at && history[at - 1 - length] == history[n - 1 - length] &&
               history[n - 1 - length] != COLON && history[n - 1 - length] != EMBEDDING)
            length++;
        if (history[at] == token && length >= o->dry_allowed_length)
            penalty =
                fmax(penalty, o->dry_multiplier * pow(o->dry_base, (double)(length - o->dry_allowed_length)));
    }
    return penalty;
}

static void dry_equals_its_definition(void **state) {
    (void)state;
    static const weft_token alphabet[] = {A, A, A, A, A, A, B, B, B, B, C, COLON, EMBEDDING};
    memset(logits, 0, sizeof logits);
    uint64_t seed = 1;
    size_t n_penalised = 0;
    for (size_t round = 0; round < 500; round++) {
        weft_token history[40];
        for (size_t i = 0; i < WF_COUNT(history); i++)
            history[i] = alphabet[wf_random_next(&seed) % (WF_COUNT(alphabet) - round % 7)];
        const weft_sampling o = {.dry_multiplier = 0.8f,
                                 .dry_base = 1.75f,
                                 .dry_allowed_length = round % 4,
                                 .dry_last_n = 1 + round % 45,
                                 .dry_breakers = (const char *[]){"", ":"},
                                 .n_dry_breakers = 2};
        const float *got = adjust(o, history, WF_COUNT(history));
        const size_t n = wf_min(o.dry_last_n, WF_COUNT(history));
        for (weft_token token = COLON; token <= D; token++) {
            const double wanted = dry_penalty(&o, history + WF_COUNT(history) - n, n, token);
            assert_true(fabs(got[token] + wanted) <= 1e-6 * wanted);
            n_penalised += wanted > 0;
        }
    }
    assert_true(n_penalised > 500);
}

static void a_breaker_may_span_tokens(void **state) {
    (void)state;
    memset(logits, 0, sizeof logits);
    weft_sampling o = {.dry_multiplier = 1, .dry_base = 2, .dry_last_n = 64, .n_dry_breakers = 1};
    o.dry_breakers = (const char *[]){"ba"};
    assert_true(ADJUST(o, A, B, C, C, D, A, B, C, C)[D] == -16);
    o.dry_breakers = (const char *[]){"ab"};
    assert_true(ADJUST(o, A, B, C, C, D, A, B, C, C)[D] == -4);
}

static void extremes_leave_a_sound_pick(void **state) {
    (void)state;
    memset(logits, 0, sizeof logits);
    weft_token history[N_TOKENS];
    for (size_t i = 0; i < N_TOKENS; i++) history[i] = A;
    weft_logit_bias biases[MAX_VOCAB] = {{A, INFINITY}, {B, -INFINITY}, {B, INFINITY}, {C, INFINITY}};
    weft_sampling o = {.temperature = 1,
                       .typical_p = 0.5f,
                       .top_p = 0.5f,
                       .biases = biases,
                       .n_biases = 4,
                       .repeat_last_n = SIZE_MAX,
                       .repeat_penalty = 1e-38f,
                       .dry_multiplier = 1,
                       .dry_base = 1000,
                       .dry_last_n = SIZE_MAX};
    assert_int_equal(wf_sample(&engine->sampler, adjust(o, history, N_TOKENS), &o, 0), C);

    for (o.n_biases = 0; o.n_biases < n_vocab; o.n_biases++)
        biases[o.n_biases] = (weft_logit_bias){(weft_token)o.n_biases, -INFINITY};
    const float *adjusted = logits;
    assert_fails(wf_adjust_logits(&engine->sampler, &adjusted, &o, history, 1, &err), WEFT_BAD_ARGUMENT,
                 "every token");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(penalties_follow_biases),
        cmocka_unit_test(dry_equals_its_definition),
        cmocka_unit_test(a_breaker_may_span_tokens),
        cmocka_unit_test(extremes_leave_a_sound_pick),
    };
    return cmocka_run_group_tests(tests, open_engine, free_engine);
}
