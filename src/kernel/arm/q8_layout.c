// Packs weights and rounds activations, with Armv8.0's NEON.
#include "kernel/arm/q8_layout.h"

#include "kernel/arm/integers_128.h"

// This builds on the primitives.
#include "kernel/simd/outlier_columns.h"

// Writes four vectors of a block, from 16 columns of its four rows.
typedef void interleave_fn(int8_t out[4][16], const int8x16_t rows[BLOCK_ROWS]);

static WF_INLINE void interleave_quads(int8_t out[4][16], const int8x16_t rows[BLOCK_ROWS]) {
    const int32x4x4_t quads = {{vreinterpretq_s32_s8(rows[0]), vreinterpretq_s32_s8(rows[1]),
                                vreinterpretq_s32_s8(rows[2]), vreinterpretq_s32_s8(rows[3])}};
    vst4q_s32((int32_t *)out, quads);
}

static WF_INLINE void interleave_octets(int8_t out[4][16], const int8x16_t rows[BLOCK_ROWS]) {
    UNROLLED for (size_t h = 0; h < 2; h++) {
        vst1q_s8(out[h], vcombine_s8(vget_low_s8(rows[2 * h]), vget_low_s8(rows[2 * h + 1])));
        vst1q_s8(out[2 + h], vcombine_s8(vget_high_s8(rows[2 * h]), vget_high_s8(rows[2 * h + 1])));
    }
}

static WF_INLINE void pack(weight_group *out, const int8_t *rows, size_t n_rows, size_t n_cols,
                           interleave_fn *interleave) {
    static const int8_t ZEROS[WF_Q8_0_BYTES] = {0};
    const size_t n_groups = n_cols / WF_GROUP;
    for (size_t b = 0; b < PANEL_BLOCKS; b++)
        for (size_t g = 0; g < n_groups; g++) {
            int8x16_t low[BLOCK_ROWS], high[BLOCK_ROWS];
            UNROLLED for (size_t i = 0; i < BLOCK_ROWS; i++) {
                const size_t r = b * BLOCK_ROWS + i;
                const int8_t *source = r < n_rows ? rows + (r * n_groups + g) * WF_Q8_0_BYTES : ZEROS;
                memcpy(&out[g].scales[r], source, 2);
                low[i] = vld1q_s8(source + 2);
                high[i] = vld1q_s8(source + 18);
            }
            interleave(out[g].blocks[b], low);
            interleave(out[g].blocks[b] + 4, high);
        }
}

void wf_pack_q8_0_quads(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    pack(panel, rows, n_rows, n_cols, interleave_quads);
}

void wf_pack_q8_0_octets(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    pack(panel, rows, n_rows, n_cols, interleave_octets);
}

static WF_INLINE void start_run(column_run *run, const void *panel, size_t column) {
    const weight_group *w = (const weight_group *)panel + column / WF_GROUP;
    run->block = (const uint8_t *)w;
    FOR_COLUMN(v) run->step[v] = vf_load_f16(w->scales + v * BLOCK_ROWS);
}

// In both layouts, eight columns of a block take two vectors. `places` are each row's byte in those.
static WF_INLINE void read_column(vf *out, const column_run *run, size_t column, u32s places) {
    const uint8x16_t to_high_bytes = (uint8x16_t)(places << 24 | 0x808080);
    const int8_t *octets = (const int8_t *)run->block + column % WF_GROUP / 8 * 32;
    FOR_COLUMN(v) {
        const int8x16x2_t octet = {
            {vld1q_s8(octets + v * BLOCK_BYTES), vld1q_s8(octets + v * BLOCK_BYTES + 16)}};
        out[v] = vcvtq_n_f32_s32(vreinterpretq_s32_s8(vqtbl2q_s8(octet, to_high_bytes)), 24);
    }
}

static WF_INLINE void column_of_quads(vf *out, const column_run *run, size_t column) {
    read_column(out, run, column, (u32s){0, 4, 8, 12} + (uint32_t)(column % 8 / 4 * 16 + column % 4));
}

static WF_INLINE void column_of_octets(vf *out, const column_run *run, size_t column) {
    read_column(out, run, column, (u32s){0, 8, 16, 24} + (uint32_t)(column % 8));
}

void wf_outliers_q8_0_quads(const wf_product *p) {
    add_outlier_columns(p, (column_format){WF_GROUP, false, start_run, column_of_quads});
}

void wf_outliers_q8_0_octets(const wf_product *p) {
    add_outlier_columns(p, (column_format){WF_GROUP, false, start_run, column_of_octets});
}

// In both layouts, a block holds `run` columns of each of its rows in turn.
static WF_INLINE void unpack(float *out, const weight_group *w, size_t row, size_t n_cols, size_t run) {
    for (const float *end = out + n_cols; out < end; w++) {
        const int8_t *quants = (const int8_t *)&w->blocks[row / BLOCK_ROWS] + row % BLOCK_ROWS * run;
        const float scale = wf_f16_to_f32(w->scales[row]);
        for (size_t first = 0; first < WF_GROUP; first += run)
            for (size_t i = 0; i < run; i++) *out++ = (float)quants[first * BLOCK_ROWS + i] * scale;
    }
}

void wf_unpack_q8_0_quads(float *out, const void *panel, size_t row, size_t n_cols) {
    unpack(out, panel, row, n_cols, 4);
}

void wf_unpack_q8_0_octets(float *out, const void *panel, size_t row, size_t n_cols) {
    unpack(out, panel, row, n_cols, 8);
}

// Returns the group's scale.
static WF_INLINE float round_group(int8x8_t octets[OCTETS], const float *x) {
    vf v[WF_GROUP / LANES];
    uint32x4_t top = vdupq_n_u32(0);
    UNROLLED for (size_t i = 0; i < WF_GROUP / LANES; i++) {
        v[i] = vf_load(x + i * LANES);
        top = vmaxq_u32(top, vreinterpretq_u32_f32(vabsq_f32(v[i])));
    }
    const wf_group_scale s = wf_scale_group(vmaxvq_u32(top));
    // A multiplier of 0 needs no branch: it makes zeros and NaNs, and the conversion turns a NaN into 0.
    UNROLLED for (size_t j = 0; j < OCTETS; j++) {
        const vi low = vcvtnq_s32_f32(vmulq_n_f32(v[2 * j], s.multiplier));
        const vi high = vcvtnq_s32_f32(vmulq_n_f32(v[2 * j + 1], s.multiplier));
        octets[j] = vmovn_s16(vuzp1q_s16(vreinterpretq_s16_s32(low), vreinterpretq_s16_s32(high)));
    }
    return s.scale;
}

// A token's place in the first group. The next group's is `*stride` further on.
static WF_INLINE input_group *place_of(void *block, size_t token, size_t n_tokens, size_t n_cols,
                                       size_t *stride) {
    const size_t first = token - token % TILE_WIDTH;
    *stride = wf_min(TILE_WIDTH, n_tokens - first);
    return (input_group *)block + first * (n_cols / WF_GROUP) + token % TILE_WIDTH;
}

static void round_32_neon(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    size_t stride;
    input_group *first = place_of(block, token, n_tokens, n_cols, &stride);
    for (size_t g = 0; g < n_cols / WF_GROUP; g++) {
        input_group *out = first + g * stride;
        int8x8_t octets[OCTETS];
        const float scale = round_group(octets, x + g * WF_GROUP);
        vf_store(out->scales.scale, vf_set(scale));
        vf_store(out->scales.bias, vf_set(-WF_MAGIC * scale));
        UNROLLED for (size_t j = 0; j < OCTETS; j++) vst1_s8(out->quants + 8 * j, octets[j]);
    }
}

// Writes only this token's half of each pair, since another thread may have the other.
static void round_32_pairs_neon(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    const size_t half = token % 2;
    if (half == 0 && token + 1 == n_tokens) {
        round_32_neon(block, token, n_tokens, x, n_cols);
        return;
    }
    size_t stride;
    input_group *first = place_of(block, token - half, n_tokens, n_cols, &stride);
    for (size_t g = 0; g < n_cols / WF_GROUP; g++) {
        input_pair *out = (input_pair *)(first + g * stride);
        int8x8_t octets[OCTETS];
        const float scale = round_group(octets, x + g * WF_GROUP);
        vst1_f32(out->scales.scale + 2 * half, vdup_n_f32(scale));
        vst1_f32(out->scales.bias + 2 * half, vdup_n_f32(-WF_MAGIC * scale));
        UNROLLED for (size_t j = 0; j < OCTETS; j++) vst1_s8(out->octets[j][half], octets[j]);
    }
}

const wf_input_format wf_input_tokens = {WF_SLOT(round_32_neon), sizeof(input_group), 0};
const wf_input_format wf_input_pairs = {WF_SLOT(round_32_pairs_neon), sizeof(input_group), 0};
