// Every quantised type as integers. A block's value i is
//
//   scale * sub_scales[i / 16] * quants[i] - min_scale * sub_mins[i / 16]
//
// Products are defined on this form, and so is decoding. Powers of two are in `scale`. Types with blocks of
// 32 have sub-scales and sub-minimums of 1, and a type without minimums has a `min_scale` of 0.
#pragma once

#include "format/weights/types.h"

enum { WF_MAX_BLOCK_VALUES = 256, WF_SUB_VALUES = 16 };

typedef struct {
    float scale, min_scale;
    int8_t quants[WF_MAX_BLOCK_VALUES];
    int8_t sub_scales[WF_MAX_BLOCK_VALUES / WF_SUB_VALUES];
    uint8_t sub_mins[WF_MAX_BLOCK_VALUES / WF_SUB_VALUES];
} wf_block;

// Reads one stored block, at any alignment, into the first wf_type_block_values of `out`.
void wf_block_read(wf_block *out, const void *stored, wf_type type);
// The reverse, for all types but MXFP4 and IQ1 to IQ3. The type can store every number of `block`.
void wf_block_write(void *stored, const wf_block *block, wf_type type);
bool wf_type_has_mins(wf_type type);
