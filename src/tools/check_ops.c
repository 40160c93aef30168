// Trials of the row ops and of attention.
#include "base/size.h"
#include "kernel/float_panels.h"
#include "tools/check_case.h"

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

// Fills the slots that no query sees with NaN.
static void spoil_unseen(const wf_chunk *chunk, uint8_t *keys, uint8_t *values, size_t n_seen) {
    const size_t key_bytes = wf_float_bytes(chunk->key_type);
    const size_t row_bytes = chunk->value_size * wf_float_bytes(chunk->value_type);
    for (size_t d = 0; d < chunk->key_size; d++)
        memset(keys + (d * WF_CHUNK + n_seen) * key_bytes, 0xFF, (WF_CHUNK - n_seen) * key_bytes);
    memset(values + n_seen * row_bytes, 0xFF, (WF_CHUNK - n_seen) * row_bytes);
}

static float *draw_scaled(wf_case *c, size_t n, float factor) {
    float *x = wf_case_floats(c, n);
    for (size_t i = 0; i < n; i++) x[i] *= factor;
    return x;
}

static void draw_window_and_slopes(wf_case *c, wf_chunk *chunk) {
    const size_t n = chunk->n_queries;
    if (wf_case_below(c, 3) == 0) {
        uint8_t *n_expired = wf_case_memory(c, n);
        for (size_t q = 0; q < n; q++) n_expired[q] = (uint8_t)wf_case_below(c, chunk->n_visible[q]);
        chunk->n_expired = n_expired;
    }
    if (wf_case_below(c, 3) == 0) {
        chunk->slopes = wf_case_floats(c, n);
        chunk->offsets = wf_case_floats(c, n);
    }
}

static void try_attend(wf_case *c, const wf_kernels *k) {
    wf_chunk chunk = {.n_queries = wf_case_size(c, WF_CHUNK_QUERIES, WF_CHUNK_QUERIES)};
    chunk.key_size = c->timing ? 64 : 1 + wf_case_below(c, 70);
    chunk.value_size = c->timing ? 64 : WF_PARTIALS * (1 + wf_case_below(c, 7));
    chunk.key_type = c->timing || wf_case_below(c, 2) ? WF_F16 : WF_F32;
    chunk.value_type = c->timing || wf_case_below(c, 2) ? WF_F16 : WF_F32;
    const size_t n = chunk.n_queries, group = 1 + wf_case_below(c, 7);
    const size_t first = c->timing || c->index % 4 == 0 ? WF_CHUNK : 1 + wf_case_below(c, WF_CHUNK);
    uint8_t *n_visible = wf_case_memory(c, n);
    for (size_t q = 0; q < n; q++) n_visible[q] = (uint8_t)wf_min(first + q / group, WF_CHUNK);
    const float *queries = draw_scaled(c, n * chunk.key_size, 0.0625f);
    uint8_t *keys = wf_case_values(c, chunk.key_type, chunk.key_size * WF_CHUNK);
    uint8_t *values = wf_case_values(c, chunk.value_type, chunk.value_size * WF_CHUNK);
    // In some cases the last query does see a NaN, which the others must not.
    spoil_unseen(&chunk, keys, values, n_visible[n - 1] - (c->index % 8 == 7));
    chunk.n_visible = n_visible;
    if (!c->timing) draw_window_and_slopes(c, &chunk);
    chunk.queries = queries;
    chunk.keys = keys;
    chunk.values = values;
    wf_attention_state out;
    out.max = wf_case_output(c, n);
    out.sum = wf_case_output(c, n);
    out.values = wf_case_output(c, n * chunk.value_size);
    wf_case_describe(c, "%zu queries from %zu positions, %s keys of %zu, %s values of %zu", n, first,
                     wf_type_name(chunk.key_type), chunk.key_size, wf_type_name(chunk.value_type),
                     chunk.value_size);
    while (wf_case_repeat(c, (double)(n * WF_CHUNK * (chunk.key_size + chunk.value_size))))
        k->ops->attend.run(&out, &chunk);
}

static wf_attention_state draw_state(wf_case *c, size_t n, size_t value_size) {
    wf_attention_state s;
    s.max = wf_case_floats(c, n);
    s.sum = wf_case_floats(c, n);
    s.values = wf_case_floats(c, n * value_size);
    return s;
}

static void try_fold(wf_case *c, const wf_kernels *k) {
    const size_t n = wf_case_size(c, WF_CHUNK_QUERIES, WF_CHUNK_QUERIES);
    const size_t value_size = c->timing ? 64 : WF_PARTIALS * (1 + wf_case_below(c, 5));
    const wf_attention_state state = draw_state(c, n, value_size), next = draw_state(c, n, value_size);
    wf_case_expect(c, state.max, n, sizeof(float));
    wf_case_expect(c, state.sum, n, sizeof(float));
    wf_case_expect(c, state.values, n * value_size, sizeof(float));
    wf_case_describe(c, "%zu queries, values of %zu", n, value_size);
    while (wf_case_repeat(c, (double)(3 * n * value_size * sizeof(float))))
        k->ops->fold.run(&state, &next, n, value_size);
}

// In some cases the state and the values are so small that they are rounded to multiples of 2^-100.
static void try_delta_rule(wf_case *c, const wf_kernels *k) {
    wf_delta_steps d = {.n_tokens = wf_case_size(c, 6, WF_CHUNK)};
    d.key_size = c->timing ? 128 : 1 + wf_case_below(c, 40);
    d.value_stride = WF_PANEL_ROWS * (1 + wf_case_below(c, 2));
    const float size = !c->timing && c->index % 4 == 3 ? 0x1p-98f : 1;
    const size_t n_state = d.key_size * WF_PANEL_ROWS, n_values = d.n_tokens * d.value_stride;
    d.state = wf_case_expect(c, draw_scaled(c, n_state, size), n_state, sizeof(float));
    d.values = wf_case_expect(c, draw_scaled(c, n_values, size), n_values, sizeof(float));
    d.queries = draw_scaled(c, d.n_tokens * d.key_size, 0.0625f);
    d.keys = draw_scaled(c, d.n_tokens * d.key_size, 0.0625f);
    d.decays = draw_scaled(c, d.n_tokens, 0.25f);
    d.rates = draw_scaled(c, d.n_tokens, 0.25f);
    wf_case_describe(c, "%zu tokens, keys of %zu", d.n_tokens, d.key_size);
    while (wf_case_repeat(c, (double)(4 * d.n_tokens * n_state))) k->ops->delta_rule.run(&d);
}

// clang-format off
#define FOR_OPS(X)                                                                                           \
    X(rms_norm, "GB/s") X(layer_norm, "GB/s") X(softmax, "GB/s") X(rope, "GB/s") X(swiglu, "GB/s")           \
    X(gelu_tanh, "GB/s") X(gelu_erf, "GB/s") X(to_f16, "GB/s") X(store_rows, "GB/s") X(attend, "GMAC/s")     \
    X(fold, "GB/s") X(rope_halves, "GB/s") X(multiply, "GB/s") X(sigmoid_gate, "GB/s") X(scale, "GB/s")      \
    X(swiglu_clamped, "GB/s") X(soft_cap, "GB/s") X(convolve, "GB/s") X(add_weighted, "GB/s")                \
    X(delta_rule, "GMAC/s") X(decay, "GB/s")
// clang-format on

#define KERNEL_NAME(op, unit)                                                                                \
    static const char *name_of_##op(const wf_kernels *k, wf_type type) {                                     \
        (void)type;                                                                                          \
        return k->ops->op.name;                                                                              \
    }
FOR_OPS(KERNEL_NAME)

#define SLOT(op, unit) {#op, try_##op, name_of_##op, WF_F32, unit},
static const wf_checked_slot SLOTS[] = {FOR_OPS(SLOT)};
_Static_assert(WF_COUNT(SLOTS) * 2 * sizeof(void *) == sizeof(wf_vector_ops), "every op needs a trial");

const wf_checked_slot *wf_op_slot(size_t index) { return index < WF_COUNT(SLOTS) ? &SLOTS[index] : NULL; }
