// Armv8.2's dot product: sdot adds four columns of four rows, times one quad of a token.
#pragma once

#include "kernel/arm/integers_128.h"

#define MAX_DOT_CODE 127

static WF_INLINE vi vi_add_quad(vi sum, vi codes, const void *quants, size_t j) {
    const int8x16_t weights = vreinterpretq_s8_s32(codes),
                    quads = vld1q_s8((const int8_t *)quants + j / 4 * 16);
    // The intrinsic wants its lane as a literal.
    if (j % 4 == 0) return vdotq_laneq_s32(sum, weights, quads, 0);
    if (j % 4 == 1) return vdotq_laneq_s32(sum, weights, quads, 1);
    if (j % 4 == 2) return vdotq_laneq_s32(sum, weights, quads, 2);
    return vdotq_laneq_s32(sum, weights, quads, 3);
}
