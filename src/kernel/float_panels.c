#include "kernel/float_panels.h"

#include "base/size.h"
#include "kernel/loops.h"

static void copy_floats(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    (void)n_tokens;
    memcpy((float *)block + token * n_cols, x, n_cols * sizeof *x);
}

const wf_input_format wf_input_floats = {WF_SLOT(copy_floats), WF_GROUP * sizeof(float), 0};

static WF_INLINE void transpose(uint8_t *panel, const uint8_t *rows, size_t n_rows, size_t n_cols,
                                size_t size) {
    enum { STEP = 32 }; // columns at a time, so that both sides stay in L1
    if (n_rows < WF_PANEL_ROWS) memset(panel, 0, WF_PANEL_ROWS * n_cols * size);
    for (size_t first = 0; first < n_cols; first += STEP) {
        const size_t end = wf_min(first + STEP, n_cols);
        for (size_t r = 0; r < n_rows; r++) {
            wf_prefetch_rows(rows, ((n_cols + first) * n_rows + r * STEP) * size, STEP * size);
            for (size_t k = first; k < end; k++)
                memcpy(panel + (k * WF_PANEL_ROWS + r) * size, rows + (r * n_cols + k) * size, size);
        }
    }
}

void wf_pack_32_bit(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    transpose(panel, rows, n_rows, n_cols, 4);
}

void wf_pack_16_bit(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    transpose(panel, rows, n_rows, n_cols, 2);
}

static WF_INLINE void unpack(float *out, const void *panel, size_t row, size_t n_cols, wf_type type) {
    for (size_t k = 0; k < n_cols; k++) out[k] = wf_float_at(panel, type, k * WF_PANEL_ROWS + row);
}

void wf_unpack_f32(float *out, const void *panel, size_t row, size_t n_cols) {
    unpack(out, panel, row, n_cols, WF_F32);
}
void wf_unpack_f16(float *out, const void *panel, size_t row, size_t n_cols) {
    unpack(out, panel, row, n_cols, WF_F16);
}
void wf_unpack_bf16(float *out, const void *panel, size_t row, size_t n_cols) {
    unpack(out, panel, row, n_cols, WF_BF16);
}
