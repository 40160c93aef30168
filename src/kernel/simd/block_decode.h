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
    const uint8_t *words; // the first row's first
    size_t row;
} block_rows;

static WF_INLINE u32s word(block_rows w, size_t index) {
    return u32s_load(w.words + index * WF_PANEL_ROWS * 4);
}

static WF_INLINE const void *field(block_rows w, wf_type type, size_t index) {
    const wf_block_layout l = wf_layout_of(type);
    return w.words + (l.n_words * WF_PANEL_ROWS - w.row) * 4 +
           (index * WF_PANEL_ROWS + w.row) * l.field_bytes;
}

// From each byte of a word, `n` bits from bit `shift` on.
static WF_INLINE u32s byte_bits(block_rows w, size_t index, size_t shift, int n) {
    return word(w, index) >> u32s_set((uint32_t)shift) & EACH_BYTE((1u << n) - 1);
}

// The same, moved to bit `to` of their byte.
static WF_INLINE u32s byte_bits_at(block_rows w, size_t index, size_t shift, int n, size_t to) {
    const u32s v = word(w, index);
    if (!__builtin_constant_p(shift)) return byte_bits(w, index, shift, n) << (uint32_t)to;
    return (shift < to ? v << (uint32_t)(to - shift) : v >> (uint32_t)(shift - to)) &
           EACH_BYTE(((1u << n) - 1) << to);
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

// Codebooks. Entries are loaded one by one: gather instructions are several times slower than that on Intel
// cores with the microcode against Downfall, and no faster on AMD's.

static WF_INLINE void spill(uint32_t lanes[LANES], u32s v) {
    memcpy(lanes, &v, sizeof v);
    __asm__("" : "+m"(*(uint32_t(*)[LANES])lanes)); // or each lane is extracted, at twice the cost of a load
}

static WF_INLINE u32s look_up_quad(const int8_t grid[][4], u32s indices) {
    uint32_t lanes[LANES];
    spill(lanes, indices);
    UNROLLED for (size_t i = 0; i < LANES; i++) memcpy(&lanes[i], grid[lanes[i]], 4);
    return u32s_load(lanes);
}

static WF_INLINE void look_up_quads(u32s out[2], const int8_t grid[][8], u32s indices) {
    typedef uint64_t u64s __attribute__((vector_size(4 * LANES)));
    uint32_t lanes[LANES];
    uint64_t entries[2][LANES / 2];
    spill(lanes, indices);
    UNROLLED for (size_t i = 0; i < LANES; i++) memcpy(&entries[i % 2][i / 2], grid[lanes[i]], 8);
    const u64s even = (u64s)u32s_load(entries[0]), odd = (u64s)u32s_load(entries[1]);
    out[0] = (u32s)((even & UINT32_MAX) | odd << 32);
    out[1] = (u32s)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX));
}

// Makes codes of eight magnitudes, negating those whose bit is set.
static WF_INLINE void apply_signs(u32s quads[2], u32s signs, int offset) {
    const u32s spread = shuffle_bytes(signs, first_byte_of_lanes());
    UNROLLED for (size_t half = 0; half < 2; half++) {
        const u8s bit = (u8s)u32s_set(0x08040201u << 4 * half), negative = (u8s)(((u8s)spread & bit) == bit);
        quads[half] = (u32s)(((u8s)quads[half] ^ negative) - negative + (uint8_t)offset);
    }
}

// Seven signs are stored, and the eighth makes the count of negatives even.
static WF_INLINE u32s even_signs(u32s seven) {
    return seven | (u32s_set(0x6996 << 7) >> ((seven ^ seven >> 4) & 15) & 0x80);
}

static WF_INLINE void iq1_codes(u32s out[2], u32s indices, u32s minus) {
    look_up_quads(out, wf_grid_iq1, indices);
    UNROLLED for (size_t half = 0; half < 2; half++) out[half] =
        add_to_bytes(out[half], 1) << 3 | ((minus - 1) & EACH_BYTE(2));
}

// The codes of quads 2e and 2e + 1 in the block's group `g`.
static WF_INLINE void codebook_quads(u32s out[2], block_rows w, wf_type type, size_t g, size_t e) {
    u32s signs;
    switch (type) {
    case WF_IQ3_S:
        UNROLLED for (size_t j = 2 * e; j < 2 * e + 2; j++) out[j % 2] =
            look_up_quad(wf_grid_iq3_s, bits(w, 2 * g, 8 * j, 8) | bits(w, 16, 8 * g + j, 1) << 8);
        signs = bits(w, 18 + g, 8 * e, 8);
        break;
    case WF_IQ3_XXS:
        UNROLLED for (size_t j = 2 * e; j < 2 * e + 2; j++) out[j % 2] =
            look_up_quad(wf_grid_iq3_xxs, bits(w, 2 * g, 8 * j, 8));
        signs = even_signs(bits(w, 16 + g, 7 * e, 7));
        break;
    case WF_IQ2_S:
        look_up_quads(out, wf_grid_iq2_s, bits(w, g, 8 * e, 8) | bits(w, 16, 8 * g + 2 * e, 2) << 8);
        signs = bits(w, 8 + g, 8 * e, 8);
        break;
    case WF_IQ2_XS:
        look_up_quads(out, wf_grid_iq2_xs, bits(w, 2 * g, 16 * e, 9));
        signs = even_signs(bits(w, 2 * g, 16 * e + 9, 7));
        break;
    case WF_IQ2_XXS:
        look_up_quads(out, wf_grid_iq2_xxs, bits(w, 2 * g, 8 * e, 8));
        signs = even_signs(bits(w, 2 * g + 1, 7 * e, 7));
        break;
    case WF_IQ1_S:
        iq1_codes(out, bits(w, g, 8 * e, 8) | bits(w, 8, 16 * g + 3 * e, 3) << 8, bits(w, 8, 16 * g + 15, 1));
        return;
    default: // IQ1_M
        iq1_codes(out, bits(w, g, 8 * e, 8) | bits(w, 8, 16 * g + 4 * e, 3) << 8,
                  bits(w, 8, 16 * g + 4 * e + 3, 1));
        return;
    }
    apply_signs(out, signs, wf_layout_of(type).offset);
}

// Other types

// The codes of quad `j` in the block's group `g`.
static WF_INLINE u32s code_quad(block_rows w, wf_type type, size_t g, size_t j) {
    const int offset = wf_layout_of(type).offset;
    switch (type) {
    case WF_Q4_0:
    case WF_Q4_1: return byte_bits(w, j % 4, j / 4 * 4, 4);
    case WF_Q5_0:
    case WF_Q5_1: return byte_bits(w, 1 + j % 4, j / 4 * 4, 4) | byte_bits_at(w, 0, j, 1, 4);
    case WF_IQ4_NL: return look_up(wf_iq4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_MXFP4: return look_up(wf_mxfp4_values, offset, byte_bits(w, j % 4, j / 4 * 4, 4));
    case WF_Q2_K: return byte_bits(w, 4 + g / 4 * 8 + j, g % 4 * 2, 2);
    case WF_Q3_K: return byte_bits(w, 8 + g / 4 * 8 + j, g % 4 * 2, 2) | byte_bits_at(w, j, g, 1, 2);
    case WF_Q4_K: return byte_bits(w, 3 + g / 2 * 8 + j, g % 2 * 4, 4);
    case WF_Q5_K: return byte_bits(w, 11 + g / 2 * 8 + j, g % 2 * 4, 4) | byte_bits_at(w, 3 + j, g, 1, 4);
    case WF_Q6_K:
        return byte_bits(w, g / 4 * 16 + g % 2 * 8 + j, g % 4 / 2 * 4, 4) |
               byte_bits_at(w, 32 + g / 4 * 8 + j, g % 4 * 2, 2, 4);
    default: return look_up(wf_iq4_values, offset, byte_bits(w, 1 + 4 * g + j % 4, j / 4 * 4, 4)); // IQ4_XS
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
                  : byte_bits(w, 2, 4 * which, 4) | byte_bits_at(w, which, 6, 2, 4);
}

// Sub-scales 4k to 4k + 3, as signed bytes.
static WF_INLINE u32s sub_scale_quad(block_rows w, wf_type type, size_t k) {
    switch (type) {
    case WF_Q2_K: return byte_bits(w, k, 0, 4);
    case WF_Q3_K:
        return add_to_bytes(byte_bits(w, 24 + k % 2, k / 2 * 4, 4) | byte_bits_at(w, 26, 2 * k, 2, 4), -32);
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
