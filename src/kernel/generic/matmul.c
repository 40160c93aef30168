// The matrix products in plain C. This file defines their results: each output is one chain of fused
// multiply-adds along its row, from +0.
#include "kernel/arithmetic.h"
#include "kernel/generic/generic.h"
#include "kernel/levels.h"

// Q8_0. A panel is its rows as the file has them, and the input is [token][group].

typedef struct {
    int8_t quants[WF_GROUP];
    float scale;
} input_group;

static void round_32_generic(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    (void)n_tokens;
    input_group *out = (input_group *)block + token * (n_cols / WF_GROUP);
    for (const float *end = x + n_cols; x < end; x += WF_GROUP, out++) {
        uint32_t amax_bits = 0;
        for (int i = 0; i < WF_GROUP; i++) {
            const uint32_t bits = wf_float_bits(x[i]) & 0x7FFFFFFF;
            if (bits > amax_bits) amax_bits = bits;
        }
        const wf_group_scale s = wf_scale_group(amax_bits);
        *out = (input_group){.scale = s.scale};
        if (s.multiplier == 0) continue;
        // Adding WF_MAGIC leaves no bits for a fraction, so it rounds to nearest even.
        for (int i = 0; i < WF_GROUP; i++)
            out->quants[i] = (int8_t)(x[i] * s.multiplier + WF_MAGIC - WF_MAGIC);
    }
}

static void pack_q8_0_generic(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    const size_t row_bytes = wf_type_bytes(WF_Q8_0, n_cols);
    memcpy(panel, rows, n_rows * row_bytes);
    memset((uint8_t *)panel + n_rows * row_bytes, 0, (WF_PANEL_ROWS - n_rows) * row_bytes);
}

static void unpack_q8_0(float *out, const void *panel, size_t row, size_t n_cols) {
    wf_decode(out, (const uint8_t *)panel + row * wf_type_bytes(WF_Q8_0, n_cols), WF_Q8_0, n_cols);
}

static float dot_q8_0(const int8_t *row, const input_group *x, size_t n_groups) {
    float sum = 0;
    for (size_t g = 0; g < n_groups; g++, row += WF_Q8_0_BYTES) {
        uint16_t weight_scale;
        memcpy(&weight_scale, row, sizeof weight_scale);
        int32_t dot = 0;
        for (int i = 0; i < WF_GROUP; i++) dot += row[2 + i] * x[g].quants[i];
        sum = fmaf((float)dot * x[g].scale, wf_f16_to_f32(weight_scale), sum);
    }
    return sum;
}

static void matmul_q8_0_generic(const wf_product *p) {
    const size_t n_groups = p->n_cols / WF_GROUP;
    float *out = p->out;
    for (size_t i = 0; i < p->n_panels; i++)
        for (size_t t = 0; t < p->n_tokens; t++)
            for (size_t r = 0; r < WF_PANEL_ROWS; r++)
                *out++ = dot_q8_0((const int8_t *)p->panels[i] + r * n_groups * WF_Q8_0_BYTES,
                                  (const input_group *)p->input + t * n_groups, n_groups);
}

// Floats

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
    static const wf_input_format groups = {WF_SLOT(round_32_generic), sizeof(input_group)};
    static const wf_matmul q8_0 = {&groups, WF_SLOT(pack_q8_0_generic), unpack_q8_0,
                                   WF_SLOT(matmul_q8_0_generic), WF_SLOT(matmul_q8_0_generic)};
    static const wf_matmul f32 = {&wf_input_floats, WF_SLOT(wf_pack_32_bit), wf_unpack_f32,
                                  WF_SLOT(matmul_f32_generic), WF_SLOT(matmul_f32_generic)};
    static const wf_matmul f16 = {&wf_input_floats, WF_SLOT(wf_pack_16_bit), wf_unpack_f16,
                                  WF_SLOT(matmul_f16_generic), WF_SLOT(matmul_f16_generic)};
    static const wf_matmul bf16 = {&wf_input_floats, WF_SLOT(wf_pack_16_bit), wf_unpack_bf16,
                                   WF_SLOT(matmul_bf16_generic), WF_SLOT(matmul_bf16_generic)};
    k->matmul[WF_Q8_0] = &q8_0;
    k->matmul[WF_F32] = &f32;
    k->matmul[WF_F16] = &f16;
    k->matmul[WF_BF16] = &bf16;
    k->ops = &wf_ops_generic;
}
