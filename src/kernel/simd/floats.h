// Every slot that works on floats alone, for a level that brings a new vector width.
#pragma once

#include "kernel/outliers.h"
#include "kernel/simd/attention.h"
#include "kernel/simd/delta_rule.h"
#include "kernel/simd/float_matmul.h"
#include "kernel/simd/rows.h"

static size_t AT_LEVEL(split_outliers)(const wf_split *s) { return wf_split_outliers(s); }

static void fill_floats(wf_kernels *k) {
    static const wf_vector_ops ops = {
        .rms_norm = LEVEL_SLOT(rms_norm),
        .layer_norm = LEVEL_SLOT(layer_norm),
        .softmax = LEVEL_SLOT(softmax),
        .rope = LEVEL_SLOT(rope),
        .swiglu = LEVEL_SLOT(swiglu),
        .rope_halves = LEVEL_SLOT(rope_halves),
        .multiply = LEVEL_SLOT(multiply),
        .sigmoid_gate = LEVEL_SLOT(sigmoid_gate),
        .swiglu_clamped = LEVEL_SLOT(swiglu_clamped),
        .scale = LEVEL_SLOT(scale),
        .soft_cap = LEVEL_SLOT(soft_cap),
        .decay = LEVEL_SLOT(decay),
        .convolve = LEVEL_SLOT(convolve),
        .gelu_tanh = LEVEL_SLOT(gelu_tanh),
        .gelu_erf = LEVEL_SLOT(gelu_erf),
        .to_f16 = LEVEL_SLOT(to_f16),
        .split_outliers = LEVEL_SLOT(split_outliers),
        .store_rows = LEVEL_SLOT(store_rows),
        .dot_rows = LEVEL_SLOT(dot_rows),
        .add_weighted = LEVEL_SLOT(add_weighted),
        .attend = LEVEL_SLOT(attend),
        .fold = LEVEL_SLOT(fold),
        .delta_rule = LEVEL_SLOT(delta_rule),
    };
    static const wf_matmul f32 = {&wf_input_floats,     WF_SLOT(wf_pack_32_bit), wf_unpack_f32,
                                  LEVEL_SLOT(gemv_f32), LEVEL_SLOT(gemm_f32),    {0}};
    static const wf_matmul f16 = {&wf_input_floats,     WF_SLOT(wf_pack_16_bit), wf_unpack_f16,
                                  LEVEL_SLOT(gemv_f16), LEVEL_SLOT(gemm_f16),    {0}};
    static const wf_matmul bf16 = {&wf_input_floats,      WF_SLOT(wf_pack_16_bit), wf_unpack_bf16,
                                   LEVEL_SLOT(gemv_bf16), LEVEL_SLOT(gemm_bf16),   {0}};
    k->ops = &ops;
    k->matmul[WF_F32] = &f32;
    k->matmul[WF_F16] = &f16;
    k->matmul[WF_BF16] = &bf16;
}
