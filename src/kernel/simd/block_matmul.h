// Products with the types of block_types.h: each type's decoder joined to the shared tiles.
//
// Many tokens share a strip that is decoded into the cache. One or a few are multiplied straight from the
// panel. For the codebook types that is only one, since decoding costs far more than the trip through the
// cache.
//
// A level that fills some types' slots itself defines HAS_OWN_PRODUCTS(type) first.
#pragma once

#include "kernel/simd/block_columns.h"
#include "kernel/simd/block_packed.h"

#ifndef HAS_OWN_PRODUCTS // these tiles cannot take large codes in short blocks
#define HAS_OWN_PRODUCTS(type) (IS_TOO_LARGE(wf_layout_of(type)->max_code) && !wf_has_long_blocks(type))
#endif

// Aims a strip at its share of the block that comes two after block `k` of panel `i`. The next block would
// come too late, and a whole round of panels would not fit L1.
static WF_INLINE void aim_fetcher(strip *s, const wf_product *p, wf_type type, size_t i, size_t k) {
    for (i += 2; i >= p->n_panels; i -= p->n_panels) k++;
    s->fetch->base = p->panels[i];
    s->fetch->at = k * strip_bytes(type) + s->row / STRIP_ROWS * strip_share(type);
    s->fetch_end = wf_layout_of(type)->n_points ? 0 : s->fetch->at + strip_share(type);
}

// Aims a strip of block `k` at its share of the next block of every panel.
static WF_INLINE void aim_panel_fetcher(strip *s, wf_type type, size_t i, size_t k) {
    enum { LEAD = 1024 }; // bytes, so that the first panel's block is whole when its turn comes
    const size_t n_before = i * (WF_PANEL_ROWS / STRIP_ROWS) + s->row / STRIP_ROWS;
    panel_fetcher *f = s->fetch_panels;
    f->at = (k + 1) * strip_bytes(type) + LEAD + n_before * strip_share(type) * f->step / 64;
}

// Runs `start` on each strip, and then `tiles`, if there are any.
static __attribute__((noinline)) void
AT_LEVEL(for_each_strip)(const wf_product *p, wf_type type, void (*start)(const strip *), tiles_fn *tiles) {
    const method m = method_of(type);
    const size_t n_bytes = strip_bytes(type);
    const size_t input_bytes = p->n_tokens * input_size(m) * (m.long_blocks ? 1 : STRIP_GROUPS);
    decoded_strip decoded;
    const size_t n_steps = STRIP_GROUPS * wf_div_up(p->n_tokens, STRIP_TOKENS);
    fetcher fetch = {.step = wf_round_up(wf_div_up(strip_share(type), n_steps), 64)};
    panel_fetcher fetch_panels = {.panels = p->panels, .n_panels = p->n_panels, .step = 64 / p->n_panels};
    strip s = {.decoded = &decoded, .n_tokens = p->n_tokens, .fetch = &fetch, .fetch_panels = &fetch_panels};
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
    for (size_t k = 0; k * WF_LONG_GROUP < p->n_cols; k++) {
        s.n_groups = wf_min(STRIP_GROUPS, p->n_cols / WF_GROUP - k * STRIP_GROUPS);
        s.input = (const uint8_t *)p->input + k * input_bytes;
        if (m.splits)
            s.splits =
                (const split_quads *)((const uint8_t *)p->input + p->n_cols / WF_LONG_GROUP * input_bytes) +
                k * p->n_tokens;
        for (size_t i = 0; i < p->n_panels; i++)
            for (s.row = 0; s.row < WF_PANEL_ROWS; s.row += STRIP_ROWS) {
                s.words = (const uint8_t *)p->panels[i] + k * n_bytes + s.row * 4;
                if (TILES_FETCH && tiles) aim_fetcher(&s, p, type, i, k);
                if (TILES_FETCH && !tiles) aim_panel_fetcher(&s, type, i, k);
                s.out = p->out + i * p->n_tokens * WF_PANEL_ROWS + s.row;
                start(&s);
                if (tiles) tiles(&s, m);
            }
    }
}

#define DEFINE_BLOCK_PRODUCTS(name, type, n_values, n_points, ...)                                           \
    static inline void AT_LEVEL(round_for_##name)(void *block, size_t token, size_t n_tokens,                \
                                                  const float *x, size_t n_cols) {                           \
        round_centred(block, token, n_tokens, x, n_cols, type, method_of(type).run_quads);                   \
    }                                                                                                        \
    static void AT_LEVEL(decode_##name)(const strip *s) { decode_strip(s, type); }                           \
    static WF_INLINE u32s codes_##name(const strip *s, size_t quad, size_t v) {                              \
        return codes_of(s, type, quad / GROUP_QUADS, quad % GROUP_QUADS, v);                                 \
    }                                                                                                        \
    static WF_INLINE void add_##name(strip_sums dots, const strip *s, method m, const uint8_t *quants,       \
                                     size_t first_group, size_t n_groups, size_t n_tokens) {                 \
        add_packed(dots, s, quants, first_group, n_groups, type, n_tokens);                                  \
        UNROLLED for (size_t t = 0; t < n_tokens; t++)                                                       \
            add_splits(dots[t], s, m, (const long_input *)quants + t, codes_##name);                         \
    }                                                                                                        \
    static inline void AT_LEVEL(gemv_strip_##name)(const strip *from) {                                      \
        multiply_packed(from, type, add_##name, true);                                                       \
    }                                                                                                        \
    static void AT_LEVEL(gemv_##name)(const wf_product *p) {                                                 \
        AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(gemv_strip_##name), NULL);                                \
    }                                                                                                        \
    static inline void AT_LEVEL(few_tokens_##name)(const strip *s) {                                         \
        multiply_packed(s, type, add_##name, false);                                                         \
    }                                                                                                        \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) {                                                 \
        if (!(n_points) && p->n_tokens > 1 && p->n_tokens <= FEW_TOKENS)                                     \
            AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(few_tokens_##name), NULL);                            \
        else                                                                                                 \
            AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(decode_##name), tiles_for(method_of(type)));          \
    }
WF_BLOCK_TYPES(DEFINE_BLOCK_PRODUCTS)

// clang-format off
#define INPUT_FOR(n_values, n_points, max_code)                                                              \
    ((n_values) == WF_GROUP ? &SHORT_INPUT : (n_points) ? &GRID_INPUT :                                      \
     IS_TOO_LARGE(max_code) ? &SPLIT_INPUT : &LONG_INPUT)
// clang-format on

#define FILL_BLOCK_PRODUCTS(name, type, n_values, n_points, max_code, offset, ...)                           \
    if (!HAS_OWN_PRODUCTS(type)) {                                                                           \
        static const wf_input_format centred = {                                                             \
            LEVEL_SLOT(round_for_##name),                                                                    \
            (n_values) == WF_GROUP ? sizeof(short_input) : sizeof(centred_input) / STRIP_GROUPS, n_values};  \
        static const wf_matmul entry = {                                                                     \
            IS_CENTRED(max_code, offset) ? &centred : INPUT_FOR(n_values, n_points, max_code),               \
            WF_SLOT(wf_pack_##name),                                                                         \
            wf_unpack_##name,                                                                                \
            LEVEL_SLOT(gemv_##name),                                                                         \
            LEVEL_SLOT(gemm_##name),                                                                         \
            LEVEL_SLOT(outliers_##name)};                                                                    \
        k->matmul[type] = &entry;                                                                            \
    }

static void fill_blocks(wf_kernels *k) { WF_BLOCK_TYPES(FILL_BLOCK_PRODUCTS) }
