// What each quantised type adds to the shared product: how to find a quad of codes, and the scales, in a
// packed block. Word and field numbers follow the type's order in the file; format/blocks.h has what they
// mean.
#pragma once

#include "format/codebooks.h"
#include "kernel/block_panels.h"
#include "kernel/simd/integers.h"

#define EACH_BYTE(x) (0x01010101u * (x))

// One vector of rows of one block.
typedef struct {
    const uint8_t *block;
    size_t row;
} block_rows;

static WF_INLINE u32s word(block_rows w, size_t index) {
    return u32s_load(w.block + (index * WF_PANEL_ROWS + w.row) * 4);
}

static WF_INLINE const void *field(block_rows w, wf_type type, size_t index) {
    const wf_block_layout l = wf_layout_of(type);
    return w.block + l.n_words * WF_PANEL_ROWS * 4 + (index * WF_PANEL_ROWS + w.row) * l.field_bytes;
}

// From each byte of a word, `n` bits from bit `shift` on.
static WF_INLINE u32s byte_bits(block_rows w, size_t index, size_t shift, int n) {
    return word(w, index) >> u32s_set((uint32_t)shift) & EACH_BYTE((1u << n) - 1);
}

// `n` bits that lie within one word, counting from the start of word `first`.
static WF_INLINE u32s bits(block_rows w, size_t first, size_t at, int n) {
    return word(w, first + at / 32) >> u32s_set(at % 32) & ((1u << n) - 1);
}

static WF_INLINE u32s look_up(const int8_t values[16], int offset, u32s indices) {
    int8_t repeated[4 * LANES];
    UNROLLED for (size_t i = 0; i < sizeof repeated; i += 16) memcpy(repeated + i, values, 16);
    return shuffle_bytes(add_to_bytes(u32s_load(repeated), offset), indices);
}

// Codebooks

static WF_INLINE u32s grid_quad(const void *grid, u32s index) { return (u32s)vi_gather(grid, (vi)index); }

// Negates the bytes whose bit is set among the low four of `signs`.
static WF_INLINE u32s with_signs(u32s magnitudes, u32s signs, int offset) {
    const u32s negative = (signs & 15) * 0x00204081 & EACH_BYTE(1);
    return (u32s)(((u8s)magnitudes ^ -(u8s)negative) + (u8s)negative + (uint8_t)offset);
}

// One half of eight signs of which seven are stored: the count of negatives is even.
static WF_INLINE u32s even_signs(u32s seven, size_t half) {
    if (half == 0) return seven;
    const u32s parity = u32s_set(0x6996 << 3) >> ((seven ^ seven >> 4) & 15);
    return seven >> 4 | (parity & 8);
}

static WF_INLINE u32s iq1_codes(u32s index, u32s minus, size_t half) {
    const u32s shifted = add_to_bytes(grid_quad(wf_grid_iq1, 2 * index + (uint32_t)half), 1) << 3;
    return shifted | ((minus - 1) & EACH_BYTE(2));
}

static WF_INLINE u32s codebook_quad(block_rows w, wf_type type, size_t g, size_t j) {
    const int offset = wf_layout_of(type).offset;
    const size_t eighth = j / 2;
    const uint32_t half = j % 2;
    switch (type) {
    case WF_IQ3_S:
        return with_signs(grid_quad(wf_grid_iq3_s, bits(w, 2 * g, 8 * j, 8) | bits(w, 16, 8 * g + j, 1) << 8),
                          bits(w, 18 + g, 4 * j, 4), offset);
    case WF_IQ3_XXS:
        return with_signs(grid_quad(wf_grid_iq3_xxs, bits(w, 2 * g, 8 * j, 8)),
                          even_signs(bits(w, 16 + g, 7 * eighth, 7), half), offset);
    case WF_IQ2_S: {
        const u32s index = bits(w, g, 8 * eighth, 8) | bits(w, 16, 8 * g + 2 * eighth, 2) << 8;
        return with_signs(grid_quad(wf_grid_iq2_s, 2 * index + half), bits(w, 8 + g, 4 * j, 4), offset);
    }
    case WF_IQ2_XS:
        return with_signs(grid_quad(wf_grid_iq2_xs, 2 * bits(w, 2 * g, 16 * eighth, 9) + half),
                          even_signs(bits(w, 2 * g, 16 * eighth + 9, 7), half), offset);
    case WF_IQ2_XXS:
        return with_signs(grid_quad(wf_grid_iq2_xxs, 2 * bits(w, 2 * g, 8 * eighth, 8) + half),
                          even_signs(bits(w, 2 * g + 1, 7 * eighth, 7), half), offset);
    case WF_IQ1_S:
        return iq1_codes(bits(w, g, 8 * eighth, 8) | bits(w, 8, 16 * g + 3 * eighth, 3) << 8,
                         bits(w, 8, 16 * g + 15, 1), half);
    default: // IQ1_M
        return iq1_codes(bits(w, g, 8 * eighth, 8) | bits(w, 8, 16 * g + 4 * eighth, 3) << 8,
                         bits(w, 8, 16 * g + 4 * eighth + 3, 1), half);
    }
}

// The codes of quad `j` in the block's group `g`.
static WF_INLINE u32s code_quad(block_rows w, wf_type type, size_t g, size_t j) {
    const int offset = wf_layout_of(type).offset;
    switch (type) {
    case WF_Q4_0:
    case WF_Q4_1: return byte_bits(w, j % 4, j / 4 * 4, 4);
    case WF_Q5_0:
    case WF_Q5_1: return byte_bits(w, 1 + j % 4, j / 4 * 4, 4) | byte_bits(w, 0, j, 1) << 4;
    case WF_IQ4_NL: return look_up(wf_iq4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_MXFP4: return look_up(wf_mxfp4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_Q2_K: return byte_bits(w, 4 + g / 4 * 8 + j, g % 4 * 2, 2);
    case WF_Q3_K: return byte_bits(w, 8 + g / 4 * 8 + j, g % 4 * 2, 2) | byte_bits(w, j, g, 1) << 2;
    case WF_Q4_K: return byte_bits(w, 3 + g / 2 * 8 + j, g % 2 * 4, 4);
    case WF_Q5_K: return byte_bits(w, 11 + g / 2 * 8 + j, g % 2 * 4, 4) | byte_bits(w, 3 + j, g, 1) << 4;
    case WF_Q6_K:
        return byte_bits(w, g / 4 * 16 + g % 2 * 8 + j, g % 4 / 2 * 4, 4) |
               byte_bits(w, 32 + g / 4 * 8 + j, g % 4 * 2, 2) << 4;
    case WF_IQ4_XS: return look_up(wf_iq4_values, offset, byte_bits(w, 1 + 4 * g + j % 4, j / 4 * 4, 4));
    default: return codebook_quad(w, type, g, j);
    }
}

// Sub-scales

static WF_INLINE u32s iq_sub_scale(block_rows w, wf_type type, size_t i) {
    switch (type) {
    case WF_IQ4_XS: {
        const u32s high = (u32s)vf_load_bf16(field(w, type, 1)) >> (uint32_t)(16 + 2 * i) & 3;
        return ((bits(w, 0, 4 * i, 4) | high << 4) - 32) & 0xFF;
    }
    case WF_IQ3_S: return 2 * bits(w, 26, 4 * i, 4) + 1;
    case WF_IQ3_XXS: return 2 * bits(w, 16 + i, 28, 4) + 1;
    case WF_IQ2_S: return 2 * bits(w, 18, 4 * i, 4) + 1;
    case WF_IQ2_XS: return 2 * bits(w, 16, 4 * i, 4) + 1;
    case WF_IQ2_XXS: return 2 * bits(w, 2 * i + 1, 28, 4) + 1;
    case WF_IQ1_S: return 2 * bits(w, 8, 16 * i + 12, 3) + 1;
    default: return 2 * bits(w, 12, i / 4 * 16 + i % 4 * 3, 3) + 1; // IQ1_M
    }
}

// Q4_K and Q5_K keep six bits of each: `which` is 0 for sub-scales and 1 for sub-minimums.
static WF_INLINE u32s six_bit_quad(block_rows w, size_t k, size_t which) {
    return k == 0 ? byte_bits(w, which, 0, 6)
                  : byte_bits(w, 2, 4 * which, 4) | byte_bits(w, which, 6, 2) << 4;
}

// Sub-scales 4k to 4k + 3, as signed bytes.
static WF_INLINE u32s sub_scale_quad(block_rows w, wf_type type, size_t k) {
    switch (type) {
    case WF_Q2_K: return byte_bits(w, k, 0, 4);
    case WF_Q3_K:
        return add_to_bytes(byte_bits(w, 24 + k % 2, k / 2 * 4, 4) | byte_bits(w, 26, 2 * k, 2) << 4, -32);
    case WF_Q4_K:
    case WF_Q5_K: return six_bit_quad(w, k, 0);
    case WF_Q6_K: return word(w, 48 + k);
    default:
        return iq_sub_scale(w, type, 4 * k) | iq_sub_scale(w, type, 4 * k + 1) << 8 |
               iq_sub_scale(w, type, 4 * k + 2) << 16 | iq_sub_scale(w, type, 4 * k + 3) << 24;
    }
}

static WF_INLINE u32s sub_min_quad(block_rows w, wf_type type, size_t k) {
    return type == WF_Q2_K ? byte_bits(w, k, 4, 4) : six_bit_quad(w, k, 1);
}

// Scales

static WF_INLINE vf mxfp4_scale(block_rows w) {
    typedef uint8_t bytes __attribute__((vector_size(LANES)));
    bytes stored;
    memcpy(&stored, field(w, WF_MXFP4, 0), sizeof stored);
    const u32s exponent = __builtin_convertvector(stored, u32s), denormal = (u32s)((i32s)exponent < 2);
    return (vf)((denormal & (exponent + 1) << 21) | (~denormal & (exponent - 1) << 23));
}

static WF_INLINE vf iq1_m_scale(block_rows w) {
    typedef uint16_t halves __attribute__((vector_size(2 * LANES)));
    const u32s gathered =
        bits(w, 12, 12, 4) | bits(w, 12, 28, 4) << 4 | bits(w, 13, 12, 4) << 8 | bits(w, 13, 28, 4) << 12;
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
    return WF_HAS_LONG_BLOCKS(type) ? (vf)((u32s)stored ^ 0x80000000) : stored;
}
