// What each quantised type adds to the shared product: how to find a quad of codes, and the scales, in a
// packed block. Word and field numbers follow the type's order in the file; format/weights/blocks.h has what
// they mean. block_grids.h has the codes of the types with a codebook.
#pragma once

#include "format/weights/codebooks.h"
#include "kernel/block_panels.h"
#include "kernel/simd/integers.h"

// One vector of rows of one block.
typedef struct {
    const uint8_t *words; // the first row's first
    size_t row;
} block_rows;

static WF_INLINE u32s word(block_rows w, size_t index) {
    return u32s_load(w.words + index * WF_PANEL_ROWS * 4);
}

static WF_INLINE const void *field(block_rows w, wf_type type, size_t index) {
    const wf_block_layout *l = wf_layout_of(type);
    return w.words + (l->n_words * WF_PANEL_ROWS - w.row) * 4 +
           (index * WF_PANEL_ROWS + w.row) * l->field_bytes;
}

// From each byte of a word, `n` bits from bit `shift` on.
static WF_INLINE u32s byte_bits(block_rows w, size_t index, size_t shift, int n) {
    if (n == 4 && __builtin_constant_p(shift) && shift == 4) return high_nibbles(word(w, index));
    return word(w, index) >> u32s_set((uint32_t)shift) & EACH_BYTE((1u << n) - 1);
}

static WF_INLINE u32s moved_bits(u32s v, size_t from, size_t to) {
    return from < to ? v << (uint32_t)(to - from) : v >> (uint32_t)(from - to);
}

// byte_bits, moved to bit `to` of their byte.
static WF_INLINE u32s byte_bits_at(block_rows w, size_t index, size_t shift, int n, size_t to) {
    if (!__builtin_constant_p(shift)) return byte_bits(w, index, shift, n) << (uint32_t)to;
    return moved_bits(word(w, index), shift, to) & EACH_BYTE(((1u << n) - 1) << to);
}

// The rest of a word from bit `at` on, counting from the start of word `first`.
static WF_INLINE u32s bits_from(block_rows w, size_t first, size_t at) {
    return word(w, first + at / 32) >> u32s_set(at % 32);
}

// `n` bits from bit `at`, and `n` from `step` further on, each at bit `to` of a half of the lane.
static WF_INLINE u32s bits_pair(u32s v, size_t at, size_t step, int n, size_t to) {
    const uint32_t mask = ((1u << n) - 1) << to;
    return (moved_bits(v, at, to) & mask) | (moved_bits(v, at + step, 16 + to) & mask << 16);
}

// Codes

// IQ4's values are too far apart for an offset, so they stay signed where the products allow it.
static WF_INLINE int offset_of(wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    return SIGNED_CODES && l->max_code > INT8_MAX ? 0 : l->offset;
}

static WF_INLINE u32s look_up(const int8_t values[16], int offset, u32s indices) {
    return shuffle_bytes(add_to_bytes((u32s)vi_load_table(values), offset), indices);
}

static WF_INLINE u32s mixed_q6_k_quad(block_rows w, size_t i, size_t k) {
    return (k ? word(w, 16 * (k - 1) + i) : WF_Q6_K_MIX(word(w, i), word(w, 16 + i), word(w, 32 + i))) &
           EACH_BYTE(63);
}

static WF_INLINE u32s mixed_q3_k_quad(block_rows w, size_t g, size_t j) {
    if (j < 6) return byte_bits(w, 3 * g + j / 2, j % 2 * 3, 3);
    return WF_Q3_K_MIX(word(w, 3 * g + j % 2 * 2), word(w, 3 * g + 1), (uint32_t)j % 2) & EACH_BYTE(7);
}

// The codes of quad `j` in the block's group `g`.
static WF_INLINE u32s code_quad(block_rows w, wf_type type, size_t g, size_t j) {
    const int offset = offset_of(type);
    switch (type) {
    case WF_Q4_0:
    case WF_Q4_1: return byte_bits(w, j % 4, j / 4 * 4, 4);
    case WF_Q5_0:
    case WF_Q5_1: return byte_bits(w, 1 + j % 4, j / 4 * 4, 4) | byte_bits_at(w, 0, j, 1, 4);
    case WF_IQ4_NL: return look_up(wf_iq4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_MXFP4: return look_up(wf_mxfp4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_Q2_K: return byte_bits(w, 4 + g / 4 * 8 + j, g % 4 * 2, 2);
    case WF_Q3_K:
        if (WF_MIXES_CODES) return mixed_q3_k_quad(w, g, j);
        return byte_bits(w, 8 + g / 4 * 8 + j, g % 4 * 2, 2) | byte_bits_at(w, j, g, 1, 2);
    case WF_Q4_K: return byte_bits(w, 3 + g / 2 * 8 + j, g % 2 * 4, 4);
    case WF_Q5_K: return byte_bits(w, 11 + g / 2 * 8 + j, g % 2 * 4, 4) | byte_bits_at(w, 3 + j, g, 1, 4);
    case WF_Q6_K:
        if (WF_MIXES_CODES) return mixed_q6_k_quad(w, 2 * g + j / 4, j % 4);
        return byte_bits(w, g / 4 * 16 + g % 2 * 8 + j, g % 4 / 2 * 4, 4) |
               byte_bits_at(w, 32 + g / 4 * 8 + j, g % 4 * 2, 2, 4);
    default: return look_up(wf_iq4_values, offset, byte_bits(w, 1 + 4 * g + j % 4, j / 4 * 4, 4)); // IQ4_XS
    }
}

// Sub-scales

// Widens the even or the odd bytes, which are signed.
static WF_INLINE u32s pair_of(u32s quad, size_t odd) {
    return (u32s)((i16s)(odd ? (u16s)quad : (u16s)quad << 8) >> 8);
}

// The same for bytes under 128. On x86, shifts compete with the products or the stores.
static WF_INLINE u32s small_pair_of(u32s quad, size_t odd) {
    if (SIGNED_CODES) return pair_of(quad, odd);
    return shuffle_bytes(quad, first_byte_of_lanes() + (odd ? 0x80038001 : 0x80028000));
}

// A type with a codebook stores s for 2s + 1. This gives 2s, for sub-scales i and i + 2.
static WF_INLINE u32s grid_scale_pair(block_rows w, wf_type type, size_t i) {
    switch (type) {
    case WF_IQ3_S: return bits_pair(word(w, 26), 4 * i, 8, 4, 1);
    case WF_IQ2_S: return bits_pair(word(w, 18 + i / 8), i % 8 * 4, 8, 4, 1);
    case WF_IQ2_XS: return bits_pair(word(w, 16 + i / 8), i % 8 * 4, 8, 4, 1);
    case WF_IQ1_M: return bits_pair(word(w, 12 + i / 8), i / 4 % 2 * 16 + i % 4 * 3, 6, 3, 1);
    case WF_IQ3_XXS: return (word(w, 16 + i) >> 27 & 30) | (word(w, 18 + i) >> 11 & 30 << 16);
    case WF_IQ2_XXS: return (word(w, 2 * i + 1) >> 27 & 30) | (word(w, 2 * i + 5) >> 11 & 30 << 16);
    default: // IQ1_S
        return (moved_bits(word(w, 8 + i / 2), i % 2 * 16 + 12, 1) & 14) |
               (moved_bits(word(w, 9 + i / 2), i % 2 * 16 + 12, 17) & 14 << 16);
    }
}

// Q4_K and Q5_K keep six bits of each: `which` is 0 for sub-scales and 1 for sub-minimums.
static WF_INLINE u32s six_bit_quad(block_rows w, size_t k, size_t which) {
    return k == 0 ? byte_bits(w, which, 0, 6)
                  : byte_bits(w, 2, 4 * which, 4) | byte_bits_at(w, which, 6, 2, 4);
}

static WF_INLINE u32s small_sub_scales(block_rows w, wf_type type, size_t k) {
    return type == WF_Q2_K ? byte_bits(w, k, 0, 4) : six_bit_quad(w, k, 0);
}

// Sub-scales 4k + odd and 4k + odd + 2, as the signed halves of a lane.
static WF_INLINE u32s sub_scale_pair(block_rows w, wf_type type, size_t k, size_t odd) {
    const size_t i = 4 * k + odd;
    switch (type) {
    case WF_Q3_K:
        return pair_of(
            add_to_bytes(byte_bits(w, 24 + k % 2, k / 2 * 4, 4) | byte_bits_at(w, 26, 2 * k, 2, 4), -32),
            odd);
    case WF_Q2_K:
    case WF_Q4_K:
    case WF_Q5_K: return small_pair_of(small_sub_scales(w, type, k), odd);
    case WF_Q6_K: return pair_of(word(w, 48 + k), odd);
    case WF_IQ4_XS: {
        const u32s high = bits_pair((u32s)vf_load_bf16(field(w, type, 1)), 16 + 2 * i, 4, 2, 4);
        return (u32s)((u16s)(bits_pair(word(w, 0), 4 * i, 8, 4, 0) | high) - 32);
    }
    default: return grid_scale_pair(w, type, i) | 0x00010001;
    }
}

// Whether the sub-scales are bytes under 128, four of which small_sub_scales gives.
static WF_INLINE bool has_small_sub_scales(wf_type type) {
    return type == WF_Q2_K || type == WF_Q4_K || type == WF_Q5_K;
}

static WF_INLINE u32s sub_min_pair(block_rows w, wf_type type, size_t k, size_t odd) {
    return small_pair_of(type == WF_Q2_K ? byte_bits(w, k, 4, 4) : six_bit_quad(w, k, 1), odd);
}

// Scales

static WF_INLINE vf mxfp4_scale(block_rows w) {
    typedef uint8_t bytes __attribute__((vector_size(LANES)));
    typedef uint16_t halves __attribute__((vector_size(2 * LANES)));
    bytes stored;
    memcpy(&stored, field(w, WF_MXFP4, 0), sizeof stored);
    // In one step, gcc widens a lane at a time.
    const u32s exponent = __builtin_convertvector(__builtin_convertvector(stored, halves), u32s);
    const u32s denormal = (u32s)((i32s)exponent < 2);
    return (vf)((denormal & (exponent + 1) << 21) | (~denormal & (exponent - 1) << 23));
}

static WF_INLINE vf iq1_m_scale(block_rows w) {
    typedef uint16_t halves __attribute__((vector_size(2 * LANES)));
    const u32s gathered = (word(w, 12) >> 12 & 0xF) | (word(w, 12) >> 24 & 0xF0) |
                          (word(w, 13) >> 4 & 0xF00) | (word(w, 13) >> 16 & 0xF000);
    const halves narrow = __builtin_convertvector(gathered, halves);
    uint16_t stored[LANES];
    memcpy(stored, &narrow, sizeof stored);
    return vf_load_f16(stored);
}

static WF_INLINE vf block_scale(block_rows w, wf_type type) {
    if (type == WF_MXFP4) return mxfp4_scale(w);
    const vf scale = type == WF_IQ1_M ? iq1_m_scale(w) : vf_load_f16(field(w, type, 0));
    if (type == WF_IQ3_XXS) return vf_mul(scale, vf_set(0.25f));
    const bool eighths =
        type == WF_IQ2_S || type == WF_IQ2_XS || type == WF_IQ2_XXS || type == WF_IQ1_S || type == WF_IQ1_M;
    return eighths ? vf_mul(scale, vf_set(0.125f)) : scale;
}

// -min_scale. Q4_1 and Q5_1 store that, and the K types store min_scale.
static WF_INLINE vf block_min_weight(block_rows w, wf_type type) {
    const vf stored = vf_load_f16(field(w, type, 1));
    return wf_has_long_blocks(type) ? (vf)((u32s)stored ^ 0x80000000) : stored;
}
