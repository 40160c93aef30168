// Matrix products against sums in double precision, at every level that the CPU has.
#include "samples.h"

#include "base/size.h"
#include "kernel/block_types.h"

enum { N = 512 };

// One row of weights times x, through gemv and through gemm, which must agree.
static float product(const wf_kernels *k, wf_type type, const void *row, const float *x) {
    static _Alignas(64) float panel[WF_PANEL_ROWS * N], input[N], out[WF_GEMM_PANELS * WF_PANEL_ROWS];
    const wf_matmul *m = k->matmul[type];
    m->pack.run(panel, row, 1, N);
    m->input->prepare.run(input, 0, 1, x, N);
    m->gemv.run(&(wf_product){out, {panel}, input, 1, 1, N, NULL, 0});
    const float first = out[0];
    m->gemm.run(&(wf_product){out, {panel, panel}, input, WF_GEMM_PANELS, 1, N, NULL, 0});
    assert_true(first == out[0] || (isnan(first) && isnan(out[0])));
    return first;
}

static void for_each_level(void **state) {
    void (*const *test)(const wf_kernels *) = *state;
    for (size_t i = 0; wf_level_at(i); i++) {
        if (!wf_level_runs(wf_level_at(i))) continue;
        wf_kernels k;
        wf_level_fill(&k, wf_level_at(i));
        (*test)(&k);
    }
}

// An outlier meets the decoded weight of its column.
static void assert_columns(const wf_kernels *k, wf_type type, const void *row, const float *w) {
    static _Alignas(64) float panel[WF_PANEL_ROWS * N], out[WF_PANEL_ROWS];
    const wf_matmul *m = k->matmul[type];
    m->pack.run(panel, row, 1, N);
    for (uint32_t column = 0; column < N; column++) {
        out[0] = 1;
        m->add_outliers.run(&(wf_product){out, {panel}, NULL, 1, 1, N, &(wf_outlier){100, column, 0}, 1});
        assert_near(out[0], 1 + 100 * (double)w[column], 1e-4);
    }
}

// The decoded weights times the rounded activations, to a millionth of the terms' total size.
static void assert_product(const wf_kernels *k, wf_type type, const void *row) {
    const size_t group = wf_type_block_values(type);
    float w[N], x[N];
    wf_decode(w, row, type, N);
    fill_uniform(x, N, 2, 0.5, 3);
    double want = 0, size = 0;
    for (size_t g = 0; g < N; g += group) {
        double step = 0;
        for (size_t i = g; i < g + group; i++) step = fmax(step, fabs(x[i]) / 127);
        for (size_t i = g; i < g + group; i++) {
            want += (double)w[i] * (group > 1 ? rint(x[i] / step) * step : x[i]);
            size += fabs((double)w[i] * x[i]);
        }
    }
    assert_near(product(k, type, row, x), want, 1e-6 * size);
    if (group > 1) assert_columns(k, type, row, w);
}

static void products_match_the_formula(const wf_kernels *k) {
    static const wf_type TYPES[] = {WF_F32, WF_F16, WF_BF16, WF_Q8_0};
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        float w[N], row[N];
        fill_uniform(w, N, 1, 0, 1);
        wf_encode(row, w, NULL, TYPES[t], N);
        assert_product(k, TYPES[t], row);
    }
}

#define ITS_TYPE(name, type, ...) type,

static void so_do_those_of_random_blocks(const wf_kernels *k) {
    static const wf_type TYPES[] = {WF_BLOCK_TYPES(ITS_TYPE)};
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        const size_t n_values = wf_type_block_values(TYPES[t]), n_bytes = wf_type_bytes(TYPES[t], n_values);
        uint8_t row[N];
        uint64_t seed = t;
        for (uint8_t *block = row; block < row + N / n_values * n_bytes;) {
            float values[WF_LONG_GROUP], largest = 0;
            for (size_t i = 0; i < n_bytes; i++) block[i] = (uint8_t)wf_random_next(&seed);
            wf_decode(values, block, TYPES[t], n_values);
            for (size_t i = 0; i < n_values; i++) largest = fmaxf(largest, fabsf(values[i]));
            if (largest > 1 && largest < 4) block += n_bytes; // blocks of like size, so that each counts
        }
        assert_product(k, TYPES[t], row);
    }
}

static void f16_sums_do_not_overflow(const wf_kernels *k) {
    float x[N] = {0};
    uint16_t row[N];
    fill_uniform(x, 128, 0, 200, 0);
    wf_encode(row, x, NULL, WF_F16, N);
    assert_true(product(k, WF_F16, row, x) == 5120000);
    x[7] = 100000;
    assert_true(product(k, WF_F16, row, x) == 127 * 40000 + 200 * 100000);
}

static void fill_q8_0(uint8_t *row, int8_t quant) {
    memset(row, quant, wf_type_bytes(WF_Q8_0, N));
    for (size_t g = 0; g < N / WF_GROUP; g++) memcpy(row + g * WF_Q8_0_BYTES, &(uint16_t){0x3C00}, 2);
}

static void extreme_quants_do_not_saturate(const wf_kernels *k) {
    uint8_t row[N * 2];
    float x[N];
    for (int quant = -128; quant <= 127; quant += 255)
        for (int value = -127; value <= 127; value += 254) {
            fill_q8_0(row, (int8_t)quant);
            fill_uniform(x, N, 0, value, 0);
            assert_true(product(k, WF_Q8_0, row, x) == (float)(N * quant * value));
        }
}

static void rounding_keeps_its_contract(const wf_kernels *k) {
    uint8_t row[N * 2];
    fill_q8_0(row, 1);
    assert_true(product(k, WF_Q8_0, row, (float[N]){127, 0.5f, 1.5f, 2.5f, -3.5f}) == 127 + 0 + 2 + 2 - 4);
    assert_true(product(k, WF_Q8_0, row, (float[N]){0x1p-101f}) == 0);
    assert_true(isnan(product(k, WF_Q8_0, row, (float[N]){0x1p101f})));
    assert_true(isnan(product(k, WF_Q8_0, row, (float[N]){1, NAN, 2})));
}

// Splits `x` in place.
static size_t split(wf_outlier *outliers, const wf_kernels *k, float *x) {
    uint32_t tops[N / WF_GROUP];
    return k->ops->split_outliers.run(&(wf_split){outliers, x, tops, x, N});
}

static void outliers_are_over_twice_the_usual_largest_value(const wf_kernels *k) {
    wf_outlier outliers[N / 64];
    float x[N];
    fill_uniform(x, N, 0, 1, 0);
    memset(x + N / 2, 0, 4 * WF_GROUP * sizeof *x); // these groups do not count
    assert_int_equal(split(outliers, k, x), 0);
    // One of 12 groups is 12 octaves up, so their mean is 2.
    x[3] = 4, x[7] = -4096, x[9] = 4.01f;
    assert_int_equal(split(outliers, k, x), 2);
    assert_true(outliers[0].column == 7 && outliers[0].value == -4096);
    assert_true(outliers[1].column == 9 && outliers[1].value == 4.01f);
    assert_true(x[3] == 4 && x[7] == 0 && x[9] == 0);
}

static void only_the_largest_of_many_outliers_count(const wf_kernels *k) {
    wf_outlier outliers[N / 64];
    float x[N];
    fill_uniform(x, N, 0, 1, 0);
    for (size_t i = 0; i < 20; i++) x[i] = ldexpf(1, 10 + (int)i);
    assert_int_equal(split(outliers, k, x), N / 64);
    assert_int_equal(outliers[0].column, 20 - N / 64);
    x[0] = 1e6f, x[100] = NAN; // which the product must see
    assert_int_equal(split(outliers, k, x), 0);
}

#define AT_EACH_LEVEL(test)                                                                                  \
    {                                                                                                        \
#test, for_each_level, NULL, NULL, &(void (*)(const wf_kernels *)) { test }                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        AT_EACH_LEVEL(products_match_the_formula),
        AT_EACH_LEVEL(so_do_those_of_random_blocks),
        AT_EACH_LEVEL(f16_sums_do_not_overflow),
        AT_EACH_LEVEL(extreme_quants_do_not_saturate),
        AT_EACH_LEVEL(rounding_keeps_its_contract),
        AT_EACH_LEVEL(outliers_are_over_twice_the_usual_largest_value),
        AT_EACH_LEVEL(only_the_largest_of_many_outliers_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
