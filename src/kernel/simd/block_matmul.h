// Products with the types of block_types.h. One body serves them all, specialised by a constant type.
//
// It works on a strip of two vectors of rows, 256 columns at a time. Gemm decodes those codes into the cache
// once for all tokens; gemv decodes them as it goes. Codes are unsigned, and the offset that made them so
// comes out through the sums of the activations, as a type's minimums do.
#pragma once

#include "kernel/simd/block_decode.h"
#include "kernel/simd/block_input.h"

enum {
    STRIP_VECTORS = 2,
    STRIP_ROWS = STRIP_VECTORS * LANES,
    STRIP_GROUPS = WF_LONG_GROUP / WF_GROUP,
    GROUP_QUADS = WF_GROUP / 4,
    STRIP_TOKENS = N_REGISTERS >= 32 ? 6 : 4,
};

#define FOR_STRIP(v) UNROLLED for (size_t v = 0; (v) < STRIP_VECTORS; (v)++)
#define FOR_TILE(t, v) UNROLLED for (size_t t = 0; (t) < n_tokens; (t)++) FOR_STRIP(v)

// How a run of quads is summed, and joins the block's sum with its sub-scale

#ifdef MAX_DOT_CODE
static WF_INLINE size_t longest_run(int max_code) { return max_code ? GROUP_QUADS : 0; }
static WF_INLINE u32s add_to_run(u32s run, u32s codes, u32s quad) {
    return (u32s)vi_add_dot((vi)run, (vi)codes, (vi)quad);
}
static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    return (u32s)((i32s)(which ? pair : pair << 16) >> 16);
}
static WF_INLINE u32s scale_run(u32s run, u32s multiplier, int shift) { return run * multiplier << shift; }
static WF_INLINE u32s widen_run(u32s run, int shift) { return run << shift; }
#else
// Without a dot instruction, a run is as many quads as cannot overflow sums of 16 bits.
#define MAX_DOT_CODE 127

static WF_INLINE size_t longest_run(int max_code) {
    const int fits = INT16_MAX / (2 * 127 * max_code);
    return fits >= 8 ? 8 : fits >= 4 ? 4 : fits >= 2 ? 2 : 1;
}

static WF_INLINE u32s add_to_run(u32s run, u32s codes, u32s quad) {
    return (u32s)((u16s)run + (u16s)vi_dot_bytes((vi)codes, (vi)quad));
}

static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    static const uint32_t PLACES[16] = {0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12};
    return shuffle_bytes(pair, u32s_load(PLACES) * EACH_BYTE(1) + (which ? 0x03020302 : 0x01000100));
}

static WF_INLINE u32s scale_run(u32s run, u32s multiplier, int shift) {
    return dot_words(run, (u32s)((u16s)multiplier << shift));
}
static WF_INLINE u32s widen_run(u32s run, int shift) {
    return dot_words(run, u32s_set(0x00010001u << shift));
}
#endif

// Codes too large for the multiply go as two planes of four bits.
static WF_INLINE size_t planes_of(wf_type type) { return wf_layout_of(type).max_code > MAX_DOT_CODE ? 2 : 1; }

static WF_INLINE u32s plane_of(u32s codes, wf_type type, size_t plane) {
    return planes_of(type) == 1 ? codes : codes >> (uint32_t)(4 * plane) & EACH_BYTE(15);
}

// A strip

typedef struct {
    u32s codes[STRIP_GROUPS][2][GROUP_QUADS][STRIP_VECTORS]; // for gemm; the second index is the plane
    u32s multipliers[16][STRIP_VECTORS];                     // the sub-scales
    u32s sum_weights[8][STRIP_VECTORS]; // pairs that multiply the input's sums: sub-minimums, or the offset's
    vf scales[STRIP_GROUPS][STRIP_VECTORS], min_weights[STRIP_GROUPS][STRIP_VECTORS]; // of each block
} decoded_strip;

typedef struct {
    const uint8_t *blocks;
    size_t row, n_groups;
    const uint8_t *input; // the first token's first block
    size_t n_tokens;
    float *out;
} strip;

static WF_INLINE size_t packed_bytes(wf_type type) {
    return WF_PANEL_ROWS * wf_block_bytes(wf_layout_of(type));
}
static WF_INLINE size_t input_bytes(wf_type type) {
    return WF_HAS_LONG_BLOCKS(type) ? sizeof(long_input) : sizeof(short_input);
}

static WF_INLINE block_rows rows_of(const strip *s, wf_type type, size_t g, size_t v) {
    return (block_rows){s->blocks + (WF_HAS_LONG_BLOCKS(type) ? 0 : g * packed_bytes(type)),
                        s->row + v * LANES};
}

static WF_INLINE u32s codes_of(const strip *s, wf_type type, size_t g, size_t j, size_t v) {
    return code_quad(rows_of(s, type, g, v), type, WF_HAS_LONG_BLOCKS(type) ? g : 0, j);
}

// Each group of each strip fetches its share of the panel's next 256 columns.
static WF_INLINE void fetch_ahead(const strip *s, wf_type type, size_t g) {
    const size_t step = packed_bytes(type) * (WF_HAS_LONG_BLOCKS(type) ? 1 : STRIP_GROUPS);
    const size_t share = step / (WF_PANEL_ROWS / STRIP_ROWS * STRIP_GROUPS);
    const size_t first = step + (s->row / STRIP_ROWS * STRIP_GROUPS + g) * share;
    UNROLLED for (size_t at = 0; at < share; at += 64) wf_prefetch(s->blocks, first + at);
}

static WF_INLINE u32s pair_of(u32s quad, size_t odd) {
    return (u32s)((i16s)(odd ? (u16s)quad : (u16s)quad << 8) >> 8);
}

static WF_INLINE void decode_scales(decoded_strip *d, const strip *s, wf_type type, size_t g) {
    const wf_block_layout l = wf_layout_of(type);
    FOR_STRIP(v) {
        const block_rows w = rows_of(s, type, g, v);
        d->scales[g][v] = block_scale(w, type);
        if (l.has_mins) d->min_weights[g][v] = block_min_weight(w, type);
        if (!WF_HAS_LONG_BLOCKS(type)) continue;
        UNROLLED for (size_t i = 0; i < WF_LONG_GROUP / l.sub_values / 2; i++) {
            const u32s pair = pair_of(sub_scale_quad(w, type, i / 2), i % 2);
            d->multipliers[i / 2 * 4 + i % 2][v] = multiplier_of(pair, 0);
            d->multipliers[i / 2 * 4 + i % 2 + 2][v] = multiplier_of(pair, 1);
            d->sum_weights[i][v] = l.has_mins ? pair_of(sub_min_quad(w, type, i / 2), i % 2)
                                              : (u32s)((u16s)pair * (uint16_t)-l.offset);
        }
    }
}

static WF_INLINE void decode_strip(decoded_strip *d, const strip *s, wf_type type) {
    for (size_t g = 0; g < s->n_groups; g++) {
        fetch_ahead(s, type, g);
        if (!WF_HAS_LONG_BLOCKS(type)) decode_scales(d, s, type, g);
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) {
                const u32s codes = codes_of(s, type, g, j, v);
                UNROLLED for (size_t plane = 0; plane < planes_of(type); plane++) d->codes[g][plane][j][v] =
                    plane_of(codes, type, plane);
            }
        }
    }
    if (WF_HAS_LONG_BLOCKS(type)) decode_scales(d, s, type, 0);
}

// A tile: the strip's rows by a few tokens. With `direct`, the codes are not decoded yet.

typedef u32s tile_sums[STRIP_TOKENS][STRIP_VECTORS];

static WF_INLINE void add_group_codes(tile_sums dots, const decoded_strip *d, const strip *s,
                                      const uint8_t *quants, size_t g, wf_type type, size_t n_tokens,
                                      bool direct) {
    const wf_block_layout l = wf_layout_of(type);
    const size_t sub_quads = l.sub_values / 4, longest = longest_run(planes_of(type) == 1 ? l.max_code : 15);
    const size_t run_quads = longest < sub_quads ? longest : sub_quads;
    UNROLLED for (size_t plane = 0; plane < planes_of(type); plane++) {
        UNROLLED for (size_t first = 0; first < GROUP_QUADS; first += run_quads) {
            tile_sums runs;
            FOR_TILE(t, v) runs[t][v] = u32s_set(0);
            UNROLLED for (size_t j = first; j < first + run_quads; j++) {
                u32s codes[STRIP_VECTORS];
                FOR_STRIP(v)
                codes[v] =
                    direct ? plane_of(codes_of(s, type, g, j, v), type, plane) : d->codes[g][plane][j][v];
                FOR_TILE(t, v) {
                    runs[t][v] = add_to_run(runs[t][v], codes[v],
                                            u32s_broadcast(quants + t * input_bytes(type) + 4 * j));
                    PIN(runs[t][v]);
                }
            }
            const u32s *multipliers = d->multipliers[g * (GROUP_QUADS / sub_quads) + first / sub_quads];
            FOR_TILE(t, v)
            dots[t][v] += WF_HAS_LONG_BLOCKS(type) ? scale_run(runs[t][v], multipliers[v], 4 * plane)
                                                   : widen_run(runs[t][v], 4 * plane);
        }
    }
}

static WF_INLINE void add_short_blocks(decoded_strip *d, const strip *s, size_t token, wf_type type,
                                       size_t n_tokens, bool direct) {
    const wf_block_layout l = wf_layout_of(type);
    float *out = s->out + token * WF_PANEL_ROWS;
    for (size_t g = 0; g < s->n_groups; g++) {
        const short_input *x = (const short_input *)s->input + g * s->n_tokens + token;
        if (direct) {
            fetch_ahead(s, type, g);
            decode_scales(d, s, type, g);
        }
        tile_sums dots;
        FOR_TILE(t, v) dots[t][v] = u32s_set((uint32_t)(WF_MAGIC_BITS - l.offset * x[t].sum));
        add_group_codes(dots, d, s, (const uint8_t *)x, g, type, n_tokens, direct);
        FOR_TILE(t, v) {
            float *at = out + t * WF_PANEL_ROWS + v * LANES;
            const vf total = vf_fma(vf_fma((vf)dots[t][v], vf_set(x[t].scale), vf_set(x[t].bias)),
                                    d->scales[g][v], vf_load(at));
            vf_store(at, l.has_mins ? vf_fma(vf_set(x[t].scaled_sum), d->min_weights[g][v], total) : total);
        }
    }
}

static WF_INLINE void add_long_block(decoded_strip *d, const strip *s, size_t token, wf_type type,
                                     size_t n_tokens, bool direct) {
    const wf_block_layout l = wf_layout_of(type);
    const long_input *x = (const long_input *)s->input + token;
    if (direct) decode_scales(d, s, type, 0);
    tile_sums dots, from_sums;
    FOR_TILE(t, v) dots[t][v] = from_sums[t][v] = u32s_set(0);
    for (size_t g = 0; g < STRIP_GROUPS; g++) {
        if (direct) fetch_ahead(s, type, g);
        add_group_codes(dots, d, s, (const uint8_t *)x + g * WF_GROUP, g, type, n_tokens, direct);
    }
    for (size_t i = 0; i < WF_LONG_GROUP / l.sub_values / 2; i++) {
        FOR_TILE(t, v)
        from_sums[t][v] +=
            dot_words(d->sum_weights[i][v],
                      u32s_broadcast((l.sub_values == 16 ? x[t].sums_of_16 : x[t].sums_of_32) + 2 * i));
    }
    FOR_TILE(t, v) {
        float *at = s->out + (token + t) * WF_PANEL_ROWS + v * LANES;
        const vf scale = vf_set(x[t].scale),
                 dot = to_floats(l.has_mins ? dots[t][v] : dots[t][v] + from_sums[t][v]);
        const vf total = vf_fma(vf_mul(dot, scale), d->scales[0][v], vf_load(at));
        vf_store(at, l.has_mins
                         ? vf_fma(vf_mul(to_floats(from_sums[t][v]), scale), d->min_weights[0][v], total)
                         : total);
    }
}

static WF_INLINE void add_tile(decoded_strip *d, const strip *s, size_t token, wf_type type, size_t n_tokens,
                               bool direct) {
    if (WF_HAS_LONG_BLOCKS(type))
        add_long_block(d, s, token, type, n_tokens, direct);
    else
        add_short_blocks(d, s, token, type, n_tokens, direct);
}

static WF_INLINE void multiply_blocks(const wf_product *p, wf_type type, bool direct) {
    const size_t block_values = wf_layout_of(type).n_values, n_tokens = direct ? 1 : p->n_tokens;
    decoded_strip d;
    memset(p->out, 0, p->n_panels * n_tokens * WF_PANEL_ROWS * sizeof(float));
    for (size_t k = 0; k < p->n_cols; k += WF_LONG_GROUP)
        for (size_t i = 0; i < p->n_panels; i++)
            for (size_t row = 0; row < WF_PANEL_ROWS; row += STRIP_ROWS) {
                const strip s = {
                    .blocks = (const uint8_t *)p->panels[i] + k / block_values * packed_bytes(type),
                    .row = row,
                    .n_groups = wf_min(STRIP_GROUPS, (p->n_cols - k) / WF_GROUP),
                    .input = (const uint8_t *)p->input + k / block_values * n_tokens * input_bytes(type),
                    .n_tokens = n_tokens,
                    .out = p->out + i * n_tokens * WF_PANEL_ROWS + row};
                if (!direct) decode_strip(&d, &s, type);
                size_t t = 0;
                for (; !direct && t + STRIP_TOKENS <= n_tokens; t += STRIP_TOKENS)
                    add_tile(&d, &s, t, type, STRIP_TOKENS, false);
                for (; t < n_tokens; t++) add_tile(&d, &s, t, type, 1, direct);
            }
}

#define DEFINE_BLOCK_PRODUCTS(name, type)                                                                    \
    static void AT_LEVEL(gemv_##name)(const wf_product *p) { multiply_blocks(p, type, true); }               \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) { multiply_blocks(p, type, false); }
WF_BLOCK_TYPES(DEFINE_BLOCK_PRODUCTS)

#define FILL_BLOCK_PRODUCTS(name, type)                                                                      \
    static const wf_matmul name##_entry = {WF_HAS_LONG_BLOCKS(type) ? &LONG_INPUT : &SHORT_INPUT,            \
                                           WF_SLOT(wf_pack_##name), wf_unpack_##name,                        \
                                           LEVEL_SLOT(gemv_##name), LEVEL_SLOT(gemm_##name)};                \
    k->matmul[type] = &name##_entry;

static void fill_blocks(wf_kernels *k) { WF_BLOCK_TYPES(FILL_BLOCK_PRODUCTS) }
