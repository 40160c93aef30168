// Products with F32, F16 and BF16 weights.
#pragma once

#include "kernel/simd/chains.h"

// Goes along the panels `step` columns at a time, fetching ahead by `lead` bytes.
static WF_INLINE void multiply_floats(const wf_product *p, wf_type type, size_t step, size_t lead) {
    const size_t column_bytes = WF_PANEL_ROWS * wf_float_bytes(type);
    for (size_t k = 0; k < p->n_cols; k += step)
        for (size_t i = 0; i < p->n_panels; i++) {
            const uint8_t *w = (const uint8_t *)p->panels[i] + k * column_bytes;
            for (size_t at = 0; lead && at < step * column_bytes; at += 64) wf_prefetch(w, lead + at);
            AT_LEVEL(run_chains)
            (&(chains){.out = p->out + i * p->n_tokens * WF_PANEL_ROWS,
                       .out_stride = WF_PANEL_ROWS,
                       .x = (const float *)p->input + k,
                       .x_stride = p->n_cols,
                       .w = w,
                       .w_stride = WF_PANEL_ROWS,
                       .type = type,
                       .n_tokens = p->n_tokens,
                       .n_k = wf_min(step, p->n_cols - k),
                       .n_outputs = WF_PANEL_ROWS,
                       .resume = k > 0});
        }
}

// Gemv takes 1 KiB of each panel in turn. Gemm takes 16 KiB, which stays in L1 for all tokens.
static void AT_LEVEL(gemv_f32)(const wf_product *p) { multiply_floats(p, WF_F32, 8, 2048); }
static void AT_LEVEL(gemv_f16)(const wf_product *p) { multiply_floats(p, WF_F16, 16, 2048); }
static void AT_LEVEL(gemv_bf16)(const wf_product *p) { multiply_floats(p, WF_BF16, 16, 2048); }
static void AT_LEVEL(gemm_f32)(const wf_product *p) { multiply_floats(p, WF_F32, 128, 0); }
static void AT_LEVEL(gemm_f16)(const wf_product *p) { multiply_floats(p, WF_F16, 256, 0); }
static void AT_LEVEL(gemm_bf16)(const wf_product *p) { multiply_floats(p, WF_BF16, 256, 0); }
