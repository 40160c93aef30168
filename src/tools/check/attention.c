// Trials of attention.
#include "kernel/float_panels.h"
#include "kernel/quant_cache.h"
#include "tools/check/case.h"

// In these, the slots from `n_seen` on hold NaN.

static void draw_float_keys(wf_case *c, wf_chunk *chunk, size_t n_seen) {
    const size_t width = wf_float_bytes(chunk->key_type);
    uint8_t *keys = wf_case_values(c, chunk->key_type, chunk->key_size * WF_CHUNK);
    for (size_t d = 0; d < chunk->key_size; d++)
        memset(keys + (d * WF_CHUNK + n_seen) * width, 0xFF, (WF_CHUNK - n_seen) * width);
    chunk->keys = keys;
}

// Some keys are a query, or its opposite, which takes the sums of 16 bits to their ends.
static void draw_quant_keys(wf_case *c, wf_chunk *chunk, size_t n_seen) {
    const size_t size = chunk->key_size, n_groups = wf_key_groups(size);
    wf_query_group *groups = wf_case_memory(c, chunk->n_queries * n_groups * sizeof *groups);
    for (size_t q = 0; q < chunk->n_queries; q++)
        wf_round_query(groups + q * n_groups, chunk->queries + q * size, size);
    void *keys = wf_case_memory(c, WF_CHUNK / WF_BAND * n_groups * sizeof(wf_key_block));
    float *rows = wf_case_floats(c, WF_CHUNK * size);
    for (size_t q = 0; q < wf_min(chunk->n_queries, WF_CHUNK / 8); q++)
        for (size_t d = 0; d < size; d++)
            rows[(8 * q + 1) * size + d] = chunk->queries[q * size + d] * (q % 2 ? -1.0f : 1.0f);
    for (size_t p = 0; p < n_seen; p++) wf_store_quant_key(keys, p, rows + p * size, size);
    chunk->quant_queries = groups;
    chunk->keys = keys;
}

static void draw_float_values(wf_case *c, wf_chunk *chunk, size_t n_seen) {
    const size_t row_bytes = chunk->value_size * wf_float_bytes(chunk->value_type);
    uint8_t *values = wf_case_values(c, chunk->value_type, chunk->value_size * WF_CHUNK);
    memset(values + n_seen * row_bytes, 0xFF, (WF_CHUNK - n_seen) * row_bytes);
    chunk->values = values;
}

static void draw_quant_values(wf_case *c, wf_chunk *chunk, size_t n_seen) {
    const size_t size = chunk->value_size;
    void *values = wf_case_memory(c, sizeof(wf_quant_values) + size / WF_BAND * sizeof(wf_value_block));
    const float *rows = wf_case_floats(c, WF_CHUNK * size);
    for (size_t p = 0; p < n_seen; p++) wf_store_quant_value(values, p, rows + p * size, size);
    chunk->values = values;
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

// The slot's own type is that of the keys, the values or both.
static void draw_types(wf_case *c, wf_chunk *chunk) {
    chunk->key_type = chunk->value_type = c->type;
    if (c->timing) return;
    const wf_type other = c->type == WF_Q8_0 && wf_case_below(c, 2) ? WF_F16 : WF_F32;
    const size_t choice = wf_case_below(c, 4);
    if (choice == 0) chunk->key_type = other;
    if (choice == 1) chunk->value_type = other;
}

void wf_try_attend(wf_case *c, const wf_kernels *k) {
    wf_chunk chunk = {.n_queries = wf_case_size(c, WF_CHUNK_QUERIES, WF_CHUNK_QUERIES),
                      .products = k->cache_products};
    if (!c->timing && !c->simple && c->index % 2)
        chunk.n_queries = 1 + chunk.n_queries % 8; // as in generation
    chunk.key_size = c->timing ? 64 : 1 + wf_case_below(c, 70);
    chunk.value_size = c->timing ? 64 : WF_PARTIALS * (1 + wf_case_below(c, 7));
    draw_types(c, &chunk);
    const size_t n = chunk.n_queries, group = 1 + wf_case_below(c, 7);
    const size_t first = c->timing || c->index % 4 == 0 ? WF_CHUNK : 1 + wf_case_below(c, WF_CHUNK);
    uint8_t *n_visible = wf_case_memory(c, n);
    for (size_t q = 0; q < n; q++) n_visible[q] = (uint8_t)wf_min(first + q / group, WF_CHUNK);
    chunk.n_visible = n_visible;
    chunk.queries = wf_case_scaled(c, n * chunk.key_size, 0.0625f);
    // In some cases the last query does see a NaN, which the others must not.
    const size_t n_seen = n_visible[n - 1] - (c->index % 8 == 7);
    (chunk.key_type == WF_Q8_0 ? draw_quant_keys : draw_float_keys)(c, &chunk, n_seen);
    (chunk.value_type == WF_Q8_0 ? draw_quant_values : draw_float_values)(c, &chunk, n_seen);
    if (!c->timing) draw_window_and_slopes(c, &chunk);
    if (c->index % 3 == 0) {
        chunk.next_keys = chunk.keys;
        chunk.next_values = chunk.values;
    }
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

void wf_try_fold(wf_case *c, const wf_kernels *k) {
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
