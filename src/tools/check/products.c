// Trials of the matrix products. Layouts differ between levels, so a trial goes from the file's rows and
// float activations to the result, through the level's own packing and rounding.
#include "base/random.h"
#include "base/size.h"
#include "format/weights/blocks.h"
#include "kernel/block_panels.h"
#include "tools/check/case.h"

#include <string.h>

// Where a type keeps its F16 scales.
static void draw_scales(wf_case *c, uint8_t *blocks, size_t n_blocks, size_t block_bytes) {
    const wf_block_layout *l = wf_layout_of(c->type == WF_Q8_0 ? WF_Q4_0 : c->type);
    const uint16_t *scales = wf_case_values(c, WF_F16, 2 * n_blocks);
    const size_t n_bytes = wf_type_has_mins(c->type) ? 4 : 2;
    for (size_t b = 0; b < n_blocks; b++) {
        uint8_t *block = blocks + b * block_bytes;
        if (c->type == WF_MXFP4) {
            if (c->timing || c->index % 4) block[0] = (uint8_t)(120 + block[0] % 16);
        } else if (c->type == WF_IQ1_M) {
            block[block_bytes - 1] &= 0xBF; // keeps the scale finite
        } else {
            memcpy(block + (l->fields_last ? block_bytes - n_bytes : 0), &scales[2 * b], n_bytes);
        }
    }
}

// Blocks of any bytes, or all at one extreme, which is where a sum saturates.
static void *draw_blocks(wf_case *c, size_t n_values) {
    static const uint8_t EXTREMES[] = {0x80, 0x7F, 0xFF, 0x00, 0x77};
    const size_t block_values = wf_type_block_values(c->type),
                 block_bytes = wf_type_bytes(c->type, block_values);
    const size_t n_blocks = n_values / block_values, kind = c->timing ? 2 : wf_case_below(c, 5),
                 offset = wf_case_below(c, 4);
    uint8_t *blocks = (uint8_t *)wf_case_memory(c, n_blocks * block_bytes + offset + 8) + offset;
    for (size_t at = 0; at < n_blocks * block_bytes; at += 8) {
        uint64_t bytes = wf_random_next(&c->random);
        if (kind == 1) bytes = 0x7F7F7F7F7F7F7F7F + (bytes & 0x0101010101010101);
        memcpy(blocks + at, &bytes, sizeof bytes);
    }
    for (size_t b = 0; kind == 0 && b < n_blocks; b++)
        memset(blocks + b * block_bytes, EXTREMES[wf_case_below(c, WF_COUNT(EXTREMES))], block_bytes);
    draw_scales(c, blocks, n_blocks, block_bytes);
    return blocks;
}

static size_t draw_columns(wf_case *c, size_t n_tokens) {
    if (c->timing) return 2048;
    // Long enough for several of a kernel's passes, except where that would be slow under an emulator.
    const size_t block_values = wf_type_block_values(c->type);
    const size_t most = block_values > 1 ? (n_tokens > 20 ? 320 : 640) : n_tokens > 8 ? 40 : 300;
    return wf_round_up(1 + wf_case_below(c, most), block_values);
}

static void *draw_panel(wf_case *c, const wf_matmul *m, size_t n_rows, size_t n_cols) {
    const bool quantised = wf_type_block_values(c->type) > 1;
    const void *rows =
        quantised ? draw_blocks(c, n_rows * n_cols) : wf_case_values(c, c->type, n_rows * n_cols);
    void *panel = wf_case_memory(c, WF_PANEL_ROWS * wf_type_bytes(c->type, n_cols));
    m->pack.run(panel, rows, n_rows, n_cols);
    return panel;
}

static size_t input_bytes(const wf_matmul *m, size_t n_tokens, size_t n_cols) {
    return n_tokens * wf_div_up(n_cols, WF_GROUP) * m->input->group_bytes;
}

static wf_product draw_product(wf_case *c, const wf_matmul *m, size_t n_panels, size_t n_tokens) {
    wf_product p = {.n_panels = n_panels, .n_tokens = n_tokens, .n_cols = draw_columns(c, n_tokens)};
    const size_t last_rows =
        c->timing || wf_case_below(c, 2) ? WF_PANEL_ROWS : 1 + wf_case_below(c, WF_PANEL_ROWS);
    for (size_t i = 0; i < n_panels; i++)
        p.panels[i] = draw_panel(c, m, i + 1 < n_panels ? WF_PANEL_ROWS : last_rows, p.n_cols);
    const float *x = wf_case_floats(c, n_tokens * p.n_cols);
    void *input = wf_case_memory(c, input_bytes(m, n_tokens, p.n_cols));
    for (size_t t = n_tokens; t-- > 0;) m->input->prepare.run(input, t, n_tokens, x + t * p.n_cols, p.n_cols);
    p.input = input;
    const size_t n_out = n_panels * n_tokens * WF_PANEL_ROWS;
    p.out = wf_case_expect(c, wf_case_memory(c, n_out * sizeof(float)), n_out, sizeof(float));
    wf_case_describe(c, "%zu panels, %zu columns, %zu tokens", n_panels, p.n_cols, n_tokens);
    return p;
}

static double macs_of(const wf_product *p) {
    return (double)(p->n_panels * WF_PANEL_ROWS * p->n_tokens * p->n_cols);
}

static void try_gemv(wf_case *c, const wf_kernels *k) {
    const wf_matmul *m = k->matmul[c->type];
    const wf_product p = draw_product(c, m, wf_case_size(c, WF_GEMV_PANELS, 2), 1);
    while (wf_case_repeat(c, macs_of(&p))) m->gemv.run(&p);
}

static wf_product_kernel gemm_of(const wf_kernels *k, wf_type type) {
    return wf_gemm_for(k->matmul[type], &k->tile_gemm[type], WF_BLOCK_TOKENS);
}

static void try_gemm(wf_case *c, const wf_kernels *k) {
    const wf_matmul *m = k->matmul[c->type];
    const size_t n_tokens = wf_case_size(c, c->index % 8 == 0 ? WF_BLOCK_TOKENS : 40, WF_BLOCK_TOKENS);
    const wf_product p = draw_product(c, m, WF_GEMM_PANELS, n_tokens);
    while (wf_case_repeat(c, macs_of(&p))) gemm_of(k, c->type).run(&p);
}

static void try_outliers(wf_case *c, const wf_kernels *k) {
    const wf_matmul *m = k->matmul[c->type];
    const bool is_gemv = !c->timing && c->index % 2;
    const size_t n_panels = is_gemv ? 1 + wf_case_below(c, WF_GEMV_PANELS) : WF_GEMM_PANELS;
    wf_product p = draw_product(c, m, n_panels, is_gemv ? 1 : wf_case_size(c, 8, WF_BLOCK_TOKENS));
    memcpy(p.out, wf_case_floats(c, n_panels * p.n_tokens * WF_PANEL_ROWS),
           n_panels * p.n_tokens * WF_PANEL_ROWS * sizeof(float));
    wf_outlier *outliers = wf_case_memory(c, p.n_cols * sizeof *outliers);
    const float *values = wf_case_floats(c, p.n_cols);
    for (size_t column = wf_case_below(c, 4); column < p.n_cols;
         column += 1 + wf_case_below(c, c->timing ? 2 : 24))
        outliers[p.n_outliers++] =
            (wf_outlier){values[column], (uint32_t)column, (uint32_t)wf_case_below(c, p.n_tokens)};
    p.outliers = outliers;
    while (wf_case_repeat(c, (double)(p.n_outliers * n_panels * WF_PANEL_ROWS))) m->add_outliers.run(&p);
}

static void try_pack(wf_case *c, const wf_kernels *k) {
    const wf_matmul *m = k->matmul[c->type];
    const size_t n_rows = wf_case_size(c, WF_PANEL_ROWS, WF_PANEL_ROWS), n_cols = draw_columns(c, 1);
    const size_t n_bytes = WF_PANEL_ROWS * wf_type_bytes(c->type, n_cols);
    uint8_t *panel = draw_panel(c, m, n_rows, n_cols);
    wf_case_expect(c, memcpy(wf_case_memory(c, 64), panel + n_bytes, 64), 16, sizeof(float)); // stays NaN
    float *rows = wf_case_output(c, WF_PANEL_ROWS * n_cols);
    for (size_t r = 0; r < WF_PANEL_ROWS; r++) m->unpack_row(rows + r * n_cols, panel, r, n_cols);
    wf_case_describe(c, "%zu rows, %zu columns", n_rows, n_cols);
    if (!c->timing) return;
    while (wf_case_repeat(c, (double)n_bytes)) m->pack.run(panel, rows, n_rows, n_cols);
}

// Multiplies by the identity, which shows each rounded activation on its own.
static void try_rounding(wf_case *c, const wf_kernels *k) {
    const wf_matmul *m = k->matmul[WF_Q8_0];
    const size_t n_tokens = wf_case_size(c, 24, WF_BLOCK_TOKENS), n_cols = c->timing ? 2048 : WF_GROUP;
    const float *x = wf_case_floats(c, n_tokens * n_cols);
    void *input = wf_case_memory(c, input_bytes(m, n_tokens, n_cols));
    while (wf_case_repeat(c, (double)(n_tokens * n_cols * sizeof *x)))
        for (size_t t = 0; t < n_tokens; t++)
            m->input->prepare.run(input, t, n_tokens, x + t * n_cols, n_cols);
    uint8_t identity[WF_PANEL_ROWS][WF_Q8_0_BYTES] = {{0}};
    for (size_t r = 0; r < WF_PANEL_ROWS; r++) {
        identity[r][1] = 0x3C; // a scale of 1
        identity[r][2 + r] = 1;
    }
    void *panel = wf_case_memory(c, sizeof identity);
    m->pack.run(panel, identity, WF_PANEL_ROWS, WF_GROUP);
    const size_t n_out = n_tokens * WF_GEMM_PANELS * WF_PANEL_ROWS;
    float *out = wf_case_expect(c, wf_case_memory(c, n_out * sizeof *out), n_out, sizeof *out);
    m->gemm.run(&(wf_product){out, {panel, panel}, input, WF_GEMM_PANELS, n_tokens, WF_GROUP, NULL, 0});
    wf_case_describe(c, "%zu tokens", n_tokens);
}

static const char *name_of_gemv(const wf_kernels *k, wf_type type) { return k->matmul[type]->gemv.name; }
static const char *name_of_gemm(const wf_kernels *k, wf_type type) { return gemm_of(k, type).name; }
static const char *name_of_outliers(const wf_kernels *k, wf_type type) {
    return k->matmul[type]->add_outliers.name;
}
static const char *name_of_pack(const wf_kernels *k, wf_type type) { return k->matmul[type]->pack.name; }
static const char *name_of_rounding(const wf_kernels *k, wf_type type) {
    return k->matmul[type]->input->prepare.name;
}

// clang-format off
#define PRODUCTS(name, type, ...)                                                                            \
    {"pack_" #name, try_pack, name_of_pack, type, "GB/s"},                                                   \
    {"gemv_" #name, try_gemv, name_of_gemv, type, "GMAC/s"},                                                 \
    {"gemm_" #name, try_gemm, name_of_gemm, type, "GMAC/s"},
#define OUTLIERS(name, type, ...) {"outliers_" #name, try_outliers, name_of_outliers, type, "GMAC/s"},

static const wf_checked_slot SLOTS[] = {
    {"round_32", try_rounding, name_of_rounding, WF_Q8_0, "GB/s"},
    PRODUCTS(q8_0, WF_Q8_0) PRODUCTS(f32, WF_F32) PRODUCTS(f16, WF_F16) PRODUCTS(bf16, WF_BF16)
    WF_BLOCK_TYPES(PRODUCTS) OUTLIERS(q8_0, WF_Q8_0) WF_BLOCK_TYPES(OUTLIERS)
};
// clang-format on

const wf_checked_slot *wf_product_slot(size_t index) {
    return index < WF_COUNT(SLOTS) ? &SLOTS[index] : NULL;
}
