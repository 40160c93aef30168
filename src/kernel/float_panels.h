// The layout of F32, F16 and BF16 weights, which is the same at every level.
//
//   panel: [column][32 rows], in the file's type
//   input: [token][column], floats
#pragma once

#include "base/floats.h"
#include "kernel/kernels.h"

static WF_INLINE size_t wf_float_bytes(wf_type type) { return type == WF_F32 ? 4 : 2; }

static WF_INLINE float wf_float_at(const void *values, wf_type type, size_t index) {
    if (type == WF_F32) return ((const float *)values)[index];
    const uint16_t half = ((const uint16_t *)values)[index];
    return type == WF_F16 ? wf_f16_to_f32(half) : wf_bf16_to_f32(half);
}

extern const wf_input_format wf_input_floats;

void wf_pack_32_bit(void *panel, const void *rows, size_t n_rows, size_t n_cols);
void wf_pack_16_bit(void *panel, const void *rows, size_t n_rows, size_t n_cols);
void wf_unpack_f32(float *out, const void *panel, size_t row, size_t n_cols);
void wf_unpack_f16(float *out, const void *panel, size_t row, size_t n_cols);
void wf_unpack_bf16(float *out, const void *panel, size_t row, size_t n_cols);
