// Attention over one chunk, and the fold of two: generic/ops.c on vectors.
#pragma once

#include "kernel/simd/chains.h"
#include "kernel/simd/functions.h"

// Turns a whole row of scores into weights. Those past `n` may be anything, and become 0.
static WF_INLINE wf_softmax_totals weigh_scores(float *scores, size_t n) {
    enum { N_VECTORS = WF_CHUNK / LANES };
    partials maxima = partials_of(-INFINITY), sums = partials_of(0);
    vf x[N_VECTORS];
    UNROLLED for (size_t v = 0; v < N_VECTORS; v++) {
        x[v] = v * LANES < n ? vf_first(vf_load(scores + v * LANES), n - v * LANES, -INFINITY)
                             : vf_set(-INFINITY);
        maxima.v[v % PARTIAL_VECTORS] = vf_max(x[v], maxima.v[v % PARTIAL_VECTORS]);
    }
    const float max = partials_max(maxima);
    UNROLLED for (size_t v = 0; v < N_VECTORS; v++) {
        if (v * LANES >= n) continue;
        const vf weights = vf_first(vf_exp(vf_sub(x[v], vf_set(max))), n - v * LANES, 0);
        vf_store(scores + v * LANES, weights);
        sums.v[v % PARTIAL_VECTORS] = vf_add(sums.v[v % PARTIAL_VECTORS], weights);
    }
    return (wf_softmax_totals){max, partials_sum(sums)};
}

// Adds the values at positions `from` to `to` for some of the queries.
static void add_values(const wf_attention_state *out, const wf_chunk *c, const float *weights, size_t query,
                       size_t n_queries, size_t from, size_t to) {
    AT_LEVEL(run_chains)
    (&(chains){.out = out->values + query * c->value_size,
               .out_stride = c->value_size,
               .x = weights + query * WF_CHUNK + from,
               .x_stride = WF_CHUNK,
               .w = (const uint8_t *)c->values + from * c->value_size * wf_float_bytes(c->value_type),
               .w_stride = c->value_size,
               .type = c->value_type,
               .n_tokens = n_queries,
               .n_k = to - from,
               .n_outputs = c->value_size,
               .resume = from > 0});
}

static void AT_LEVEL(attend)(const wf_attention_state *out, const wf_chunk *c) {
    _Alignas(64) float weights[WF_CHUNK_QUERIES * WF_CHUNK];
    size_t fewest = WF_CHUNK, most = 0;
    for (size_t q = 0; q < c->n_queries; q++) {
        fewest = wf_min(fewest, c->n_visible[q]);
        most = wf_max(most, c->n_visible[q]);
    }
    AT_LEVEL(run_chains)
    (&(chains){.out = weights,
               .out_stride = WF_CHUNK,
               .x = c->queries,
               .x_stride = c->key_size,
               .w = c->keys,
               .w_stride = WF_CHUNK,
               .type = c->key_type,
               .n_tokens = c->n_queries,
               .n_k = c->key_size,
               .n_outputs = wf_round_up(most, LANES)});
    for (size_t q = 0; q < c->n_queries; q++) {
        float *row = weights + q * WF_CHUNK;
        wf_adjust_scores(row, c, q);
        const wf_softmax_totals totals =
            c->n_visible[q] == WF_CHUNK ? weigh_scores(row, WF_CHUNK) : weigh_scores(row, c->n_visible[q]);
        out->max[q] = totals.max;
        out->sum[q] = totals.sum;
    }
    // A slot that a query does not see may hold NaN, so a weight of zero would not hide it. All queries take
    // the positions that all see, and then each run of equal queries takes the rest of its own.
    add_values(out, c, weights, 0, c->n_queries, 0, fewest);
    for (size_t q = 0, end = 0; fewest < most && q < c->n_queries; q = end) {
        while (end < c->n_queries && c->n_visible[end] == c->n_visible[q]) end++;
        if (c->n_visible[q] > fewest) add_values(out, c, weights, q, end - q, fewest, c->n_visible[q]);
    }
}

static void AT_LEVEL(fold)(const wf_attention_state *state, const wf_attention_state *next, size_t n_queries,
                           size_t value_size) {
    float keeps[WF_CHUNK_QUERIES], takes[WF_CHUNK_QUERIES];
    FOR_VECTORS(n_queries, {
        const vf old_max = vf_load_up_to(state->max + i, left), next_max = vf_load_up_to(next->max + i, left);
        const vf max = vf_max(next_max, old_max);
        const vf keep = vf_exp(vf_sub(old_max, max)), take = vf_exp(vf_sub(next_max, max));
        const vf kept = vf_mul(vf_load_up_to(state->sum + i, left), keep);
        vf_store_up_to(state->max + i, max, left);
        vf_store_up_to(state->sum + i, vf_fma(vf_load_up_to(next->sum + i, left), take, kept), left);
        vf_store(keeps + i, keep);
        vf_store(takes + i, take);
    });
    float *values = state->values;
    const float *more = next->values;
    for (size_t q = 0; q < n_queries; q++) {
        const vf keep = vf_set(keeps[q]), take = vf_set(takes[q]);
        for (size_t i = q * value_size; i < (q + 1) * value_size; i += LANES)
            vf_store(values + i, vf_fma(vf_load(more + i), take, vf_mul(vf_load(values + i), keep)));
    }
}
