// The q8_0 cache in generic C, against attention in double precision on the values before rounding.
#include "samples.h"

#include "kernel/quant_cache.h"

#include <stdlib.h>

enum { KEY_SIZE = 72, VALUE_SIZE = 40, STRIDE = 48, N_GROUPS = 3, N_SEEN = 53 };

typedef struct {
    wf_key_block keys[WF_CHUNK / WF_BAND * N_GROUPS];
    _Alignas(float) uint8_t values[sizeof(wf_quant_values) + STRIDE / WF_BAND * sizeof(wf_value_block)];
} page;

static float query[KEY_SIZE], keys[WF_CHUNK][KEY_SIZE], values[WF_CHUNK][VALUE_SIZE];

static int draw_inputs(void **state) {
    (void)state;
    fill_uniform(query, KEY_SIZE, 1, 0, 0.4);
    for (size_t p = 0; p < WF_CHUNK; p++) {
        fill_uniform(keys[p], KEY_SIZE, 10 + p, 0, 1);
        fill_uniform(values[p], VALUE_SIZE, 100 + p, 0.2, p % 3 ? 1 : 0.3);
    }
    return 0;
}

static void store(page *into, size_t slot) {
    wf_store_quant_key(into->keys, slot, keys[slot], KEY_SIZE);
    wf_store_quant_value(into->values, slot, values[slot], VALUE_SIZE);
}

static void attend(float out[STRIDE], int stale_byte) {
    page cached;
    memset(&cached, stale_byte, sizeof cached);
    for (size_t p = 0; p < N_SEEN; p++) store(&cached, p);
    wf_query_group groups[N_GROUPS];
    wf_round_query(groups, query, KEY_SIZE);
    const wf_kernels k = generic_kernels();
    float max, sum;
    k.ops->attend.run(&(wf_attention_state){&max, &sum, out}, &(wf_chunk){.quant_queries = groups,
                                                                          .n_visible = &(uint8_t){N_SEEN},
                                                                          .keys = cached.keys,
                                                                          .values = cached.values,
                                                                          .key_type = WF_Q8_0,
                                                                          .value_type = WF_Q8_0,
                                                                          .n_queries = 1,
                                                                          .key_size = KEY_SIZE,
                                                                          .value_size = STRIDE,
                                                                          .products = k.cache_products});
    for (size_t d = 0; d < STRIDE; d++) out[d] /= sum;
}

// The error's length, as a share of the right answer's.
static double error_of_attention(void) {
    double want[VALUE_SIZE] = {0}, sum = 0, errors = 0, squares = 0;
    for (size_t p = 0; p < N_SEEN; p++) {
        double score = 0;
        for (size_t d = 0; d < KEY_SIZE; d++) score += (double)query[d] * keys[p][d];
        sum += exp(score);
        for (size_t d = 0; d < VALUE_SIZE; d++) want[d] += exp(score) * values[p][d];
    }
    float got[STRIDE];
    attend(got, 0xFF);
    for (size_t d = 0; d < VALUE_SIZE; d++) {
        errors += pow(got[d] - want[d] / sum, 2);
        squares += pow(want[d] / sum, 2);
    }
    return sqrt(errors / squares);
}

static void attention_is_near_the_formula(void **state) {
    (void)state;
    assert_near(error_of_attention(), 0, 0.015);
    for (size_t p = 0; p < WF_CHUNK; p++) keys[p][7] += 8; // as the keys of real models have
    assert_near(error_of_attention(), 0, 0.03);
    memset(query, 0, sizeof query); // even weights are rounded most coarsely
    assert_near(error_of_attention(), 0, 0.015);
}

static void stale_slots_change_nothing(void **state) {
    (void)state;
    float with_nans[STRIDE], with_numbers[STRIDE];
    attend(with_nans, 0xFF);
    attend(with_numbers, 0x41);
    assert_memory_equal(with_nans, with_numbers, sizeof with_nans);
}

static void a_nan_is_not_lost(void **state) {
    float *places[] = {&query[70], &keys[20][3], &values[52][39]}, got[STRIDE];
    for (size_t i = 0; i < WF_COUNT(places); i++) {
        draw_inputs(state);
        *places[i] = NAN;
        attend(got, 0);
        assert_true(isnan(got[0]));
    }
}

// A byte that a store leaves alike in two unlike pages is one that it wrote.
static void each_byte_belongs_to_one_slot(void **state) {
    (void)state;
    static uint8_t n_writers[sizeof(page)];
    for (size_t slot = 0; slot < WF_CHUNK; slot++) {
        page zeros, ones;
        store(memset(&zeros, 0, sizeof zeros), slot);
        store(memset(&ones, 0xFF, sizeof ones), slot);
        for (size_t i = 0; i < sizeof(page); i++)
            n_writers[i] += ((uint8_t *)&zeros)[i] == ((uint8_t *)&ones)[i];
    }
    for (size_t i = 0; i < sizeof(page); i++) assert_int_equal(n_writers[i], 1);
}

// A few large values become even quants, and a few patterns of signs a few large quants.
static void queries_keep_their_bounds(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        float x[WF_GROUP];
        fill_uniform(x, WF_GROUP, seed, 0, seed % 3 == 0 ? 1 : 0.01);
        if (seed % 3 == 1) x[seed % WF_GROUP] = 1;
        for (size_t i = 0; seed % 3 == 2 && i < WF_GROUP; i += 2) x[i] += 1;
        wf_query_group g;
        wf_round_query(&g, x, WF_GROUP);
        int squares[2] = {0}, largest_pair = 0;
        for (size_t i = 0; i < WF_GROUP; i += 2) {
            const int pair = abs(g.quants[i]) + abs(g.quants[i + 1]);
            squares[i / 2 % 2] += g.quants[i] * g.quants[i] + g.quants[i + 1] * g.quants[i + 1];
            largest_pair = pair > largest_pair ? pair : largest_pair;
        }
        const double length = sqrt(fmax(squares[0], squares[1]));
        assert_true(length <= WF_QUERY_LENGTH && largest_pair <= WF_QUERY_PAIR);
        assert_true(length > WF_QUERY_LENGTH - 8 || largest_pair > WF_QUERY_PAIR - 4); // and no coarser
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(attention_is_near_the_formula, draw_inputs),
        cmocka_unit_test_setup(stale_slots_change_nothing, draw_inputs),
        cmocka_unit_test(a_nan_is_not_lost),
        cmocka_unit_test_setup(each_byte_belongs_to_one_slot, draw_inputs),
        cmocka_unit_test(queries_keep_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
