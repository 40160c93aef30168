// Attention over one chunk, and the fold of two: generic/attention.c on vectors.
#pragma once

#include "kernel/quant_cache.h"
#include "kernel/simd/cache_floats.h"
#include "kernel/simd/functions.h"
#include "kernel/simd/integers.h"

enum { CHUNK_VECTORS = WF_CHUNK / LANES };

// The lanes of vector `v` of a row that lie before `n`, and `filler` in the rest.
static WF_INLINE vf seen_lanes(vf x, size_t v, size_t n, float filler) {
    return v * LANES < n ? vf_first(x, n - v * LANES, filler) : vf_set(filler);
}

// Scores past `n` may be anything.
static WF_INLINE float max_score(const float *scores, size_t n) {
    partials maxima = partials_of(-INFINITY);
    UNROLLED for (size_t v = 0; v < CHUNK_VECTORS; v++) maxima.v[v % PARTIAL_VECTORS] =
        vf_max(seen_lanes(vf_load(scores + v * LANES), v, n, -INFINITY), maxima.v[v % PARTIAL_VECTORS]);
    return partials_max(maxima);
}

// Turns a row of scores into weights, and returns their sum.
static WF_INLINE float weigh_scores(float *scores, size_t n, float max) {
    partials sums = partials_of(0);
    UNROLLED for (size_t first = 0; first < CHUNK_VECTORS; first += EXP_VECTORS) {
        if (first * LANES >= n) continue;
        vf x[EXP_VECTORS];
        UNROLLED for (size_t i = 0; i < EXP_VECTORS; i++) x[i] =
            vf_sub(vf_load(scores + (first + i) * LANES), vf_set(max));
        vf_exp_together(x, EXP_VECTORS);
        UNROLLED for (size_t v = first; v < first + EXP_VECTORS; v++) {
            const vf weights = seen_lanes(x[v - first], v, n, 0);
            vf_store(scores + v * LANES, weights);
            sums.v[v % PARTIAL_VECTORS] = vf_add(sums.v[v % PARTIAL_VECTORS], weights);
        }
    }
    return partials_sum(sums);
}

// Multiplies a row of weights by the values' scales, with zeros from `n` on, and finds how to round them.
static WF_INLINE wf_group_scale scale_weights(float *weights, size_t n, const float *scales) {
    wf_four_floats quarters[2][4];
    UNROLLED for (size_t half = 0; half < 2; half++) {
        partials sums;
        UNROLLED for (size_t i = 0; i < CHUNK_VECTORS / 2; i++) {
            const size_t v = half * CHUNK_VECTORS / 2 + i;
            const vf x =
                seen_lanes(vf_mul(vf_load(weights + v * LANES), vf_load(scales + v * LANES)), v, n, 0);
            vf_store(weights + v * LANES, x);
            sums.v[i % PARTIAL_VECTORS] = i < PARTIAL_VECTORS ? x : vf_add(sums.v[i % PARTIAL_VECTORS], x);
        }
        memcpy(quarters[half], &sums, sizeof sums);
    }
    const wf_four_floats first = (quarters[0][0] + quarters[0][2]) + (quarters[0][1] + quarters[0][3]);
    const wf_four_floats second = (quarters[1][0] + quarters[1][2]) + (quarters[1][1] + quarters[1][3]);
    return wf_scale_weights(first, second);
}

static WF_INLINE void round_weights(void *quads, const float *weights, float multiplier) {
    UNROLLED for (size_t v = 0; v < PARTIAL_VECTORS; v++) {
        u32s bytes[4];
        // Adding 2^23 leaves an integer in the low byte, and zeros up to the top one.
        UNROLLED for (size_t i = 0; i < 4; i++) bytes[i] = (u32s)vf_fma(
            vf_load(weights + i * WF_CHUNK_QUADS + v * LANES), vf_set(multiplier), vf_set(0x1p23f));
        const u32s packed = (bytes[0] & 0xFF) | bytes[1] << 8 | bytes[2] << 16 | bytes[3] << 24;
        memcpy((u32s *)quads + v, &packed, sizeof packed);
    }
    if (multiplier == 0) memset(quads, 0, WF_CHUNK);
}

// Evaluates `expression` for each query `q`, which sees `n` positions, with a copy for a whole chunk.
#define FOR_VISIBLE(c, expression)                                                                           \
    for (size_t q = 0; q < (c)->n_queries; q++) {                                                            \
        if ((c)->n_visible[q] == WF_CHUNK) {                                                                 \
            const size_t n = WF_CHUNK;                                                                       \
            expression;                                                                                      \
        } else {                                                                                             \
            const size_t n = (c)->n_visible[q];                                                              \
            expression;                                                                                      \
        }                                                                                                    \
    }

static void mix_quants(const wf_attention_state *out, const wf_chunk *c, float *weights) {
    const float *value_scales = ((const wf_quant_values *)c->values)->scales;
    wf_group_scale scales[WF_CHUNK_QUERIES];
    FOR_VISIBLE(c, scales[q] = scale_weights(weights + q * WF_CHUNK, n, value_scales))
    wf_quant_weights rounded;
    for (size_t q = 0; q < c->n_queries; q++) {
        round_weights(rounded.quads[q], weights + q * WF_CHUNK, scales[q].multiplier);
        rounded.scales[q] = scales[q].scale;
    }
    c->products->mix.run(out->values, c, &rounded);
}

// Adds the values at positions `from` to `to` for some of the queries.
static void add_values(const wf_attention_state *out, const wf_chunk *c, const float *weights, size_t query,
                       size_t n_queries, size_t from, size_t to) {
    multiply_cached(
        &(chains){.out = out->values + query * c->value_size,
                  .out_stride = c->value_size,
                  .x = weights + query * WF_CHUNK + from,
                  .x_stride = WF_CHUNK,
                  .w = (const uint8_t *)c->values + from * c->value_size * wf_float_bytes(c->value_type),
                  .w_stride = c->value_size,
                  .type = c->value_type,
                  .n_tokens = n_queries,
                  .n_k = to - from,
                  .n_outputs = c->value_size,
                  .resume = from > 0},
        from > 0 ? NULL : c->next_values);
}

static void score_floats(float *scores, const wf_chunk *c, size_t n_positions) {
    multiply_cached(&(chains){.out = scores,
                              .out_stride = WF_CHUNK,
                              .x = c->queries,
                              .x_stride = c->key_size,
                              .w = c->keys,
                              .w_stride = WF_CHUNK,
                              .type = c->key_type,
                              .n_tokens = c->n_queries,
                              .n_k = c->key_size,
                              .n_outputs = wf_round_up(n_positions, LANES)},
                    c->next_keys);
}

static void AT_LEVEL(attend)(const wf_attention_state *out, const wf_chunk *c) {
    _Alignas(64) float weights[WF_CHUNK_QUERIES * WF_CHUNK];
    size_t fewest = WF_CHUNK, most = 0;
    for (size_t q = 0; q < c->n_queries; q++) {
        fewest = wf_min(fewest, c->n_visible[q]);
        most = wf_max(most, c->n_visible[q]);
    }
    // Lanes that are selected out still pass through the arithmetic, where a denormal would be slow.
    if (most < WF_CHUNK) memset(weights, 0, c->n_queries * WF_CHUNK * sizeof *weights);
    (c->key_type == WF_Q8_0 ? c->products->score.run : score_floats)(weights, c, most);
    // Each step ends in a long chain, so it runs over all queries before the next needs its result.
    for (size_t q = 0; (c->slopes || c->n_expired) && q < c->n_queries; q++)
        wf_adjust_scores(weights + q * WF_CHUNK, c, q);
    FOR_VISIBLE(c, out->max[q] = max_score(weights + q * WF_CHUNK, n))
    FOR_VISIBLE(c, out->sum[q] = weigh_scores(weights + q * WF_CHUNK, n, out->max[q]))
    if (c->value_type == WF_Q8_0) {
        mix_quants(out, c, weights);
        return;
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
    for (size_t i = 0; i < n_queries; i += LANES) {
        const size_t left = n_queries - i;
        const vf old_max = vf_load(state->max + i), old_sum = vf_load(state->sum + i);
        const vf next_max = vf_load(next->max + i), max = vf_max(next_max, old_max);
        const vf keep = vf_exp(vf_sub(old_max, max)), take = vf_exp(vf_sub(next_max, max));
        const vf sum = vf_fma(vf_load(next->sum + i), take, vf_mul(old_sum, keep));
        vf_store(state->max + i, vf_first_of(max, left, old_max));
        vf_store(state->sum + i, vf_first_of(sum, left, old_sum));
        vf_store(keeps + i, keep);
        vf_store(takes + i, take);
    }
    float *values = state->values;
    const float *more = next->values;
    for (size_t q = 0; q < n_queries; q++) {
        const vf keep = vf_set(keeps[q]), take = vf_set(takes[q]);
        for (size_t i = q * value_size; i < (q + 1) * value_size; i += WF_PARTIALS) {
            UNROLLED for (size_t v = 0; v < PARTIAL_VECTORS; v++) {
                const size_t at = i + v * LANES;
                vf_store(values + at, vf_fma(vf_load(more + at), take, vf_mul(vf_load(values + at), keep)));
            }
        }
    }
}
