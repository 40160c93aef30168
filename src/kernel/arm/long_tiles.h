// Gemm's tiles for the types in blocks of 256, with sdot or smmla: 8 rows by 4 tokens, whose sums stay in
// registers for a whole block. Tokens beyond the last whole tile are left to simd/block_tiles.h.
//
// The level defines OCTET_TILES as whether it reads octets, and the two functions that are only declared
// here.
#pragma once

#include "kernel/arm/sdot.h"

// This builds on the primitives.
#include "kernel/simd/block_tiles.h"

enum { WIDE_TOKENS = 4 };

#define FOR_WIDE(t, v) UNROLLED for (size_t t = 0; (t) < WIDE_TOKENS; (t)++) FOR_STRIP(v)

// Makes the compiler finish a value here. Unlike PIN, it never costs gcc a copy.
#define MATERIALIZE(value) __asm__ volatile("" : : "w"(value))
// Clang loads everything again after each of those, and needs only a few.
#ifdef __clang__
#define MATERIALIZE_FOR_GCC(value) (void)(value)
#else
#define MATERIALIZE_FOR_GCC MATERIALIZE
#endif

// As start_sum's in products.h, this load spares a vector slot.
static WF_INLINE vi loaded_zero(void) {
    static const vi ZERO = {0};
    return *(const volatile vi *)&ZERO;
}

// A decoded strip, in the form that the tiles load.
typedef struct {
    vi quants[STRIP_QUADS / 2][STRIP_VECTORS][2];       // signed; two quads, or the two halves of an octet
    vi multipliers[16][STRIP_VECTORS][1 + OCTET_TILES]; // in the lanes of the sums that they scale
    int16x8_t mins[16];                                 // in the order of the input's sums
    vf scales[STRIP_VECTORS], min_weights[STRIP_VECTORS];
} wide_strip;

typedef vi wide_sums[WIDE_TOKENS][STRIP_VECTORS];

// Adds the block's 8 columns from 8 * `octet` on. With `first`, the sums start from zero.
static WF_INLINE void add_octet(wide_sums runs, const wide_strip *w, const long_input *x, size_t octet,
                                bool first);
// Leaves each vector of sums with four rows of one token.
static WF_INLINE void sort_sums(wide_sums dots);

// i8mm's tiles, and their input, for the entries in dotprod_blocks.c.
tiles_fn wf_long_tiles_i8mm;
extern const wf_input_format wf_input_long_pairs, wf_input_grid_pairs;

static WF_INLINE void widen_strip(wide_strip *out, const decoded_strip *d, method m) {
    const size_t n_subs = STRIP_QUADS >> m.sub_shift;
    FOR_STRIP(v) {
        ROLLED for (size_t o = 0; o < STRIP_QUADS / 2; o++) {
            vi pair[2];
            UNROLLED for (size_t j = 0; j < 2; j++) pair[j] =
                (vi)add_to_bytes(d->codes[2 * o + j][v], -m.offset);
            if (OCTET_TILES) quads_to_octets(pair);
            UNROLLED for (size_t j = 0; j < 2; j++) out->quants[o][v][j] = pair[j];
        }
        ROLLED for (size_t i = 0; i < n_subs; i++) {
            const vi rows = (vi)d->multipliers[i][v];
            out->multipliers[i][v][OCTET_TILES] = vcombine_s32(vget_high_s32(rows), vget_high_s32(rows));
            out->multipliers[i][v][0] =
                OCTET_TILES ? vcombine_s32(vget_low_s32(rows), vget_low_s32(rows)) : rows;
        }
        out->scales[v] = d->scales[0][v];
        if (m.has_mins) out->min_weights[v] = d->min_weights[0][v];
    }
    for (size_t i = 0; m.has_mins && i < n_subs; i += 2) {
        const int16x8_t low = (int16x8_t)d->sum_weights[i / 2][0], high = (int16x8_t)d->sum_weights[i / 2][1];
        out->mins[i] = vuzp1q_s16(low, high);
        out->mins[i + 1] = vuzp2q_s16(low, high);
    }
}

static WF_INLINE void add_wide_floats(float *out, wide_sums sums, const long_input *x, const vf *weights) {
    FOR_WIDE(t, v) {
        float *at = out + t * WF_PANEL_ROWS + v * LANES;
        vf_store(at, vf_fma(vmulq_n_f32(vcvtq_f32_s32(sums[t][v]), x[t].scale), weights[v], vf_load(at)));
    }
}

static WF_INLINE void sum_mins(wide_sums sums, const wide_strip *w, const long_input *x, size_t n_subs) {
    int16x8_t eight[WIDE_TOKENS];
    UNROLLED for (size_t i = 0; i < n_subs; i++) {
        UNROLLED for (size_t t = 0; t < WIDE_TOKENS; t++) {
            if (i % 8 == 0) {
                eight[t] = vld1q_s16(n_subs == 16 ? x[t].sums_of_16 + i : x[t].sums_of_32);
                HIDE(eight[t]); // or each lane is loaded on its own
            }
            const int16_t sum = eight[t][i % 8];
            const int16x4_t low = vget_low_s16(w->mins[i]);
            sums[t][0] = i ? vmlal_n_s16(sums[t][0], low, sum) : vmull_n_s16(low, sum);
            sums[t][1] =
                i ? vmlal_high_n_s16(sums[t][1], w->mins[i], sum) : vmull_high_n_s16(w->mins[i], sum);
            FOR_STRIP(v) MATERIALIZE_FOR_GCC(sums[t][v]);
        }
        FOR_WIDE(t, v) MATERIALIZE(sums[t][v]);
    }
}

static WF_INLINE void add_wide_tiles(const strip *s, const wide_strip *w, size_t n_subs, bool has_mins) {
    const size_t sub_octets = WF_LONG_GROUP / 8 / n_subs;
    const long_input *x = s->input, *end = x + s->n_tokens / WIDE_TOKENS * WIDE_TOKENS;
    for (float *out = s->out; x < end; x += WIDE_TOKENS, out += (size_t)WIDE_TOKENS * WF_PANEL_ROWS) {
        __asm__ volatile("" : "+r"(w)); // or the weights are loaded before the loop, and spill
        wide_sums dots;
        UNROLLED for (size_t i = 0; i < n_subs; i++) {
            wide_sums runs;
            UNROLLED for (size_t o = 0; o < sub_octets; o++) {
                if (o == 2) FOR_WIDE(t, v) MATERIALIZE(runs[t][v]);
                add_octet(runs, w, x, i * sub_octets + o, o == 0);
            }
            FOR_WIDE(t, v) {
                const vi multiplier = w->multipliers[i][v][t & OCTET_TILES];
                dots[t][v] =
                    i ? vmlaq_s32(dots[t][v], runs[t][v], multiplier) : vmulq_s32(runs[t][v], multiplier);
                MATERIALIZE_FOR_GCC(dots[t][v]);
            }
            FOR_WIDE(t, v) MATERIALIZE(dots[t][v]);
        }
        sort_sums(dots);
        add_wide_floats(out, dots, x, w->scales);
        if (!has_mins) continue;
        sum_mins(dots, w, x, n_subs);
        add_wide_floats(out, dots, x, w->min_weights);
    }
}

#define DEFINE_WIDE_TILES(name, n_subs, has_mins)                                                            \
    static __attribute__((noinline)) void AT_LEVEL(name)(const strip *s, const wide_strip *w) {              \
        add_wide_tiles(s, w, n_subs, has_mins);                                                              \
    }

DEFINE_WIDE_TILES(tiles_of_16, 16, false)
DEFINE_WIDE_TILES(tiles_of_16_with_mins, 16, true)
DEFINE_WIDE_TILES(tiles_of_32, 8, false)
DEFINE_WIDE_TILES(tiles_of_32_with_mins, 8, true)

static WF_INLINE void add_whole_tiles(const strip *s, method m) {
    if (s->n_tokens < WIDE_TOKENS) return;
    wide_strip w;
    widen_strip(&w, s->decoded, m);
    if (m.sub_shift == 2)
        (m.has_mins ? AT_LEVEL(tiles_of_16_with_mins) : AT_LEVEL(tiles_of_16))(s, &w);
    else
        (m.has_mins ? AT_LEVEL(tiles_of_32_with_mins) : AT_LEVEL(tiles_of_32))(s, &w);
}
