// The codes of the IQ1, IQ2 and IQ3 types, whose blocks hold indices into a grid of points.
//
// Finding a point is the dear part, so points are 16 bits (format/weights/codebooks.h), and a lane takes two:
// one from each half of 16 columns. A mask and a shift then give quads with two values of each, in the order
// of GRID_ORDER, which is how block_input.h stores the activations.
#pragma once

#include "kernel/simd/block_decode.h"

#ifndef MAX_TABLE_WORDS
#define MAX_TABLE_WORDS 0
#define vi_look_up_words(table, n_words, indices) (indices)
#endif

#define EACH_HALF(x) (0x00010001u * (x))

static WF_INLINE const uint16_t *grid_of(wf_type type) {
    switch (type) {
    case WF_IQ3_S: return wf_grid_iq3_s;
    case WF_IQ3_XXS: return wf_grid_iq3_xxs;
    case WF_IQ2_S: return wf_grid_iq2_s;
    case WF_IQ2_XS: return wf_grid_iq2_xs;
    case WF_IQ2_XXS: return wf_grid_iq2_xxs;
    default: return wf_grid_iq1;
    }
}

// For 16 columns, in vectors: an IQ3 point has four values, and the others have eight.
static WF_INLINE size_t point_pairs(wf_type type) { return type == WF_IQ3_S || type == WF_IQ3_XXS ? 2 : 1; }

// Bytes 2h and 2h + 1 of each lane, as its halves.
static WF_INLINE u32s byte_pair(u32s v, size_t h) {
    return shuffle_bytes(v, first_byte_of_lanes() + (0x80018000 + EACH_HALF(2 * (uint32_t)h)));
}

// The indices of pair `i` in half `h` of the block's group `g`.
static WF_INLINE u32s point_indices(block_rows w, wf_type type, size_t g, size_t h, size_t i) {
    switch (type) {
    case WF_IQ3_S:
        return (word(w, 2 * g + h) >> 8 * i & EACH_HALF(255)) |
               bits_pair(bits_from(w, 16, 8 * g), 4 * h + i, 2, 1, 8);
    case WF_IQ3_XXS: return word(w, 2 * g + h) >> 8 * i & EACH_HALF(255);
    case WF_IQ2_S: return byte_pair(word(w, g), h) | bits_pair(bits_from(w, 16, 8 * g), 4 * h, 2, 2, 8);
    case WF_IQ2_XS: return word(w, 2 * g + h) & EACH_HALF(511);
    case WF_IQ2_XXS: return byte_pair(word(w, 2 * g), h);
    case WF_IQ1_S: return byte_pair(word(w, g), h) | bits_pair(bits_from(w, 8, 16 * g), 6 * h, 3, 3, 8);
    default: return byte_pair(word(w, g), h) | bits_pair(bits_from(w, 8, 16 * g), 8 * h, 4, 3, 8); // IQ1_M
    }
}

// Replaces indices by their points, where the grid is too large for registers. Gather instructions are far
// slower than this on Intel cores with the microcode against Downfall.
static __attribute__((noinline, unused)) void AT_LEVEL(look_up_points)(uint16_t *points, size_t n,
                                                                       const uint16_t *grid) {
    for (const uint16_t *end = points + n; points < end; points += 16) {
        UNROLLED for (size_t i = 0; i < 16; i++) points[i] = grid[points[i]];
    }
}

static WF_INLINE u32s look_up_in_grid(wf_type type, u32s indices) {
    const size_t n_points = wf_layout_of(type)->n_points;
    if (n_points <= MAX_TABLE_WORDS) return (u32s)vi_look_up_words(grid_of(type), n_points, (vi)indices);
    u16s points = (u16s)indices;
    ROLLED for (size_t i = 0; i < 2 * LANES; i++) points[i] = grid_of(type)[points[i]];
    return (u32s)points;
}

// The signs of each point's first four values, and of its last four.
static WF_INLINE void sign_nibbles(u16s out[2], block_rows w, wf_type type, size_t g, size_t h) {
    static const int8_t PARITIES[16] = {0, 8, 8, 0, 8, 0, 0, 8, 8, 0, 0, 8, 0, 8, 8, 0};
    u16s signs;
    switch (type) {
    case WF_IQ3_S: signs = (u16s)byte_pair(word(w, 18 + g), h); break;
    case WF_IQ3_XXS: signs = (u16s)bits_pair(word(w, 16 + g), 14 * h, 7, 7, 0); break;
    case WF_IQ2_S: signs = (u16s)byte_pair(word(w, 8 + g), h); break;
    case WF_IQ2_XS: signs = (u16s)word(w, 2 * g + h) >> 9; break;
    default: signs = (u16s)bits_pair(word(w, 2 * g + 1), 14 * h, 7, 7, 0); // IQ2_XXS
    }
    out[0] = signs & 15;
    out[1] = signs >> 4;
    // The others store seven signs, and the eighth makes the count of negatives even.
    if (type != WF_IQ3_S && type != WF_IQ2_S) out[1] |= (u16s)look_up(PARITIES, 0, (u32s)(out[0] ^ out[1]));
}

// Eight times the level, and 2 more where the point is moved up.
static WF_INLINE void iq1_codes(u32s out[4], u32s points, block_rows w, wf_type type, size_t g, size_t h) {
    const u32s kept = ~bits_from(w, 8, 16 * g);
    const u32s up = type == WF_IQ1_S ? bits_pair(kept, 15, 0, 1, 0) : bits_pair(kept, 8 * h + 3, 4, 1, 0);
    const u32s lift = scale_words(up, 0x0202);
    UNROLLED for (size_t j = 0; j < 4; j++) out[j] =
        (moved_bits(points, j % 2 * 4 + j / 2 * 2, 3) & EACH_BYTE(0x18)) | lift;
}

// The four quads of half `h` of group `g`.
static WF_INLINE void grid_codes(u32s out[4], const u32s *points, block_rows w, wf_type type, size_t g,
                                 size_t h) {
    if (type == WF_IQ1_S || type == WF_IQ1_M) {
        iq1_codes(out, points[0], w, type, g, h);
        return;
    }
    const int8_t *values = type == WF_IQ3_S     ? wf_iq3_s_values
                           : type == WF_IQ3_XXS ? wf_iq3_xxs_values
                                                : wf_iq2_values;
    u16s signs[2];
    sign_nibbles(signs, w, type, g, h);
    UNROLLED for (size_t i = 0; i < 2; i++) {
        const u32s levels = point_pairs(type) == 2 ? points[i] : points[0] >> 2 * i;
        // The product has each sign in the top bit of its value's digit.
        const u32s digits = levels ^ ((levels ^ scale_words((u32s)signs[i], 0x8421)) & EACH_BYTE(0x88));
        out[2 * i] = look_up(values, offset_of(type), digits & EACH_BYTE(15));
        out[2 * i + 1] = look_up(values, offset_of(type), high_nibbles(digits));
    }
}
