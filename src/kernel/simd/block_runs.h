// A run is a few quads whose products are summed first, and then join the block's sum with their sub-scale.
// Codes are unsigned, and the offset that made them so comes out through the sums of the activations, as a
// type's minimums do, or through the runs' starts.
#pragma once

#include "kernel/simd/block_input.h"
#include "kernel/simd/integers.h"

enum { GROUP_QUADS = WF_GROUP / 4 };

#define CENTRES_RUNS (!SIGNED_CODES)

#ifdef MAX_DOT_CODE
typedef u32s run_sum;

static WF_INLINE size_t longest_run(int max_code) { return max_code ? GROUP_QUADS : 0; }
static WF_INLINE run_sum add_to_run(run_sum run, u32s codes, const uint8_t *quants, size_t j) {
    return (u32s)vi_add_quad((vi)run, (vi)codes, quants, j);
}
static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    return (u32s)((i32s)(which ? pair : pair << 16) >> 16);
}
enum { MULTIPLIER_HALVES = 1 }; // of a lane, that hold it
static WF_INLINE u32s scale_run(run_sum run, u32s multiplier) { return run * multiplier; }
static WF_INLINE u32s widen_run(run_sum run) { return run; }
static WF_INLINE run_sum lower_run(run_sum run, int n_bits) { return (run_sum)((i32s)run >> n_bits); }
#else
// Without a dot instruction, a run is as many quads as cannot overflow sums of 16 bits.
#define MAX_DOT_CODE 127
#if !SIGNED_CODES
#define PAIRS_PRODUCTS
#endif
typedef u16s run_sum;

static WF_INLINE size_t longest_run(int max_code) {
    const int fits = INT16_MAX / (2 * 127 * max_code);
    return fits >= 8 ? 8 : fits >= 4 ? 4 : fits >= 2 ? 2 : 1;
}

static WF_INLINE run_sum add_to_run(run_sum run, u32s codes, const uint8_t *quants, size_t j) {
    return run + (u16s)vi_dot_bytes((vi)codes, (vi)u32s_broadcast(quants + 4 * j));
}

static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    return shuffle_bytes(pair, first_byte_of_lanes() + (which ? 0x03020302 : 0x01000100));
}

enum { MULTIPLIER_HALVES = 2 };
static WF_INLINE u32s scale_run(run_sum run, u32s multiplier) { return dot_words((u32s)run, multiplier); }
static WF_INLINE u32s widen_run(run_sum run) { return dot_words((u32s)run, u32s_set(0x00010001)); }
static WF_INLINE run_sum lower_run(run_sum run, int n_bits) { return (run_sum)((i16s)run >> n_bits); }
#endif

// From byte `index` of each lane, which is under 128.
static WF_INLINE u32s small_multiplier_of(u32s quad, size_t index) {
    const u32s places = first_byte_of_lanes() + EACH_BYTE((uint32_t)index);
    return shuffle_bytes(quad, places | (MULTIPLIER_HALVES == 2 ? 0x80008000 : 0x80808000));
}
