// The quantised types that share one layout at every vector level: all but Q8_0.
#pragma once

#include "kernel/kernels.h"

enum { WF_LONG_GROUP = 256 }; // activations that share a scale, for types with blocks of that length

// A stored block is some 32-bit words, and a few fields of scales before or after them.
typedef struct {
    size_t n_values;
    size_t n_points; // of the codebook that its codes index, if it has one
    // A code is a quant plus `offset`, which makes it unsigned.
    int max_code, offset;
    size_t n_words;
    size_t field_bytes, n_fields;
    bool fields_last;  // in the file
    size_t sub_values; // how many share a sub-scale
    bool has_mins;
} wf_block_layout;

// clang-format off
#define WF_BLOCK_TYPES(X) /* values points codes words fields last  sub  mins */                             \
    X(q4_0,    WF_Q4_0,      32,     0,   15,   8,    4,  2, 1, false, 32, false)                            \
    X(q4_1,    WF_Q4_1,      32,     0,   15,   0,    4,  2, 2, false, 32, true)                             \
    X(q5_0,    WF_Q5_0,      32,     0,   31,  16,    5,  2, 1, false, 32, false)                            \
    X(q5_1,    WF_Q5_1,      32,     0,   31,   0,    5,  2, 2, false, 32, true)                             \
    X(iq4_nl,  WF_IQ4_NL,    32,     0,  240, 127,    4,  2, 1, false, 32, false)                            \
    X(mxfp4,   WF_MXFP4,     32,     0,   24,  12,    4,  1, 1, false, 32, false)                            \
    X(q2_k,    WF_Q2_K,     256,     0,    3,   0,   20,  2, 2, true,  16, true)                             \
    X(q3_k,    WF_Q3_K,     256,     0,    7,   4,   27,  2, 1, true,  16, false)                            \
    X(q4_k,    WF_Q4_K,     256,     0,   15,   0,   35,  2, 2, false, 32, true)                             \
    X(q5_k,    WF_Q5_K,     256,     0,   31,   0,   43,  2, 2, false, 32, true)                             \
    X(q6_k,    WF_Q6_K,     256,     0,   63,  32,   52,  2, 1, true,  16, false)                            \
    X(iq4_xs,  WF_IQ4_XS,   256,     0,  240, 127,   33,  2, 2, false, 32, false)                            \
    X(iq3_s,   WF_IQ3_S,    256,   512,   30,  15,   27,  2, 1, false, 32, false)                            \
    X(iq3_xxs, WF_IQ3_XXS,  256,   256,  124,  62,   24,  2, 1, false, 32, false)                            \
    X(iq2_s,   WF_IQ2_S,    256,  1024,   86,  43,   20,  2, 1, false, 16, false)                            \
    X(iq2_xs,  WF_IQ2_XS,   256,   512,   86,  43,   18,  2, 1, false, 16, false)                            \
    X(iq2_xxs, WF_IQ2_XXS,  256,   256,   86,  43,   16,  2, 1, false, 32, false)                            \
    X(iq1_s,   WF_IQ1_S,    256,  2048,   18,   9,   12,  2, 1, false, 32, false)                            \
    X(iq1_m,   WF_IQ1_M,    256,  2048,   18,   9,   14,  2, 0, false, 16, false)
// clang-format on

#define WF_LAYOUT_ROW(name, type, ...) [type] = {__VA_ARGS__},

static WF_INLINE const wf_block_layout *wf_layout_of(wf_type type) {
    static const wf_block_layout LAYOUTS[WF_TYPE_LIMIT] = {WF_BLOCK_TYPES(WF_LAYOUT_ROW)};
    return &LAYOUTS[type];
}

static WF_INLINE bool wf_has_long_blocks(wf_type type) {
    return wf_layout_of(type)->n_values == WF_LONG_GROUP;
}

// Of one row in the file.
static WF_INLINE size_t wf_block_bytes(wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    return 4 * l->n_words + l->n_fields * l->field_bytes;
}
