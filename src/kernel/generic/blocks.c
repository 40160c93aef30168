// Products with quantised weights in plain C. This file defines their results. A block's integer sums are
// exact, and each output is one chain of fused multiply-adds over the blocks of its row, from +0.
//
// A panel is its rows as the file has them, and the input is [token][block].
#include "format/weights/blocks.h"
#include "kernel/arithmetic.h"
#include "kernel/block_types.h"
#include "kernel/generic/generic.h"

// A block of input is its quants, and then its scale.
static void round_blocks(int8_t *out, const float *x, size_t n_cols, size_t n) {
    for (const float *end = x + n_cols; x < end; x += n, out += n + sizeof(float)) {
        const float scale = wf_round_group(out, x, n);
        memcpy(out + n, &scale, sizeof scale);
    }
}

static void round_32_generic(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    (void)n_tokens;
    round_blocks((int8_t *)block + token * (n_cols + n_cols / WF_GROUP * sizeof(float)), x, n_cols, WF_GROUP);
}

static void round_256_generic(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    (void)n_tokens;
    round_blocks((int8_t *)block + token * (n_cols + n_cols / WF_LONG_GROUP * sizeof(float)), x, n_cols,
                 WF_LONG_GROUP);
}

static float add_block(float total, const wf_block *w, const int8_t *x, size_t n, bool has_mins) {
    int32_t dot = 0, min_dot = 0;
    for (size_t s = 0; s < n / WF_SUB_VALUES; s++) {
        int32_t products = 0, sum = 0;
        for (size_t i = s * WF_SUB_VALUES; i < (s + 1) * WF_SUB_VALUES; i++) {
            products += w->quants[i] * x[i];
            sum += x[i];
        }
        dot += w->sub_scales[s] * products;
        if (has_mins) min_dot += w->sub_mins[s] * sum;
    }
    float scale;
    memcpy(&scale, x + n, sizeof scale);
    total = fmaf((float)dot * scale, w->scale, total);
    return has_mins ? fmaf((float)min_dot * scale, -w->min_scale, total) : total;
}

static void multiply(const wf_product *p, wf_type type) {
    const size_t n = wf_type_block_values(type), n_blocks = p->n_cols / n,
                 block_bytes = wf_type_bytes(type, n);
    const bool has_mins = wf_type_has_mins(type);
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
    for (size_t i = 0; i < p->n_panels; i++)
        for (size_t r = 0; r < WF_PANEL_ROWS; r++)
            for (size_t b = 0; b < n_blocks; b++) {
                wf_block w;
                wf_block_read(&w, (const uint8_t *)p->panels[i] + (r * n_blocks + b) * block_bytes, type);
                for (size_t t = 0; t < p->n_tokens; t++) {
                    float *out = &p->out[(i * p->n_tokens + t) * WF_PANEL_ROWS + r];
                    *out = add_block(*out, &w,
                                     (const int8_t *)p->input + (t * n_blocks + b) * (n + sizeof(float)), n,
                                     has_mins);
                }
            }
}

static void add_outliers(const wf_product *p, wf_type type) {
    const size_t n = wf_type_block_values(type), n_blocks = p->n_cols / n,
                 block_bytes = wf_type_bytes(type, n);
    const bool has_mins = wf_type_has_mins(type);
    for (size_t i = 0; i < p->n_panels; i++)
        for (size_t r = 0; r < WF_PANEL_ROWS; r++) {
            wf_block w = {0};
            size_t block = SIZE_MAX;
            for (const wf_outlier *o = p->outliers; o < p->outliers + p->n_outliers; o++) {
                if (o->column / n != block) {
                    block = o->column / n;
                    wf_block_read(&w, (const uint8_t *)p->panels[i] + (r * n_blocks + block) * block_bytes,
                                  type);
                }
                const size_t at = o->column % n, sub = at / WF_SUB_VALUES;
                const float quant = w.quants[at], step = w.scale * (float)w.sub_scales[sub];
                const float weight =
                    has_mins ? fmaf(quant, step, -w.min_scale * (float)w.sub_mins[sub]) : quant * step;
                float *out = &p->out[(i * p->n_tokens + o->token) * WF_PANEL_ROWS + r];
                *out = fmaf(o->value, weight, *out);
            }
        }
}

static void copy_rows(uint8_t *panel, const void *rows, size_t n_rows, size_t row_bytes) {
    memcpy(panel, rows, n_rows * row_bytes);
    memset(panel + n_rows * row_bytes, 0, (WF_PANEL_ROWS - n_rows) * row_bytes);
}

#define DEFINE_PRODUCT(name, type, ...)                                                                      \
    static void pack_##name##_generic(void *panel, const void *rows, size_t n_rows, size_t n_cols) {         \
        copy_rows(panel, rows, n_rows, wf_type_bytes(type, n_cols));                                         \
    }                                                                                                        \
    static void unpack_##name(float *out, const void *panel, size_t row, size_t n_cols) {                    \
        wf_decode(out, (const uint8_t *)panel + row * wf_type_bytes(type, n_cols), type, n_cols);            \
    }                                                                                                        \
    static void matmul_##name##_generic(const wf_product *p) { multiply(p, type); }                          \
    static void outliers_##name##_generic(const wf_product *p) { add_outliers(p, type); }

#define FILL_PRODUCT(name, type, n_values, ...)                                                              \
    static const wf_matmul name##_entry = {(n_values) == WF_LONG_GROUP ? &INPUT_256 : &INPUT_32,             \
                                           WF_SLOT(pack_##name##_generic),                                   \
                                           unpack_##name,                                                    \
                                           WF_SLOT(matmul_##name##_generic),                                 \
                                           WF_SLOT(matmul_##name##_generic),                                 \
                                           WF_SLOT(outliers_##name##_generic)};                              \
    k->matmul[type] = &name##_entry;

DEFINE_PRODUCT(q8_0, WF_Q8_0, 32)
WF_BLOCK_TYPES(DEFINE_PRODUCT)

void wf_fill_generic_blocks(wf_kernels *k) {
    static const wf_input_format INPUT_32 = {WF_SLOT(round_32_generic), WF_GROUP + sizeof(float), 0};
    static const wf_input_format INPUT_256 = {WF_SLOT(round_256_generic), WF_GROUP + 1, 0};
    FILL_PRODUCT(q8_0, WF_Q8_0, 32)
    WF_BLOCK_TYPES(FILL_PRODUCT)
}
