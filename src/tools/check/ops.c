// Trials of the row ops, and the list of all ops.
#include "base/size.h"
#include "tools/check/case.h"

enum { LONGEST_ROW = 1100, TYPICAL_ROW = 4096 };

// The arguments of a row op. Every other case works in place.
typedef struct {
    size_t n;
    float *out;
    const float *x, *y, *z;
    double bytes; // of one row
} row_case;

static row_case draw_row(wf_case *c, size_t multiple) {
    row_case r = {.n = wf_round_up(wf_case_size(c, LONGEST_ROW, TYPICAL_ROW), multiple)};
    const bool in_place = !c->timing && wf_case_below(c, 2);
    float *x = wf_case_floats(c, r.n);
    r.x = x;
    r.y = wf_case_floats(c, r.n);
    r.z = wf_case_floats(c, r.n);
    r.out = in_place ? wf_case_expect(c, x, r.n, sizeof *x) : wf_case_output(c, r.n);
    r.bytes = (double)(r.n * sizeof(float));
    wf_case_describe(c, "%zu values%s", r.n, in_place ? ", in place" : "");
    return r;
}

static void try_rms_norm(wf_case *c, const wf_kernels *k) {
    const row_case r = draw_row(c, 1);
    while (wf_case_repeat(c, 2 * r.bytes)) k->ops->rms_norm.run(r.out, r.x, r.y, r.n, 1e-5f);
}

static void try_layer_norm(wf_case *c, const wf_kernels *k) {
    const row_case r = draw_row(c, 1);
    while (wf_case_repeat(c, 2 * r.bytes)) k->ops->layer_norm.run(r.out, r.x, r.y, r.z, r.n, 1e-5f);
}

static void try_softmax(wf_case *c, const wf_kernels *k) {
    static const float SCALES[] = {1, 1.25f, 0.01f, 20};
    const row_case r = draw_row(c, 1);
    const float scale = SCALES[c->index % WF_COUNT(SCALES)];
    wf_softmax_totals *totals = (wf_softmax_totals *)wf_case_output(c, 2);
    while (wf_case_repeat(c, 2 * r.bytes)) *totals = k->ops->softmax.run(r.out, r.x, r.n, scale);
}

static void try_split_outliers(wf_case *c, const wf_kernels *k) {
    const size_t n = wf_round_up(wf_case_size(c, LONGEST_ROW, TYPICAL_ROW), WF_GROUP),
                 most = wf_most_outliers(n);
    float *x = wf_case_floats(c, n);
    for (size_t i = c->timing ? n / 256 : wf_case_below(c, 2 * most + 2); i > 0; i--)
        x[wf_case_below(c, n)] *= (float)(1 << (c->timing ? 4 : wf_case_below(c, 12)));
    const wf_split s = {.outliers = wf_case_memory(c, most * sizeof(wf_outlier)),
                        .rest = wf_case_output(c, n),
                        .tops = wf_case_memory(c, n / WF_GROUP * sizeof(uint32_t)),
                        .x = x,
                        .n_cols = n};
    size_t n_outliers = 0;
    while (wf_case_repeat(c, (double)(n * sizeof *x))) n_outliers = k->ops->split_outliers.run(&s);
    wf_case_expect(c, s.outliers, n_outliers * sizeof(wf_outlier) / sizeof(float), sizeof(float));
    *wf_case_output(c, 1) = (float)n_outliers;
    wf_case_describe(c, "%zu values", n);
}

// Ops of one signature share a trial. `n_rows` are read or written.
#define ROW_TRIAL(op, multiple, n_rows, ...)                                                                 \
    static void try_##op(wf_case *c, const wf_kernels *k) {                                                  \
        const row_case r = draw_row(c, multiple);                                                            \
        while (wf_case_repeat(c, (n_rows)*r.bytes)) k->ops->op.run(r.out, r.x, __VA_ARGS__);                 \
    }
ROW_TRIAL(rope, 2, 2, r.y, r.z, r.n)
ROW_TRIAL(rope_halves, 2, 2, r.y, r.z, r.n)
ROW_TRIAL(multiply, 1, 3, r.y, r.n)
ROW_TRIAL(sigmoid_gate, 1, 3, r.y, r.n)
ROW_TRIAL(swiglu, 1, 3, r.y, r.n)
ROW_TRIAL(swiglu_clamped, 1, 3, r.y, r.n)
ROW_TRIAL(scale, 1, 2, r.n, 0.3f)
ROW_TRIAL(soft_cap, 1, 2, r.n, 30)
ROW_TRIAL(decay, 1, 2, r.n, -1.7f)
ROW_TRIAL(gelu_tanh, 1, 2, r.n)
ROW_TRIAL(gelu_erf, 1, 2, r.n)

static void try_convolve(wf_case *c, const wf_kernels *k) {
    const row_case r = draw_row(c, 1);
    const float *taps[] = {r.x, r.y, r.z, r.y};
    const size_t n_taps = c->timing ? 3 : 1 + wf_case_below(c, WF_COUNT(taps));
    const size_t stride = r.n + wf_case_below(c, 3);
    const float *weights = wf_case_floats(c, n_taps * stride);
    while (wf_case_repeat(c, (double)(2 * n_taps + 1) * r.bytes))
        k->ops->convolve.run(r.out, taps, weights, n_taps, stride, r.n);
}

static void try_to_f16(wf_case *c, const wf_kernels *k) {
    const row_case r = draw_row(c, 1);
    uint16_t *out = wf_case_expect(c, wf_case_values(c, WF_F16, r.n), r.n, sizeof *out);
    while (wf_case_repeat(c, 1.5 * r.bytes)) k->ops->to_f16.run(out, r.x, r.n);
}

static void try_store_rows(wf_case *c, const wf_kernels *k) {
    wf_rows r = {.n = wf_case_size(c, 70, WF_PANEL_ROWS)};
    r.n_tokens = c->timing ? WF_BLOCK_TOKENS : 1 + wf_case_below(c, 5);
    r.residual = wf_case_below(c, 2);
    r.out_stride = r.n + wf_case_below(c, 3) * 16;
    r.x_stride = r.n + wf_case_below(c, 2) * 16;
    r.out = wf_case_expect(c, wf_case_floats(c, r.n_tokens * r.out_stride), r.n_tokens * r.out_stride,
                           sizeof(float));
    r.x = wf_case_floats(c, r.n_tokens * r.x_stride);
    r.bias = wf_case_below(c, 2) ? wf_case_floats(c, r.n) : NULL;
    wf_case_describe(c, "%zu tokens of %zu values", r.n_tokens, r.n);
    while (wf_case_repeat(c, (double)(2 * r.n_tokens * r.n * sizeof(float)))) k->ops->store_rows.run(&r);
}

static void try_dot_rows(wf_case *c, const wf_kernels *k) {
    const size_t n_rows = wf_case_size(c, 9, 4), n_cols = wf_case_size(c, 100, 2048);
    float *out = wf_case_expect(c, wf_case_floats(c, n_rows), n_rows, sizeof(float));
    const float *rows = wf_case_floats(c, n_rows * n_cols), *x = wf_case_floats(c, n_cols);
    wf_case_describe(c, "%zu rows of %zu", n_rows, n_cols);
    while (wf_case_repeat(c, (double)(n_rows * n_cols))) k->ops->dot_rows.run(out, rows, n_rows, x, n_cols);
}

static void try_add_weighted(wf_case *c, const wf_kernels *k) {
    const size_t n = wf_case_size(c, WF_BLOCK_TOKENS, 32), n_sums = 3 * n * WF_PANEL_ROWS;
    float *sums = wf_case_expect(c, wf_case_floats(c, n_sums), n_sums, sizeof(float));
    const float *tile = wf_case_floats(c, n * WF_PANEL_ROWS), *weights = wf_case_floats(c, n);
    uint32_t *rows = wf_case_memory(c, n * sizeof *rows);
    for (size_t t = 0; t < n; t++) rows[t] = (uint32_t)(3 * t + wf_case_below(c, 3));
    wf_case_describe(c, "%zu tokens", n);
    while (wf_case_repeat(c, (double)(3 * n * WF_PANEL_ROWS * sizeof(float))))
        k->ops->add_weighted.run(sums, tile, rows, weights, n);
}

// In some cases the state and the values are so small that they are rounded to multiples of 2^-100.
static void try_delta_rule(wf_case *c, const wf_kernels *k) {
    wf_delta_steps d = {.n_tokens = wf_case_size(c, 6, WF_CHUNK)};
    d.key_size = c->timing ? 128 : 1 + wf_case_below(c, 40);
    d.value_stride = WF_PANEL_ROWS * (1 + wf_case_below(c, 2));
    const float size = !c->timing && c->index % 4 == 3 ? 0x1p-98f : 1;
    const size_t n_state = d.key_size * WF_PANEL_ROWS, n_values = d.n_tokens * d.value_stride;
    d.state = wf_case_expect(c, wf_case_scaled(c, n_state, size), n_state, sizeof(float));
    d.values = wf_case_expect(c, wf_case_scaled(c, n_values, size), n_values, sizeof(float));
    d.queries = wf_case_scaled(c, d.n_tokens * d.key_size, 0.0625f);
    d.keys = wf_case_scaled(c, d.n_tokens * d.key_size, 0.0625f);
    d.decays = wf_case_scaled(c, d.n_tokens, 0.25f);
    d.rates = wf_case_scaled(c, d.n_tokens, 0.25f);
    wf_case_describe(c, "%zu tokens, keys of %zu", d.n_tokens, d.key_size);
    while (wf_case_repeat(c, (double)(4 * d.n_tokens * n_state))) k->ops->delta_rule.run(&d);
}

// clang-format off
#define FOR_OPS(X)                                                                                           \
    X(rms_norm, "GB/s") X(layer_norm, "GB/s") X(softmax, "GB/s") X(rope, "GB/s") X(swiglu, "GB/s")           \
    X(gelu_tanh, "GB/s") X(gelu_erf, "GB/s") X(to_f16, "GB/s") X(store_rows, "GB/s")                         \
    X(rope_halves, "GB/s") X(multiply, "GB/s") X(sigmoid_gate, "GB/s") X(scale, "GB/s")                      \
    X(swiglu_clamped, "GB/s") X(soft_cap, "GB/s") X(convolve, "GB/s") X(add_weighted, "GB/s")                \
    X(delta_rule, "GMAC/s") X(decay, "GB/s") X(split_outliers, "GB/s") X(dot_rows, "GMAC/s")
// clang-format on

#define KERNEL_NAME(op, unit)                                                                                \
    static const char *name_of_##op(const wf_kernels *k, wf_type type) {                                     \
        (void)type;                                                                                          \
        return k->ops->op.name;                                                                              \
    }
FOR_OPS(KERNEL_NAME)
KERNEL_NAME(attend, )
KERNEL_NAME(fold, )

static const char *name_of_cache_products(const wf_kernels *k, wf_type type) {
    (void)type;
    return k->cache_products->score.name;
}

#define SLOT(op, unit) {#op, try_##op, name_of_##op, WF_F32, unit},
static const wf_checked_slot SLOTS[] = {
    {"attend", wf_try_attend, name_of_attend, WF_F16, "GMAC/s"},
    {"attend_q8_0", wf_try_attend, name_of_cache_products, WF_Q8_0, "GMAC/s"},
    {"fold", wf_try_fold, name_of_fold, WF_F32, "GB/s"},
    FOR_OPS(SLOT)};
_Static_assert((WF_COUNT(SLOTS) - 1) * 2 * sizeof(void *) == sizeof(wf_vector_ops), "every op needs a trial");

const wf_checked_slot *wf_op_slot(size_t index) { return index < WF_COUNT(SLOTS) ? &SLOTS[index] : NULL; }
