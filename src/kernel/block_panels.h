// The layout of the types in block_types.h, which is the same at every vector level.
//
// A stored block is some 32-bit words, and a few bytes of scales before or after them. A panel keeps the
// bytes as they are, and transposes them so that a vector's lanes are rows:
//
//   panel: [block] of { [word][32 rows] of 4 bytes, [field][32 rows] of 2 bytes (1 for MXFP4) }
//
// Every format keeps four neighbouring values in one word, a byte apart, so a shift and a mask give a quad
// for each row. Only the fifth bits of Q5_0 and Q5_1 do not, and packing moves them.
#pragma once

#include "kernel/block_types.h"

typedef struct {
    size_t n_values;
    size_t n_words;
    size_t field_bytes, n_fields;
    bool fields_last; // in the file
    // A code is a quant plus `offset`, which makes it unsigned.
    int offset, max_code;
    size_t sub_values; // how many share a sub-scale
    bool has_mins;
} wf_block_layout;

static WF_INLINE wf_block_layout wf_layout_of(wf_type type) {
    // clang-format off
    switch (type) { //                          values words fields last   codes    sub mins
    case WF_Q4_0:    return (wf_block_layout){  32,  4, 2, 1, false,   8,  15, 32, false};
    case WF_Q4_1:    return (wf_block_layout){  32,  4, 2, 2, false,   0,  15, 32, true};
    case WF_Q5_0:    return (wf_block_layout){  32,  5, 2, 1, false,  16,  31, 32, false};
    case WF_Q5_1:    return (wf_block_layout){  32,  5, 2, 2, false,   0,  31, 32, true};
    case WF_IQ4_NL:  return (wf_block_layout){  32,  4, 2, 1, false, 127, 240, 32, false};
    case WF_MXFP4:   return (wf_block_layout){  32,  4, 1, 1, false,  12,  24, 32, false};
    case WF_Q2_K:    return (wf_block_layout){ 256, 20, 2, 2, true,    0,   3, 16, true};
    case WF_Q3_K:    return (wf_block_layout){ 256, 27, 2, 1, true,    4,   7, 16, false};
    case WF_Q4_K:    return (wf_block_layout){ 256, 35, 2, 2, false,   0,  15, 32, true};
    case WF_Q5_K:    return (wf_block_layout){ 256, 43, 2, 2, false,   0,  31, 32, true};
    case WF_Q6_K:    return (wf_block_layout){ 256, 52, 2, 1, true,   32,  63, 16, false};
    case WF_IQ4_XS:  return (wf_block_layout){ 256, 33, 2, 2, false, 127, 240, 32, false};
    case WF_IQ3_S:   return (wf_block_layout){ 256, 27, 2, 1, false,  15,  30, 32, false};
    case WF_IQ3_XXS: return (wf_block_layout){ 256, 24, 2, 1, false,  62, 124, 32, false};
    case WF_IQ2_S:   return (wf_block_layout){ 256, 20, 2, 1, false,  43,  86, 16, false};
    case WF_IQ2_XS:  return (wf_block_layout){ 256, 18, 2, 1, false,  43,  86, 16, false};
    case WF_IQ2_XXS: return (wf_block_layout){ 256, 16, 2, 1, false,  43,  86, 32, false};
    case WF_IQ1_S:   return (wf_block_layout){ 256, 12, 2, 1, false,   9,  18, 32, false};
    default:         return (wf_block_layout){ 256, 14, 2, 0, false,   9,  18, 16, false}; // IQ1_M
    }
    // clang-format on
}

// Of one row in the file.
static WF_INLINE size_t wf_block_bytes(wf_block_layout l) {
    return 4 * l.n_words + l.n_fields * l.field_bytes;
}

#define WF_DECLARE_PACKING(name, type)                                                                       \
    wf_pack_fn wf_pack_##name;                                                                               \
    void wf_unpack_##name(float *out, const void *panel, size_t row, size_t n_cols);
WF_BLOCK_TYPES(WF_DECLARE_PACKING)
