// The layout of the types in block_types.h, which all vector levels of an architecture share.
//
// A panel keeps a block's bytes as they are, and transposes them so that a vector's lanes are rows:
//
//   panel: [block] of { [word][32 rows] of 4 bytes, [field][32 rows] of 2 bytes (1 for MXFP4) }
//
// Every format keeps four neighbouring values in one word, a byte apart, so a shift and a mask give a quad
// for each row. Only the fifth bits of Q5_0 and Q5_1 do not, and packing moves them.
#pragma once

#include "kernel/block_types.h"

// On x86, the codes of Q6_K and Q3_K move too, which halves the cost of finding them. Most quads lie whole in
// a word. The words' spare bits are chosen so that the low bits of a mix of them are the other quads.
#ifdef __x86_64__
#define WF_MIXES_CODES 1
#else
#define WF_MIXES_CODES 0
#endif
// Words i, 16 + i and 32 + i hold quads 4i + 1 to 4i + 3 in their bytes' low six bits, and this is quad 4i.
#define WF_Q6_K_MIX(a, b, c) ((a) >> 2 ^ (b) >> 4 ^ (c) >> 6)
// Word 3g + k holds quads 2k and 2k + 1 of group g in its bytes' low six bits. Quad 6 + k is this mix of word
// 3g + 2k and the middle one.
#define WF_Q3_K_MIX(outer, middle, k) ((outer) >> 6 ^ (middle) >> (4 + (k)))

#define WF_DECLARE_PACKING(name, ...)                                                                        \
    wf_pack_fn wf_pack_##name;                                                                               \
    void wf_unpack_##name(float *out, const void *panel, size_t row, size_t n_cols);
WF_BLOCK_TYPES(WF_DECLARE_PACKING)
