// Products with the types of block_types.h: each type's decoder joined to the shared tiles.
//
// Gemm decodes a strip into the cache once for all tokens. Gemv decodes codes as it multiplies them, except
// for the codebook types, where decoding costs far more than the trip through the cache.
#pragma once

#include "kernel/simd/block_decode.h"
#include "kernel/simd/block_tiles.h"

static WF_INLINE method method_of(wf_type type) {
    const wf_block_layout l = wf_layout_of(type);
    const bool two_planes = l.max_code > MAX_DOT_CODE;
    return (method){.long_blocks = WF_HAS_LONG_BLOCKS(type),
                    .two_planes = two_planes,
                    .has_mins = l.has_mins,
                    .offset = l.offset,
                    .run_quads = wf_min(longest_run(two_planes ? 15 : l.max_code), l.sub_values / 4),
                    .sub_shift = l.sub_values == 16 ? 2 : 3};
}

static WF_INLINE size_t packed_bytes(wf_type type) {
    return WF_PANEL_ROWS * wf_block_bytes(wf_layout_of(type));
}
static WF_INLINE size_t strip_bytes(wf_type type) {
    return packed_bytes(type) * (WF_HAS_LONG_BLOCKS(type) ? 1 : STRIP_GROUPS);
}

static WF_INLINE block_rows rows_of(const strip *s, wf_type type, size_t g, size_t v) {
    return (block_rows){s->words + v * sizeof(u32s) + (WF_HAS_LONG_BLOCKS(type) ? 0 : g * packed_bytes(type)),
                        s->row + v * LANES};
}

static WF_INLINE u32s codes_of(const strip *s, wf_type type, size_t g, size_t j, size_t v) {
    return code_quad(rows_of(s, type, g, v), type, WF_HAS_LONG_BLOCKS(type) ? g : 0, j);
}

static WF_INLINE u32s plane_of(u32s codes, method m, size_t plane) {
    return m.two_planes ? codes >> (uint32_t)(4 * plane) & EACH_BYTE(15) : codes;
}

// Each group of each strip fetches its share of the panel's next 256 columns.
static WF_INLINE void fetch_ahead(const strip *s, wf_type type, size_t g) {
    const size_t share = strip_bytes(type) / (WF_PANEL_ROWS / STRIP_ROWS * STRIP_GROUPS);
    const size_t first = strip_bytes(type) + (s->row / STRIP_ROWS * STRIP_GROUPS + g) * share;
    UNROLLED for (size_t at = 0; at < share; at += 64) wf_prefetch(s->words, first + at);
}

static WF_INLINE u32s pair_of(u32s quad, size_t odd) {
    return (u32s)((i16s)(odd ? (u16s)quad : (u16s)quad << 8) >> 8);
}

static WF_INLINE void decode_scales(const strip *s, wf_type type, size_t g) {
    const wf_block_layout l = wf_layout_of(type);
    const size_t n_quads = WF_LONG_GROUP / l.sub_values / 4;
    decoded_strip *d = s->decoded;
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        const block_rows w = rows_of(s, type, g, v);
        d->scales[g][v] = block_scale(w, type);
        if (l.has_mins) d->min_weights[g][v] = block_min_weight(w, type);
        if (!WF_HAS_LONG_BLOCKS(type)) continue;
        UNROLLED for (size_t k = 0; k < n_quads; k++) {
            const u32s scales = sub_scale_quad(w, type, k),
                       mins = l.has_mins ? sub_min_quad(w, type, k) : scales;
            UNROLLED for (size_t odd = 0; odd < 2; odd++) {
                const u32s pair = pair_of(scales, odd);
                d->multipliers[4 * k + odd][v] = multiplier_of(pair, 0);
                d->multipliers[4 * k + odd + 2][v] = multiplier_of(pair, 1);
                d->sum_weights[2 * k + odd][v] =
                    l.has_mins ? pair_of(mins, odd) : (u32s)((u16s)pair * (uint16_t)-l.offset);
            }
        }
    }
}

static WF_INLINE void decode_strip(const strip *from, wf_type type) {
    const strip s = *from;
    const method m = method_of(type);
    if (m.long_blocks) decode_scales(&s, type, 0);
    for (size_t g = 0; g < s.n_groups; g++) {
        fetch_ahead(&s, type, g);
        if (!m.long_blocks) decode_scales(&s, type, g);
        ROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            u32s codes[GROUP_QUADS];
            if (WF_HAS_CODEBOOK(type)) {
                UNROLLED for (size_t e = 0; e < GROUP_QUADS / 2; e++)
                    codebook_quads(codes + 2 * e, rows_of(&s, type, g, v), type, g, e);
            } else {
                UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) codes[j] = codes_of(&s, type, g, j, v);
            }
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) {
                s.decoded->codes[0][g * GROUP_QUADS + j][v] = plane_of(codes[j], m, 0);
                if (m.two_planes) s.decoded->codes[1][g * GROUP_QUADS + j][v] = plane_of(codes[j], m, 1);
            }
        }
    }
}

static WF_INLINE void add_packed_group(strip_sums dots, const strip *from, const uint8_t *quants, size_t g,
                                       wf_type type) {
    const method m = method_of(type);
    if (WF_HAS_CODEBOOK(type)) return; // never called, so not worth compiling
    // Hides the pointer, or words and addresses of one group are kept for the next, until they spill.
    strip here = *from, *s = &here;
    __asm__ volatile("" : "+r"(here.words));
    fetch_ahead(s, type, g);
    if (!m.long_blocks) decode_scales(s, type, g);
    UNROLLED for (size_t first = 0; first < GROUP_QUADS; first += m.run_quads) {
        strip_runs runs[2];
        FOR_STRIP(v) runs[0][0][v] = runs[1][0][v] = (run_sum){0};
        UNROLLED for (size_t j = first; j < first + m.run_quads; j++) {
            u32s planes[2][STRIP_VECTORS];
            FOR_STRIP(v) {
                const u32s codes = codes_of(s, type, g, j, v);
                planes[0][v] = plane_of(codes, m, 0);
                planes[1][v] = plane_of(codes, m, 1);
            }
            add_code_quad(runs[0], planes[0], m, quants + 4 * j, 1);
            if (m.two_planes) add_code_quad(runs[1], planes[1], m, quants + 4 * j, 1);
        }
        end_run(dots, runs[0], s, m, g * GROUP_QUADS + first, 0, 1);
        if (m.two_planes) end_run(dots, runs[1], s, m, g * GROUP_QUADS + first, 1, 1);
    }
}

static void AT_LEVEL(for_each_strip)(const wf_product *p, void (*multiply)(const strip *), size_t n_bytes,
                                     bool long_blocks) {
    const size_t input_bytes =
        p->n_tokens * (long_blocks ? sizeof(long_input) : STRIP_GROUPS * sizeof(short_input));
    decoded_strip decoded;
    strip s = {.decoded = &decoded, .n_tokens = p->n_tokens};
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
    for (size_t k = 0; k * WF_LONG_GROUP < p->n_cols; k++) {
        s.n_groups = wf_min(STRIP_GROUPS, p->n_cols / WF_GROUP - k * STRIP_GROUPS);
        s.input = (const uint8_t *)p->input + k * input_bytes;
        for (size_t i = 0; i < p->n_panels; i++)
            for (s.row = 0; s.row < WF_PANEL_ROWS; s.row += STRIP_ROWS) {
                s.words = (const uint8_t *)p->panels[i] + k * n_bytes + s.row * 4;
                s.out = p->out + i * p->n_tokens * WF_PANEL_ROWS + s.row;
                multiply(&s);
            }
    }
}

#define DEFINE_BLOCK_PRODUCTS(name, type)                                                                    \
    static void AT_LEVEL(gemm_strip_##name)(const strip *s) {                                                \
        decode_strip(s, type);                                                                               \
        tiles_for(method_of(type))(s, method_of(type));                                                      \
    }                                                                                                        \
    static WF_INLINE void add_##name(strip_sums dots, const strip *s, method m, const uint8_t *quants,       \
                                     size_t first_group, size_t n_groups, size_t n_tokens) {                 \
        (void)m, (void)n_tokens;                                                                             \
        UNROLLED for (size_t g = 0; g < n_groups; g++)                                                       \
            add_packed_group(dots, s, quants + g * WF_GROUP, first_group + g, type);                         \
    }                                                                                                        \
    static inline void AT_LEVEL(gemv_strip_##name)(const strip *from) {                                      \
        const strip s = *from;                                                                               \
        if (WF_HAS_LONG_BLOCKS(type)) decode_scales(&s, type, 0);                                            \
        add_strip_tile(&s, method_of(type), add_##name, 0, 1);                                               \
    }                                                                                                        \
    static void AT_LEVEL(gemv_##name)(const wf_product *p) {                                                 \
        AT_LEVEL(for_each_strip)                                                                             \
        (p, WF_HAS_CODEBOOK(type) ? AT_LEVEL(gemm_strip_##name) : AT_LEVEL(gemv_strip_##name),               \
         strip_bytes(type), WF_HAS_LONG_BLOCKS(type));                                                       \
    }                                                                                                        \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) {                                                 \
        AT_LEVEL(for_each_strip)                                                                             \
        (p, AT_LEVEL(gemm_strip_##name), strip_bytes(type), WF_HAS_LONG_BLOCKS(type));                       \
    }
WF_BLOCK_TYPES(DEFINE_BLOCK_PRODUCTS)

#define FILL_BLOCK_PRODUCTS(name, type)                                                                      \
    static const wf_matmul name##_entry = {WF_HAS_LONG_BLOCKS(type) ? &LONG_INPUT : &SHORT_INPUT,            \
                                           WF_SLOT(wf_pack_##name), wf_unpack_##name,                        \
                                           LEVEL_SLOT(gemv_##name), LEVEL_SLOT(gemm_##name)};                \
    k->matmul[type] = &name##_entry;

static void fill_blocks(wf_kernels *k) { WF_BLOCK_TYPES(FILL_BLOCK_PRODUCTS) }
