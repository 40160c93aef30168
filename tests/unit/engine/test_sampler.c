// Sampling, against probabilities worked out by hand.
#include "engine/internal.h"

#include "tiny.h"

#include <math.h>

enum { N_DRAWS = 4000 };

static const weft_token IDS[4] = {90, 20, 250, 40};
static const double SHARES[4] = {0.4, 0.3, 0.2, 0.1};
static float logits[MAX_VOCAB];

static int make_engine(void **state) {
    for (size_t i = 0; i < n_vocab; i++) logits[i] = -1000;
    for (size_t i = 0; i < 4; i++) logits[IDS[i]] = (float)log(SHARES[i]) + 5;
    *state = new_engine(0, 0);
    return 0;
}

static int free_engine(void **state) {
    weft_engine_free(*state);
    return 0;
}

// Draws along positions, and then along seeds.
static void assert_weights(weft_engine *engine, weft_sampling options, const double weights[4]) {
    const double total = weights[0] + weights[1] + weights[2] + weights[3];
    const float *adjusted = logits;
    assert_ok(wf_adjust_logits(&engine->sampler, &adjusted, &options, tokens, 0, &err));
    for (int by_seed = 0; by_seed < 2; by_seed++) {
        size_t counts[MAX_VOCAB] = {0}, n_known = 0;
        for (size_t i = 0; i < N_DRAWS; i++) {
            options.seed = by_seed ? i : 3;
            counts[wf_sample(&engine->sampler, adjusted, &options, by_seed ? 3 : i)]++;
        }
        for (size_t i = 0; i < 4; i++) {
            const double p = weights[i] / total;
            assert_true(fabs((double)counts[IDS[i]] / N_DRAWS - p) <= 4 * sqrt(p * (1 - p) / N_DRAWS));
            n_known += counts[IDS[i]];
        }
        assert_int_equal(n_known, N_DRAWS);
    }
}

static void temperature_reshapes(void **state) {
    assert_weights(*state, (weft_sampling){.temperature = 1}, SHARES);
    assert_weights(*state, (weft_sampling){.temperature = 0.5f}, (double[]){16, 9, 4, 1});
    assert_weights(*state, (weft_sampling){.temperature = 1e-30f}, (double[]){1, 0, 0, 0});
    assert_weights(*state, (weft_sampling){0}, (double[]){1, 0, 0, 0});
}

static void filters_cut(void **state) {
    assert_weights(*state, (weft_sampling){.temperature = 1, .top_k = 2}, (double[]){4, 3, 0, 0});
    assert_weights(*state, (weft_sampling){.temperature = 1, .top_k = SIZE_MAX}, SHARES);
    assert_weights(*state, (weft_sampling){.temperature = 1, .top_p = 0.75f}, (double[]){4, 3, 2, 0});
    assert_weights(*state, (weft_sampling){.temperature = 1, .min_p = 0.6f}, (double[]){4, 3, 0, 0});
    assert_weights(*state, (weft_sampling){.temperature = 1, .min_p = 1}, (double[]){1, 0, 0, 0});
}

static void filters_apply_in_order(void **state) {
    // Of the best three, two hold 7/9.
    assert_weights(*state, (weft_sampling){.temperature = 1, .top_k = 3, .top_p = 0.75f},
                   (double[]){4, 3, 0, 0});
    assert_weights(*state, (weft_sampling){.temperature = 0.5f, .top_p = 0.75f, .min_p = 0.4f},
                   (double[]){16, 9, 4, 0});
}

static void ties_go_to_the_lower_id(void **state) {
    weft_engine *engine = *state;
    memset(logits, 0, sizeof logits);
    assert_int_equal(wf_sample(&engine->sampler, logits, &(weft_sampling){0}, 0), 0);
    // A nucleus larger than the first attempt's 64 tokens.
    const weft_sampling options = {.temperature = 1, .top_p = 99.5f / (float)n_vocab};
    weft_token highest = 0;
    for (size_t i = 0; i < 1000; i++) {
        const weft_token token = wf_sample(&engine->sampler, logits, &options, i);
        if (token > highest) highest = token;
    }
    assert_int_equal(highest, 99);
}

static void end_tokens_can_be_left_out(void **state) {
    weft_token end = 0;
    while (!weft_token_is_end(model, end)) end++;
    logits[end] = 100;
    assert_int_equal(wf_sample(&((weft_engine *)*state)->sampler, logits, &(weft_sampling){0}, 0), end);
    assert_weights(*state, (weft_sampling){.temperature = 1, .min_p = 0.01f, .never_end = true}, SHARES);
}

// The entropy is 1.280, and the surprises are 0.916, 1.204, 1.609 and 2.303: by typicality, 3, 2, 4 and 1.
static void typical_tokens_are_kept(void **state) {
    assert_weights(*state, (weft_sampling){.temperature = 1, .typical_p = 0.45f}, (double[]){0, 3, 2, 0});
    assert_weights(*state, (weft_sampling){.temperature = 1, .typical_p = 0.55f}, (double[]){4, 3, 2, 0});
    assert_weights(*state, (weft_sampling){.typical_p = 0.45f}, (double[]){0, 1, 0, 0});
    // Of the best two, the first is the more typical. Top-p then weighs only what typical-p has left.
    assert_weights(*state, (weft_sampling){.temperature = 1, .top_k = 2, .typical_p = 0.45f},
                   (double[]){1, 0, 0, 0});
    assert_weights(*state, (weft_sampling){.temperature = 1, .typical_p = 0.45f, .top_p = 0.55f},
                   (double[]){0, 1, 0, 0});
}

static void choices_are_independent(void **state) {
    weft_engine *engine = *state;
    // Two independent draws agree 30% of the time; so do those of neighbouring positions.
    for (size_t shift = 0; shift < 2; shift++) {
        size_t n_equal = 0;
        for (size_t i = 0; i < N_DRAWS; i++)
            n_equal +=
                wf_sample(&engine->sampler, logits, &(weft_sampling){.temperature = 1}, i + shift) ==
                wf_sample(&engine->sampler, logits, &(weft_sampling){.temperature = 1, .choice = 1}, i);
        assert_in_range(n_equal, N_DRAWS * 27 / 100, N_DRAWS * 33 / 100);
    }
}

// Zipf's law over 200 tokens. With 199 degrees of freedom, chi-squared is from 143 to 267 in all but 0.2% of
// trials.
static void frequencies_pass_chi_squared(void **state) {
    enum { N_KINDS = 200, N_MANY = 200000 };
    weft_engine *engine = *state;
    double total = 0;
    for (size_t i = 0; i < n_vocab; i++) logits[i] = i < N_KINDS ? (float)-log((double)i + 1) : -1000;
    for (size_t i = 0; i < N_KINDS; i++) total += 1 / ((double)i + 1);
    for (size_t top_k = 0; top_k <= N_KINDS; top_k += N_KINDS) {
        size_t counts[MAX_VOCAB] = {0};
        for (size_t i = 0; i < N_MANY; i++)
            counts[wf_sample(&engine->sampler, logits,
                             &(weft_sampling){.temperature = 1, .top_k = top_k, .seed = top_k + i % 100},
                             i / 100)]++;
        double chi_squared = 0;
        for (size_t i = 0; i < N_KINDS; i++) {
            const double expected = N_MANY / ((double)i + 1) / total;
            chi_squared += pow((double)counts[i] - expected, 2) / expected;
        }
        assert_in_range((size_t)chi_squared, 143, 267);
    }
}

// Gumbel-max picks the same token i from p and q with the chance 1 / sum_j max(p_j / p_i, q_j / q_i).
static void close_distributions_pick_alike(void **state) {
    static const double OTHER[4] = {0.3, 0.35, 0.1, 0.25};
    weft_engine *engine = *state;
    float other[MAX_VOCAB];
    memcpy(other, logits, sizeof other);
    double chance = 0;
    for (size_t i = 0; i < 4; i++) {
        other[IDS[i]] = (float)log(OTHER[i]);
        double sum = 0;
        for (size_t j = 0; j < 4; j++) sum += fmax(SHARES[j] / SHARES[i], OTHER[j] / OTHER[i]);
        chance += 1 / sum;
    }
    size_t n_equal = 0;
    const weft_sampling options = {.temperature = 1, .top_k = 4};
    for (size_t i = 0; i < N_DRAWS; i++)
        n_equal += wf_sample(&engine->sampler, logits, &options, i) ==
                   wf_sample(&engine->sampler, other, &options, i);
    assert_true(fabs((double)n_equal / N_DRAWS - chance) < 4 * sqrt(chance * (1 - chance) / N_DRAWS));
}

static void bad_options_are_refused(void **state) {
    weft_sequence *s = new_sequence(*state, tokens, 3);
    weft_token token;
    weft_sampling o = {.size = sizeof o, .temperature = NAN};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "temperature");
    o = (weft_sampling){.size = sizeof o, .top_p = 1.5f};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "top_p");
    o = (weft_sampling){.size = sizeof o, .min_p = -1};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "min_p");
    o = (weft_sampling){.size = sizeof o, .dry_base = 0.5f};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "dry_base");
    o = (weft_sampling){.size = sizeof o, .n_dry_breakers = 1};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "NULL");
    o = (weft_sampling){.size = sizeof o, .biases = &(weft_logit_bias){512, 1}, .n_biases = 1};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "token 512");
    o.biases = &(weft_logit_bias){5, NAN};
    assert_fails(weft_sequence_sample(s, &o, &token, &err), WEFT_BAD_ARGUMENT, "NaN");
}

enum { WIDE_VOCAB = 70001, MOST_KEPT = 100 };
static float wide_logits[WIDE_VOCAB];

static int by_falling_logit(const void *a, const void *b) {
    const weft_token i = *(const weft_token *)a, j = *(const weft_token *)b;
    return wide_logits[i] != wide_logits[j] ? (wide_logits[i] < wide_logits[j] ? 1 : -1) : i - j;
}

// Noise, many ties, the best at either end, all equal, and fewer tokens left than are kept.
static float wide_logit(size_t kind, size_t id, uint64_t *seed) {
    const float noise = (float)wf_random_unit(seed);
    const float kinds[] = {
        noise, floorf(noise * 3000), (float)id, -(float)id, 0, id % 9000 == 77 ? noise : -INFINITY};
    return kinds[kind];
}

static void threads_that_share_a_vocabulary_keep_the_best_tokens(void **state) {
    (void)state;
    static weft_token sorted[WIDE_VOCAB], candidates[WIDE_VOCAB];
    static float probabilities[WIDE_VOCAB], maxima[WIDE_VOCAB / WF_STRETCH + 1];
    weft_engine *e;
    assert_ok(weft_engine_new(
        &e, model, &(weft_engine_options){.size = sizeof(weft_engine_options), .n_threads = 7}, &err));
    wf_sampler s = {.ops = e->pass.ops,
                    .pass = &e->pass,
                    .n_vocab = WIDE_VOCAB,
                    .candidates = candidates,
                    .probabilities = probabilities,
                    .maxima = maxima};
    uint64_t seed = 1;
    for (size_t kind = 0; kind < 6; kind++) {
        for (size_t i = 0; i < WIDE_VOCAB; i++)
            wide_logits[i] = wide_logit(kind, i, &seed), sorted[i] = (weft_token)i;
        qsort(sorted, WIDE_VOCAB, sizeof *sorted, by_falling_logit);
        for (size_t k = 1; k <= MOST_KEPT; k += 11) {
            wf_sample(&s, wide_logits, &(weft_sampling){.temperature = 1, .top_k = k}, 0);
            assert_memory_equal(candidates, sorted, k * sizeof *sorted);
        }
    }
    for (size_t i = 0; i < WIDE_VOCAB; i++) wide_logits[i] = (float)i;
    wf_copy_logits(&e->pass, probabilities, wide_logits, WIDE_VOCAB);
    assert_memory_equal(probabilities, wide_logits, sizeof wide_logits);
    for (size_t i = 0; i < WIDE_VOCAB; i += 5000) {
        assert_true(wf_logits_are_finite(&e->pass, wide_logits, WIDE_VOCAB));
        wide_logits[i] = NAN;
        assert_false(wf_logits_are_finite(&e->pass, wide_logits, WIDE_VOCAB));
        wide_logits[i] = 0;
    }
    weft_engine_free(e);
}

#define WITH_ENGINE(test) cmocka_unit_test_setup_teardown(test, make_engine, free_engine)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ENGINE(temperature_reshapes),
        WITH_ENGINE(filters_cut),
        WITH_ENGINE(filters_apply_in_order),
        WITH_ENGINE(ties_go_to_the_lower_id),
        WITH_ENGINE(end_tokens_can_be_left_out),
        WITH_ENGINE(bad_options_are_refused),
        WITH_ENGINE(typical_tokens_are_kept),
        WITH_ENGINE(choices_are_independent),
        WITH_ENGINE(frequencies_pass_chi_squared),
        WITH_ENGINE(close_distributions_pick_alike),
        cmocka_unit_test(threads_that_share_a_vocabulary_keep_the_best_tokens),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
