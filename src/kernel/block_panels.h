// The layout of the types in block_types.h, which is the same at every vector level.
//
// A panel keeps a block's bytes as they are, and transposes them so that a vector's lanes are rows:
//
//   panel: [block] of { [word][32 rows] of 4 bytes, [field][32 rows] of 2 bytes (1 for MXFP4) }
//
// Every format keeps four neighbouring values in one word, a byte apart, so a shift and a mask give a quad
// for each row. Only the fifth bits of Q5_0 and Q5_1 do not, and packing moves them.
#pragma once

#include "kernel/block_types.h"

#define WF_DECLARE_PACKING(name, ...)                                                                        \
    wf_pack_fn wf_pack_##name;                                                                               \
    void wf_unpack_##name(float *out, const void *panel, size_t row, size_t n_cols);
WF_BLOCK_TYPES(WF_DECLARE_PACKING)
