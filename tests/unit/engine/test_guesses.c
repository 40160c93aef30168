// What speculation estimates: the next tokens, and the cost of a pass.
#include "unit.h"

#include "base/random.h"
#include "engine/speculation/lookup.h"
#include "engine/speculation/pass_costs.h"

enum { N_TOKENS = 3000, N_GUESSES = 10 };

static weft_token text[N_TOKENS + N_GUESSES];
static float chances[N_GUESSES];

static void fill(size_t first, size_t end, uint64_t seed, uint64_t n_kinds) {
    for (size_t i = first; i < end; i++) text[i] = (weft_token)(wf_random_next(&seed) % n_kinds);
}

static size_t guess_after(wf_lookup *l, size_t n_tokens, size_t n_prompt) {
    assert_true(wf_lookup_read(l, text, n_tokens, n_prompt));
    return wf_lookup_guess(l, text, chances, N_GUESSES);
}

// With 8 kinds of token, every short ending has many later matches than the true one.
static void a_copy_is_found_far_back_and_after_truncation(void **state) {
    (void)state;
    wf_lookup l = {0};
    fill(0, N_TOKENS, 1, 8);
    for (size_t source = 40; source < 200; source += 40) {
        guess_after(&l, 100, 100);
        memcpy(text + N_TOKENS - 20, text + source - 20, 20 * sizeof *text);
        assert_int_equal(guess_after(&l, N_TOKENS, N_TOKENS), N_GUESSES);
        assert_memory_equal(text + N_TOKENS, text + source, N_GUESSES * sizeof *text);
        wf_lookup_truncate(&l, text, 100);
        fill(200, N_TOKENS, source, 8);
    }
    wf_lookup_free(&l);
}

static void a_short_period_goes_on_and_an_embedding_does_not(void **state) {
    (void)state;
    wf_lookup l = {0};
    memcpy(text, (weft_token[]){5, 6, 5, 6, 5, 6, 7, -1, 7}, 9 * sizeof *text);
    assert_int_equal(guess_after(&l, 9, 9), 0);
    wf_lookup_truncate(&l, text, 6);
    assert_true(guess_after(&l, 6, 6) >= 5);
    assert_memory_equal(text + 6, ((weft_token[]){5, 6, 5, 6, 5}), 5 * sizeof *text);
    wf_lookup_free(&l);
}

// As under a penalty on repeats: a token that comes again is followed by a new one.
static void matches_that_never_go_on_lose_their_chance(void **state) {
    (void)state;
    for (size_t i = 0; i < N_TOKENS; i++) text[i] = (weft_token)(i % 4 == 2 ? i - 2 : i);
    wf_lookup as_prompt = {0}, as_reply = {0};
    assert_true(guess_after(&as_prompt, 503, 503) > 0 && chances[0] > 0.4);
    assert_true(guess_after(&as_reply, 503, 0) == 0 || chances[0] < 0.1);
    wf_lookup_free(&as_prompt);
    wf_lookup_free(&as_reply);
}

// In one-row passes.
typedef struct {
    double second_row, later_row;
} machine;

static double true_cost(machine m, size_t n_rows) {
    return n_rows == 1 ? 1 : 1 + m.second_row + m.later_row * (double)(n_rows - 2);
}

// Timings are up to 10% off, and one in 20 is interrupted, the first too.
static void time_passes(wf_pass_costs *costs, machine m, double one_row_seconds, size_t n_passes) {
    uint64_t seed = 2;
    for (size_t i = 0; i < n_passes; i++) {
        const size_t n_rows = i % 2 ? 1 : 2 + wf_random_next(&seed) % 15;
        const double noise = (0.9 + 0.2 * wf_random_unit(&seed)) * (i % 20 ? 1 : 5);
        wf_learn_pass_cost(costs, n_rows, one_row_seconds * true_cost(m, n_rows) * noise);
    }
    for (size_t n_rows = 4; n_rows <= 16; n_rows *= 2)
        assert_float_equal(wf_pass_cost(costs, n_rows) / true_cost(m, n_rows), 1, 0.2);
}

static void costs_are_learnt_from_noisy_timings(void **state) {
    (void)state;
    const machine machines[] = {{0.04, 0.04}, {0.2, 0.3}, {0.9, 0.5}};
    for (size_t i = 0; i < 3; i++) {
        wf_pass_costs costs = wf_usual_pass_costs();
        time_passes(&costs, machines[i], 0.01, 200);
        time_passes(&costs, machines[i], 0.03, 200); // a busy neighbour comes
        time_passes(&costs, machines[(i + 1) % 3], 0.01, 600);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_found_far_back_and_after_truncation),
        cmocka_unit_test(a_short_period_goes_on_and_an_embedding_does_not),
        cmocka_unit_test(matches_that_never_go_on_lose_their_chance),
        cmocka_unit_test(costs_are_learnt_from_noisy_timings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
