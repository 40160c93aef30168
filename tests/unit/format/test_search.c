#include "base/random.h"
#include "base/size.h"
#include "format/weights/blocks.h"
#include "unit.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { N = 1 << 14 };

// The errors are those that llama.cpp's ggml_quantize_chunk leaves in `bell`, without and with `importance`.
// The digests are of weft's own blocks: they hold every machine and compiler to the same ones.
static const struct {
    wf_type type;
    double error, weighted_error;
    uint64_t digest;
} TYPES[] = {
    {WF_Q4_0, 7.116e-03, 5.812e-03, 0xC12D9C9A141BD7BF},
    {WF_Q4_1, 6.009e-03, 4.119e-03, 0x071B45FFF3A060BB},
    {WF_Q5_0, 1.739e-03, 1.439e-03, 0x51D9D9378DC2BFFA},
    {WF_Q5_1, 1.411e-03, 9.733e-04, 0x78B6A6F87DE75343},
    {WF_IQ4_NL, 5.663e-03, 4.943e-03, 0x19CA6DD99D33DF17},
    {WF_IQ4_XS, 5.755e-03, 5.054e-03, 0x8ABDBB3B17B98C97},
    {WF_Q2_K, 8.407e-02, 5.466e-02, 0x5867DE416F6F43AA},
    {WF_Q3_K, 2.209e-02, 1.769e-02, 0x3E87F3EA14C8D04F},
    {WF_Q4_K, 4.959e-03, 4.231e-03, 0x03880B88A892835A},
    {WF_Q5_K, 1.277e-03, 1.093e-03, 0x8DDD99027E66F333},
    {WF_Q6_K, 3.053e-04, 2.576e-04, 0x63409D1623898E24},
};

static float bell[N], importance[N], decoded[N];
static uint8_t stored[N];

static int fill(void **state) {
    (void)state;
    uint64_t seed = 0;
    for (size_t i = 0; i < N; i++) {
        const uint64_t random = wf_random_next(&seed);
        int sum = 0;
        for (size_t byte = 0; byte < 8; byte++) sum += (int)(random >> 8 * byte & 255);
        bell[i] = (float)(sum - 1020) / 8192;
        importance[i] = (float)(1 << i * i % 7);
    }
    return 0;
}

// The squared error that encoding leaves, relative to the values.
static double round_trip(wf_type type, const float *values, const float *weights, size_t n) {
    wf_encode(stored, values, weights, type, n);
    wf_decode(decoded, stored, type, n);
    double error = 0, size = DBL_MIN;
    for (size_t i = 0; i < n; i++) {
        const double miss = (double)decoded[i] - values[i], weight = weights ? weights[i] : 1;
        error += weight * miss * miss;
        size += weight * values[i] * values[i];
    }
    return error / size;
}

static void assert_below(wf_type type, double error, double limit) {
    if (!(error < limit))
        fail_msg("%s leaves an error of %g, and may leave %g", wf_type_name(type), error, limit);
}

static void errors_are_below_those_of_llama_cpp(void **state) {
    (void)state;
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        const wf_type type = TYPES[t].type;
        assert_below(type, round_trip(type, bell, NULL, N), TYPES[t].error);
        assert_below(type, round_trip(type, bell, importance, N), TYPES[t].weighted_error);
    }
}

static void blocks_are_the_same_everywhere(void **state) {
    (void)state;
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        const size_t half = wf_type_bytes(TYPES[t].type, N / 2);
        wf_encode(stored, bell, NULL, TYPES[t].type, N / 2);
        wf_encode(stored + half, bell + N / 2, importance + N / 2, TYPES[t].type, N / 2);
        uint64_t digest = 0;
        for (size_t i = 0; i < 2 * half; i++) digest = digest * 1000003 + stored[i];
        assert_int_equal(digest, TYPES[t].digest);
    }
}

static float odd_value(size_t kind, size_t i) {
    switch (kind) {
    case 0: return 0;
    case 1: return 0.37F;
    case 2: return -0.37F;
    case 3: return i == 77 ? -3 : 0;
    case 4: return i % 2 ? 65503 : -65503;
    case 5: return 1 + bell[i];
    case 6: return -1 + bell[i];
    case 7: return i < 32 ? 1000 * bell[i] : bell[i];
    default: return i % 3 ? bell[i] : FLT_TRUE_MIN;
    }
}

static void odd_blocks_stay_close(void **state) {
    (void)state;
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        for (size_t kind = 0; kind < 9; kind++) {
            float values[WF_MAX_BLOCK_VALUES];
            for (size_t i = 0; i < WF_COUNT(values); i++) values[i] = odd_value(kind, i);
            assert_true(wf_type_holds(TYPES[t].type, values, WF_COUNT(values)));
            assert_below(TYPES[t].type, round_trip(TYPES[t].type, values, NULL, WF_COUNT(values)),
                         2 * TYPES[t].error);
        }
        assert_false(wf_type_holds(TYPES[t].type, (float[]){1e5F}, 1));
    }
}

static void even_importance_works_at_any_size(void **state) {
    (void)state;
    static const float LEVELS[] = {1, 0, FLT_TRUE_MIN, FLT_MAX};
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        float weights[WF_MAX_BLOCK_VALUES];
        for (size_t level = 0; level < WF_COUNT(LEVELS); level++) {
            for (size_t i = 0; i < WF_COUNT(weights); i++) weights[i] = LEVELS[level];
            round_trip(TYPES[t].type, bell, weights, WF_COUNT(weights));
            double error = 0, size = 0;
            for (size_t i = 0; i < WF_COUNT(weights); i++) {
                error += (decoded[i] - bell[i]) * (decoded[i] - bell[i]);
                size += bell[i] * bell[i];
            }
            assert_below(TYPES[t].type, error / size, 1.2 * TYPES[t].error);
        }
    }
}

static void a_row_may_end_after_any_small_block(void **state) {
    (void)state;
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        for (size_t n = 32; wf_type_block_values(TYPES[t].type) == 32 && n <= 288; n += 32) {
            memset(stored, 0xA5, sizeof stored);
            assert_below(TYPES[t].type, round_trip(TYPES[t].type, bell + N - n, importance + N - n, n),
                         2 * TYPES[t].error);
            assert_int_equal(stored[wf_type_bytes(TYPES[t].type, n)], 0xA5);
        }
    }
}

static void mxfp4_is_close_and_keeps_its_own_values(void **state) {
    (void)state;
    static float once[N];
    assert_below(WF_MXFP4, round_trip(WF_MXFP4, bell, importance, N), 1.392e-2); // the gguf package's errors
    assert_below(WF_MXFP4, round_trip(WF_MXFP4, bell, NULL, N), 1.391e-2);
    static const float SIZES[] = {1, 0, 0x1p-100F, 0x1p120F};
    for (size_t s = 0; s < WF_COUNT(SIZES); s++) {
        round_trip(WF_MXFP4, bell, NULL, N);
        for (size_t i = 0; i < N; i++) once[i] = decoded[i] * SIZES[s];
        assert_true(wf_type_holds(WF_MXFP4, once, N));
        assert_true(round_trip(WF_MXFP4, once, NULL, N) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_below_those_of_llama_cpp),
        cmocka_unit_test(blocks_are_the_same_everywhere),
        cmocka_unit_test(odd_blocks_stay_close),
        cmocka_unit_test(even_importance_works_at_any_size),
        cmocka_unit_test(a_row_may_end_after_any_small_block),
        cmocka_unit_test(mxfp4_is_close_and_keeps_its_own_values),
    };
    return cmocka_run_group_tests(tests, fill, NULL);
}
