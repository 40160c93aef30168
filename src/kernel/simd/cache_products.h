// The integer products of the q8_0 cache: generic/attention.c's on vectors.
//
// Beyond those of integers.h, a level's primitives are a type `cache_sums`, which holds both runs of each
// lane, and:
//   start_key_runs(query), start_value_runs()
//   add_key_quad(runs, codes, quants, j), add_value_quad(runs, codes, weights, j): each lane's codes, times
//     quad `j` of the other side
//   end_key_runs(runs), end_value_runs(runs): the 32-bit sums
//   CODE_FLIP: 0 to take the cache's bytes as they are, or 0x80 for signed keys and values with an offset
#pragma once

#include "kernel/quant_cache.h"
#include "kernel/simd/integers.h"

enum { BAND_VECTORS = WF_BAND / LANES, BAND_QUERIES = BAND_VECTORS == 1 ? 8 : 4 };

// Over each query `q`, and each vector `v` of a band.
#define FOR_BAND(n_queries)                                                                                  \
    UNROLLED for (size_t q = 0; q < (n_queries); q++) UNROLLED for (size_t v = 0; v < BAND_VECTORS; v++)

static WF_INLINE void load_band(vi codes[BAND_VECTORS], const void *quads) {
    UNROLLED for (size_t v = 0; v < BAND_VECTORS; v++) codes[v] =
        (vi)(u32s_load((const uint8_t *)quads + 4 * LANES * v) ^ EACH_BYTE(CODE_FLIP));
}

static WF_INLINE void fetch_band(const void *next, size_t offset, size_t n_bytes) {
    if (!next) return;
    wf_prefetch_span(next, offset, n_bytes);
}

// The first queries of each band fetch the same band of the next chunk.
static WF_INLINE void score_tile(float *scores, const wf_chunk *c, size_t band, size_t query,
                                 size_t n_queries) {
    const size_t n_groups = wf_key_groups(c->key_size);
    const wf_key_block *block = (const wf_key_block *)c->keys + band * n_groups;
    const wf_query_group *groups = c->quant_queries + query * n_groups;
    const void *next = query == 0 ? c->next_keys : NULL;
    float *out = scores + query * WF_CHUNK + band * WF_BAND;
    FOR_BAND(n_queries) vf_store(out + q * WF_CHUNK + v * LANES, vf_set(0));
    for (size_t g = 0; g < n_groups; g++, block++) {
        fetch_band(next, (band * n_groups + g) * sizeof *block, sizeof *block);
        cache_sums runs[BAND_QUERIES][BAND_VECTORS];
        FOR_BAND(n_queries) runs[q][v] = start_key_runs(&groups[q * n_groups + g]);
        UNROLLED for (size_t j = 0; j < WF_RUN_QUADS; j++) {
            vi codes[BAND_VECTORS];
            load_band(codes, block->quads[j]);
            FOR_BAND(n_queries)
            runs[q][v] = add_key_quad(runs[q][v], codes[v], groups[q * n_groups + g].quants, j);
        }
        FOR_BAND(n_queries) {
            float *sum = out + q * WF_CHUNK + v * LANES;
            const vf dots =
                vf_mul(to_floats((u32s)end_key_runs(runs[q][v])), vf_load(block->scales + v * LANES));
            vf_store(sum, vf_fma(dots, vf_set(groups[q * n_groups + g].scale), vf_load(sum)));
        }
    }
}

static WF_INLINE uint32_t offset_of_values(const uint8_t *weights) {
    uint16_t sum = 0;
    for (size_t p = 0; CODE_FLIP && p < WF_CHUNK; p++) sum = (uint16_t)(sum + weights[p]);
    return (uint32_t)sum * CODE_FLIP;
}

static WF_INLINE void mix_tile(float *values, const wf_chunk *c, const wf_quant_weights *w, size_t band,
                               size_t query, size_t n_queries) {
    const wf_value_block *block = ((const wf_quant_values *)c->values)->blocks + band;
    const void *next = query == 0 ? c->next_values : NULL;
    const size_t stride = c->value_size;
    u32s dots[BAND_QUERIES][BAND_VECTORS];
    UNROLLED for (size_t parity = 0; parity < 2; parity++) {
        fetch_band(next, sizeof(wf_quant_values) + (2 * band + parity) * sizeof *block / 2,
                   sizeof *block / 2);
        cache_sums runs[BAND_QUERIES][BAND_VECTORS];
        FOR_BAND(n_queries) runs[q][v] = start_value_runs();
        UNROLLED for (size_t j = parity; j < WF_CHUNK_QUADS; j += 2) {
            vi codes[BAND_VECTORS];
            load_band(codes, block->quads[j]);
            FOR_BAND(n_queries)
            runs[q][v] = add_value_quad(runs[q][v], codes[v], (const uint8_t *)w->quads[query + q], j);
        }
        FOR_BAND(n_queries)
        dots[q][v] = (u32s)end_value_runs(runs[q][v]) + (parity ? dots[q][v] : u32s_set(0));
    }
    FOR_BAND(n_queries) {
        const vf sum = to_floats(dots[q][v] - offset_of_values((const uint8_t *)w->quads[query + q]));
        vf_store(values + (query + q) * stride + band * WF_BAND + v * LANES,
                 vf_mul(sum, vf_set(w->scales[query + q])));
    }
}

// Runs the statement on all queries, with the first of a tile in `query` and their constant count in `n`.
#define FOR_QUERY_TILES(n_queries, ...)                                                                      \
    do {                                                                                                     \
        size_t query = 0;                                                                                    \
        for (const size_t n = BAND_QUERIES; query + n <= (n_queries); query += n) __VA_ARGS__;               \
        for (const size_t n = 2; query + n <= (n_queries); query += n) __VA_ARGS__;                          \
        for (const size_t n = 1; query + n <= (n_queries); query += n) __VA_ARGS__;                          \
    } while (0)

static void AT_LEVEL(score_q8_0)(float *scores, const wf_chunk *chunk, size_t n_positions) {
    const wf_chunk c = *chunk;
    for (size_t band = 0; band * WF_BAND < n_positions; band++)
        FOR_QUERY_TILES(c.n_queries, score_tile(scores, &c, band, query, n));
}

static void AT_LEVEL(mix_q8_0)(float *values, const wf_chunk *chunk, const wf_quant_weights *weights) {
    const wf_chunk c = *chunk;
    fetch_band(c.next_values, 0, sizeof(wf_quant_values));
    for (size_t band = 0; band * WF_BAND < c.value_size; band++)
        FOR_QUERY_TILES(c.n_queries, mix_tile(values, &c, weights, band, query, n));
}

static void fill_cache_products(wf_kernels *k) {
    static const wf_cache_products products = {LEVEL_SLOT(score_q8_0), LEVEL_SLOT(mix_q8_0)};
    k->cache_products = &products;
}
