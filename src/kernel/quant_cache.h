// The q8_0 cache: how its bytes lie, and how keys, values, queries and weights are rounded. It is the same at
// every level. A quad is four bytes that one lane multiplies, and a band has the quads of 16 lanes.
//
//   keys:   [band of positions][group of 32 values] of wf_key_block
//   values: a scale for each position, and then [band of columns] of wf_value_block
//
// A run is the 16 products that the low, or the high, halves of eight quads make. The rounding keeps the sum
// of every run within 16 bits, which without a dot instruction halves the multiplies.
#pragma once

#include "base/size.h"
#include "kernel/arithmetic.h"

enum {
    WF_BAND = 16,
    WF_RUN_QUADS = WF_GROUP / 4,
    WF_CHUNK_QUADS = WF_CHUNK / 4,
    WF_KEY_OFFSET = 128,
    // The Euclidean lengths of runs. Their product bounds a run's sum.
    WF_KEY_LENGTH = 224,
    WF_QUERY_LENGTH = 146,
    WF_QUERY_PAIR = 128, // the sizes of two neighbours together; times an offset key, they fit 16 bits
    WF_WEIGHT_RUN = 248, // the sum of a run of weights, which rounding raises to 256 at most
};

typedef struct {
    uint8_t quads[WF_RUN_QUADS][WF_BAND][4]; // plus WF_KEY_OFFSET
    float scales[WF_BAND];
} wf_key_block;

// Quad j has the positions j, j + 16, j + 32 and j + 48. The even quads make two runs, and the odd ones two.
typedef struct {
    int8_t quads[WF_CHUNK_QUADS][WF_BAND][4];
} wf_value_block;

typedef struct {
    float scales[WF_CHUNK];
    wf_value_block blocks[];
} wf_quant_values;

// 32 values of a query.
struct wf_query_group {
    int8_t quants[WF_GROUP];
    float scale;
    int16_t run_starts[2]; // what cancels the keys' offset in each run, modulo 2^16
    int32_t start;         // and in both
};

// One query's weights for a chunk, each times the scale of its position's values.
struct wf_quant_weights {
    _Alignas(64) uint8_t quads[WF_CHUNK_QUERIES][WF_CHUNK_QUADS][4];
    float scales[WF_CHUNK_QUERIES];
};

typedef float wf_four_floats __attribute__((vector_size(16)));

static inline size_t wf_key_groups(size_t key_size) { return wf_div_up(key_size, WF_GROUP); }

// From the weights' sums in 4 partials, of the first half of the positions and of the second.
static WF_INLINE wf_group_scale wf_scale_weights(wf_four_floats first, wf_four_floats second) {
    const float runs[4] = {first[0] + first[2], first[1] + first[3], second[0] + second[2],
                           second[1] + second[3]};
    return wf_scale_to(wf_amax_bits(runs, 4), WF_WEIGHT_RUN);
}

// Each writes only the bytes of its slot.
void wf_store_quant_key(void *keys, size_t slot, const float *key, size_t key_size);
void wf_store_quant_value(void *values, size_t slot, const float *value, size_t value_size);

// Fills wf_key_groups(key_size) groups.
void wf_round_query(wf_query_group *groups, const float *query, size_t key_size);
