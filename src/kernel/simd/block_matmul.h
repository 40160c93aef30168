// Products with the types of block_types.h: each type's decoder joined to the shared tiles.
//
// Gemm decodes a strip into the cache once for all tokens. Gemv decodes codes as it multiplies them, except
// for the codebook types, where decoding costs far more than the trip through the cache.
//
// A level that fills some types' slots itself defines HAS_OWN_PRODUCTS(type) first.
#pragma once

#include "kernel/simd/block_grids.h"
#include "kernel/simd/block_tiles.h"

#define IS_TOO_LARGE(max_code) (!SIGNED_CODES && (max_code) > MAX_DOT_CODE)

#ifndef HAS_OWN_PRODUCTS // these tiles cannot take large codes in short blocks
#define HAS_OWN_PRODUCTS(type) (IS_TOO_LARGE(wf_layout_of(type)->max_code) && !wf_has_long_blocks(type))
#endif

static WF_INLINE method method_of(wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    const int largest = l->max_code > INT8_MAX ? INT8_MAX : l->max_code;
    return (method){.long_blocks = wf_has_long_blocks(type),
                    .splits = IS_TOO_LARGE(l->max_code),
                    .has_mins = l->has_mins,
                    .offset = offset_of(type),
                    .run_quads = wf_min(longest_run(largest), l->sub_values / 4),
                    .sub_shift = l->sub_values == 16 ? 2 : 3};
}

static WF_INLINE size_t packed_bytes(wf_type type) { return WF_PANEL_ROWS * wf_block_bytes(type); }
static WF_INLINE size_t strip_bytes(wf_type type) {
    return packed_bytes(type) * (wf_has_long_blocks(type) ? 1 : STRIP_GROUPS);
}

static WF_INLINE block_rows rows_of(const strip *s, wf_type type, size_t g, size_t v) {
    return (block_rows){s->words + v * sizeof(u32s) + (wf_has_long_blocks(type) ? 0 : g * packed_bytes(type)),
                        s->row + v * LANES};
}

static WF_INLINE u32s codes_of(const strip *s, wf_type type, size_t g, size_t j, size_t v) {
    return code_quad(rows_of(s, type, g, v), type, wf_has_long_blocks(type) ? g : 0, j);
}

// Each group of each strip fetches its share of the panel's next 256 columns.
static WF_INLINE void fetch_ahead(const strip *s, wf_type type, size_t g) {
    const size_t share = strip_bytes(type) / (WF_PANEL_ROWS / STRIP_ROWS * STRIP_GROUPS);
    const size_t first = strip_bytes(type) + (s->row / STRIP_ROWS * STRIP_GROUPS + g) * share;
    UNROLLED for (size_t at = 0; at < share; at += 64) wf_prefetch(s->words, first + at);
}

static WF_INLINE void decode_scales(const strip *s, wf_type type, size_t g) {
    const wf_block_layout *l = wf_layout_of(type);
    const size_t n_quads = WF_LONG_GROUP / l->sub_values / 4;
    decoded_strip *d = s->decoded;
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        const block_rows w = rows_of(s, type, g, v);
        d->scales[g][v] = block_scale(w, type);
        if (l->has_mins) d->min_weights[g][v] = block_min_weight(w, type);
        if (!wf_has_long_blocks(type)) continue;
        UNROLLED for (size_t k = 0; k < n_quads; k++) {
            UNROLLED for (size_t odd = 0; odd < 2; odd++) {
                const u32s pair = sub_scale_pair(w, type, k, odd);
                d->multipliers[4 * k + odd][v] = multiplier_of(pair, 0);
                d->multipliers[4 * k + odd + 2][v] = multiplier_of(pair, 1);
                d->sum_weights[2 * k + odd][v] =
                    l->has_mins ? sub_min_pair(w, type, k, odd) : scale_words(pair, -offset_of(type));
            }
        }
    }
}

// Where a vector of rows has its pair `i` of points for half `h` of group `g`.
static WF_INLINE uint16_t *place_of(uint16_t *points, wf_type type, size_t g, size_t v, size_t h, size_t i) {
    return points + (((g * STRIP_VECTORS + v) * 2 + h) * point_pairs(type) + i) * 2 * LANES;
}

#define FOR_POINT_PAIRS(i) UNROLLED for (size_t i = 0; (i) < point_pairs(type); (i)++)

// In a pass of its own, since a vector cannot be loaded quickly from narrow stores that are still on their
// way.
static WF_INLINE void find_points(uint16_t *points, const strip *s, wf_type type) {
    ROLLED for (size_t g = 0; g < STRIP_GROUPS; g++) {
        FOR_STRIP(v) UNROLLED for (size_t h = 0; h < 2; h++) FOR_POINT_PAIRS(i) {
            const u32s indices = point_indices(rows_of(s, type, g, v), type, g, h, i);
            memcpy(place_of(points, type, g, v, h, i), &indices, sizeof indices);
        }
    }
    AT_LEVEL(look_up_points)(points, STRIP_ROWS * WF_LONG_GROUP / 8 * point_pairs(type), grid_of(type));
}

static WF_INLINE void decode_grid_strip(const strip *s, wf_type type) {
    const size_t n_points = wf_layout_of(type)->n_points;
    const bool in_registers = n_points <= MAX_TABLE_WORDS;
    _Alignas(64) uint16_t found[STRIP_ROWS * STRIP_QUADS];
    if (!in_registers) find_points(found, s, type);
    ROLLED for (size_t g = 0; g < STRIP_GROUPS; g++) {
        fetch_ahead(s, type, g);
        ROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            const block_rows w = rows_of(s, type, g, v);
            u32s codes[GROUP_QUADS];
            UNROLLED for (size_t h = 0; h < 2; h++) {
                u32s points[2];
                FOR_POINT_PAIRS(i) {
                    points[i] = in_registers ? (u32s)vi_look_up_words(grid_of(type), n_points,
                                                                      (vi)point_indices(w, type, g, h, i))
                                             : u32s_load(place_of(found, type, g, v, h, i));
                }
                grid_codes(codes + 4 * h, points, w, type, g, h);
            }
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) s->decoded->codes[g * GROUP_QUADS + j][v] =
                codes[j];
        }
    }
}

static WF_INLINE void decode_strip(const strip *from, wf_type type) {
    const strip s = *from;
    const method m = method_of(type);
    if (m.long_blocks) decode_scales(&s, type, 0);
    if (wf_layout_of(type)->n_points) {
        decode_grid_strip(&s, type);
        return;
    }
    for (size_t g = 0; g < s.n_groups; g++) {
        fetch_ahead(&s, type, g);
        if (!m.long_blocks) decode_scales(&s, type, g);
        ROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            u32s codes[GROUP_QUADS];
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) codes[j] = codes_of(&s, type, g, j, v);
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) s.decoded->codes[g * GROUP_QUADS + j][v] =
                codes[j];
        }
    }
}

static WF_INLINE void add_packed_group(strip_sums dots, const strip *from, const uint8_t *quants, size_t g,
                                       wf_type type) {
    const method m = method_of(type);
    // Hides the pointer, or words and addresses of one group are kept for the next, until they spill.
    strip here = *from, *s = &here;
    __asm__ volatile("" : "+r"(here.words));
    fetch_ahead(s, type, g);
    if (!m.long_blocks) decode_scales(s, type, g);
    UNROLLED for (size_t first = 0; first < GROUP_QUADS; first += m.run_quads) {
        strip_runs runs;
        FOR_STRIP(v) runs[0][v] = (run_sum){0};
        UNROLLED for (size_t j = first; j < first + m.run_quads; j++) {
            u32s codes[STRIP_VECTORS];
            FOR_STRIP(v) codes[v] = codes_of(s, type, g, j, v);
            add_code_quad(runs, codes, m, quants, j, 1);
        }
        end_run(dots, runs, s, m, g * GROUP_QUADS + first, 1);
    }
}

// Runs `start` on each strip, and then `tiles`, if there are any.
static __attribute__((noinline)) void
AT_LEVEL(for_each_strip)(const wf_product *p, wf_type type, void (*start)(const strip *), tiles_fn *tiles) {
    const method m = method_of(type);
    const size_t n_bytes = strip_bytes(type);
    const size_t input_bytes =
        p->n_tokens * (m.long_blocks ? sizeof(long_input) : STRIP_GROUPS * sizeof(short_input));
    decoded_strip decoded;
    strip s = {.decoded = &decoded, .n_tokens = p->n_tokens};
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
                s.out = p->out + i * p->n_tokens * WF_PANEL_ROWS + s.row;
                start(&s);
                if (tiles) tiles(&s, m);
            }
    }
}

#define DEFINE_BLOCK_PRODUCTS(name, type, n_values, n_points, ...)                                           \
    static void AT_LEVEL(decode_##name)(const strip *s) { decode_strip(s, type); }                           \
    static WF_INLINE u32s codes_##name(const strip *s, size_t quad, size_t v) {                              \
        return codes_of(s, type, quad / GROUP_QUADS, quad % GROUP_QUADS, v);                                 \
    }                                                                                                        \
    static WF_INLINE void add_##name(strip_sums dots, const strip *s, method m, const uint8_t *quants,       \
                                     size_t first_group, size_t n_groups, size_t n_tokens) {                 \
        (void)n_tokens;                                                                                      \
        UNROLLED for (size_t g = 0; g < n_groups; g++)                                                       \
            add_packed_group(dots, s, quants + g * WF_GROUP, first_group + g, type);                         \
        if (m.splits) add_splits(dots[0], s, m, (const long_input *)quants, codes_##name);                   \
    }                                                                                                        \
    static inline void AT_LEVEL(gemv_strip_##name)(const strip *from) {                                      \
        const strip s = *from;                                                                               \
        if (wf_has_long_blocks(type)) decode_scales(&s, type, 0);                                            \
        add_strip_tile(&s, method_of(type), add_##name, 0, 1);                                               \
    }                                                                                                        \
    static void AT_LEVEL(gemv_##name)(const wf_product *p) {                                                 \
        if (n_points)                                                                                        \
            AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(decode_##name), tiles_for(method_of(type)));          \
        else                                                                                                 \
            AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(gemv_strip_##name), NULL);                            \
    }                                                                                                        \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) {                                                 \
        AT_LEVEL(for_each_strip)(p, type, AT_LEVEL(decode_##name), tiles_for(method_of(type)));              \
    }
WF_BLOCK_TYPES(DEFINE_BLOCK_PRODUCTS)

// clang-format off
#define INPUT_FOR(n_values, n_points, max_code)                                                              \
    ((n_values) == WF_GROUP ? &SHORT_INPUT : (n_points) ? &GRID_INPUT :                                      \
     IS_TOO_LARGE(max_code) ? &SPLIT_INPUT : &LONG_INPUT)
// clang-format on

#define FILL_BLOCK_PRODUCTS(name, type, n_values, n_points, max_code, ...)                                   \
    if (!HAS_OWN_PRODUCTS(type)) {                                                                           \
        static const wf_matmul entry = {INPUT_FOR(n_values, n_points, max_code), WF_SLOT(wf_pack_##name),    \
                                        wf_unpack_##name, LEVEL_SLOT(gemv_##name), LEVEL_SLOT(gemm_##name)}; \
        k->matmul[type] = &entry;                                                                            \
    }

static void fill_blocks(wf_kernels *k) { WF_BLOCK_TYPES(FILL_BLOCK_PRODUCTS) }
