// Products with float weights in plain C. This file defines their results: each output is one chain of fused
// multiply-adds along its row, from +0.
#include "kernel/arithmetic.h"
#include "kernel/generic/generic.h"
#include "kernel/levels.h"

static void matmul_floats(const wf_product *p, wf_type type) {
    const float *x = p->input;
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
    for (size_t i = 0; i < p->n_panels; i++)
        for (size_t k = 0; k < p->n_cols; k++) {
            float column[WF_PANEL_ROWS], *out = p->out + i * p->n_tokens * WF_PANEL_ROWS;
            for (size_t r = 0; r < WF_PANEL_ROWS; r++)
                column[r] = wf_float_at(p->panels[i], type, k * WF_PANEL_ROWS + r);
            for (size_t t = 0; t < p->n_tokens; t++, out += WF_PANEL_ROWS)
                for (size_t r = 0; r < WF_PANEL_ROWS; r++)
                    out[r] = fmaf(x[t * p->n_cols + k], column[r], out[r]);
        }
}

static void matmul_f32_generic(const wf_product *p) { matmul_floats(p, WF_F32); }
static void matmul_f16_generic(const wf_product *p) { matmul_floats(p, WF_F16); }
static void matmul_bf16_generic(const wf_product *p) { matmul_floats(p, WF_BF16); }

void wf_fill_generic(wf_kernels *k) {
    static const wf_matmul f32 = {&wf_input_floats,
                                  WF_SLOT(wf_pack_32_bit),
                                  wf_unpack_f32,
                                  WF_SLOT(matmul_f32_generic),
                                  WF_SLOT(matmul_f32_generic),
                                  {0}};
    static const wf_matmul f16 = {&wf_input_floats,
                                  WF_SLOT(wf_pack_16_bit),
                                  wf_unpack_f16,
                                  WF_SLOT(matmul_f16_generic),
                                  WF_SLOT(matmul_f16_generic),
                                  {0}};
    static const wf_matmul bf16 = {&wf_input_floats,
                                   WF_SLOT(wf_pack_16_bit),
                                   wf_unpack_bf16,
                                   WF_SLOT(matmul_bf16_generic),
                                   WF_SLOT(matmul_bf16_generic),
                                   {0}};
    wf_fill_generic_blocks(k);
    k->matmul[WF_F32] = &f32;
    k->matmul[WF_F16] = &f16;
    k->matmul[WF_BF16] = &bf16;
    k->ops = &wf_ops_generic;
    k->cache_products = &wf_cache_products_generic;
}
