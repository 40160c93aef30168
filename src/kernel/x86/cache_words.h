// The primitives of simd/cache_products.h without VNNI: each run is summed in its own 16 bits.
#pragma once

#include "kernel/quant_cache.h"
#include "kernel/simd/integers.h"

#define CODE_FLIP 0

typedef u16s cache_sums;

static WF_INLINE cache_sums start_key_runs(const wf_query_group *g) {
    return (u16s)u32s_broadcast(g->run_starts);
}
static WF_INLINE cache_sums start_value_runs(void) { return (u16s){0}; }

static WF_INLINE cache_sums add_pairs(cache_sums runs, vi unsigned_bytes, vi signed_bytes) {
    vi sum = (vi)(runs + (u16s)vi_dot_bytes(unsigned_bytes, signed_bytes));
    PIN(sum);
    return (u16s)sum;
}

static WF_INLINE cache_sums add_key_quad(cache_sums runs, vi codes, const int8_t *quants, size_t j) {
    return add_pairs(runs, codes, (vi)u32s_broadcast(quants + 4 * j));
}

static WF_INLINE cache_sums add_value_quad(cache_sums runs, vi codes, const uint8_t *weights, size_t j) {
    return add_pairs(runs, (vi)u32s_broadcast(weights + 4 * j), codes);
}

static WF_INLINE vi end_key_runs(cache_sums runs) { return vi_dot_words((vi)runs, vi_set(0x00010001)); }
static WF_INLINE vi end_value_runs(cache_sums runs) { return end_key_runs(runs); }
