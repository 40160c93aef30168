// The primitives of simd/cache_products.h with VNNI.
#pragma once

#include "kernel/quant_cache.h"
#include "kernel/simd/integers.h"
#include "kernel/x86/vnni.h"

#define CODE_FLIP 0

typedef vi cache_sums;

static WF_INLINE cache_sums start_key_runs(const wf_query_group *g) { return vi_set(g->start); }
static WF_INLINE cache_sums start_value_runs(void) { return vi_set(0); }

static WF_INLINE cache_sums add_key_quad(cache_sums runs, vi codes, const int8_t *quants, size_t j) {
    return vi_add_dot(runs, codes, (vi)u32s_broadcast(quants + 4 * j));
}

static WF_INLINE cache_sums add_value_quad(cache_sums runs, vi codes, const uint8_t *weights, size_t j) {
    return vi_add_dot(runs, (vi)u32s_broadcast(weights + 4 * j), codes);
}

static WF_INLINE vi end_key_runs(cache_sums runs) { return runs; }
static WF_INLINE vi end_value_runs(cache_sums runs) { return runs; }
