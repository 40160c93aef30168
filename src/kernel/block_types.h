// The quantised types that share one layout at every vector level: all but Q8_0.
#pragma once

#include "kernel/kernels.h"

// clang-format off
#define WF_BLOCK_TYPES(X)                                                                                    \
    X(q4_0, WF_Q4_0) X(q4_1, WF_Q4_1) X(q5_0, WF_Q5_0) X(q5_1, WF_Q5_1) X(iq4_nl, WF_IQ4_NL)                 \
    X(mxfp4, WF_MXFP4) X(q2_k, WF_Q2_K) X(q3_k, WF_Q3_K) X(q4_k, WF_Q4_K) X(q5_k, WF_Q5_K) X(q6_k, WF_Q6_K)  \
    X(iq4_xs, WF_IQ4_XS) X(iq3_s, WF_IQ3_S) X(iq3_xxs, WF_IQ3_XXS) X(iq2_s, WF_IQ2_S) X(iq2_xs, WF_IQ2_XS)   \
    X(iq2_xxs, WF_IQ2_XXS) X(iq1_s, WF_IQ1_S) X(iq1_m, WF_IQ1_M)
// clang-format on

enum { WF_LONG_GROUP = 256 }; // activations that share a scale, for types with blocks of that length

// wf_type_block_values(type) == WF_LONG_GROUP, as a constant.
#define WF_HAS_LONG_BLOCKS(type) ((type) >= WF_Q2_K && (type) != WF_IQ4_NL && (type) != WF_MXFP4)
#define WF_HAS_CODEBOOK(type)                                                                                \
    ((type) >= WF_IQ2_XXS && (type) != WF_IQ4_NL && (type) != WF_IQ4_XS && (type) != WF_MXFP4)
