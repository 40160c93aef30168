// Least-squares fits of a step and a minimum to runs of weights: value = step * quant - min.
//
// Runs lie side by side as lanes, and each sum stays in its lane. So the loops vectorise without reordering
// any addition, and every machine gets the same bits.
#pragma once

#include "format/weights/blocks.h"

// For bodies that constant arguments specialise.
#define WF_FIT_INLINE static inline __attribute__((always_inline))

enum {
    WF_FIT_LANES = WF_MAX_BLOCK_VALUES / WF_SUB_VALUES,
    WF_FIT_CHUNK = 8,       // lanes that lie together in memory
    WF_FIT_HALVES = 2 * 256 // every half from -128 up
};

typedef struct {
    size_t run_values, n_lanes; // their product is WF_MAX_BLOCK_VALUES
    float lowest, highest;      // quants
    bool has_mins, positive_mins;
    bool has_table;
    float nearest[WF_FIT_HALVES]; // with a table, the quant for each half

    float values[WF_MAX_BLOCK_VALUES], weights[WF_MAX_BLOCK_VALUES]; // [chunk][place in the run][lane]
    float least[WF_FIT_LANES], most[WF_FIT_LANES], total_weight[WF_FIT_LANES], per_weight[WF_FIT_LANES];
} wf_runs;

// For each lane, the best step and minimum for one choice of quants. Moving them by ds and dm adds
//
//   squares * ds^2 - 2 * sum * ds * dm + total_weight * dm^2
//
// to the error, or less if the quants are then chosen anew.
typedef struct {
    float step[WF_FIT_LANES], min[WF_FIT_LANES], error[WF_FIT_LANES];
    float sum[WF_FIT_LANES], squares[WF_FIT_LANES]; // of the quants, weighted
} wf_fit;

// wf_encode for the integer types of fewer than 8 bits, and for MXFP4. `importance` may be NULL.
void wf_search_encode(uint8_t *out, const float *in, const float *importance, wf_type type, size_t n_values);
void wf_mxfp4_encode(uint8_t *out, const float *in, const float *importance, size_t n_values);

// `table` holds 16 ascending quants.
void wf_runs_use_table(wf_runs *r, const int8_t *table);
// Takes at most WF_MAX_BLOCK_VALUES; the rest are zero. `importance` may be NULL.
void wf_runs_load(wf_runs *r, const float *values, const float *importance, size_t n_values);
// Rounds the values under each lane's step and minimum, and fits both to the quants that result.
void wf_runs_fit(wf_fit *out, const wf_runs *r, const float *steps, const float *mins);
// The nearest quants for one lane.
void wf_runs_round(int8_t *quants, const wf_runs *r, size_t lane, float step, float min);

static inline float wf_clamp(float x, float lowest, float highest) {
    x = x > lowest ? x : lowest;
    return x < highest ? x : highest;
}

// The nearest integer in a small range.
static inline float wf_round_within(float x, float lowest, float highest) {
    return wf_clamp(x, lowest, highest) + 0x1.8p23F - 0x1.8p23F;
}

// 0 for what is too small to divide by.
static inline float wf_inverse(float x) { return x * x > 0x1p-120F ? 1 / x : 0; }
