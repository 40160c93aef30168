// Decodes a strip of a panel into the cache, for the tiles of block_tiles.h.
#pragma once

#include "kernel/simd/block_grids.h"
#include "kernel/simd/block_tiles.h"

#define IS_TOO_LARGE(max_code) (!SIGNED_CODES && (max_code) > MAX_DOT_CODE)
#define IS_CENTRED(max_code, offset) (CENTRES_RUNS && (offset) > 0 && !IS_TOO_LARGE(max_code))

static WF_INLINE method method_of(wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    const bool centred = IS_CENTRED(l->max_code, l->offset);
    const int largest = centred ? l->offset : l->max_code > INT8_MAX ? INT8_MAX : l->max_code;
    return (method){.long_blocks = wf_has_long_blocks(type),
                    .splits = IS_TOO_LARGE(l->max_code),
                    .centred = centred,
                    .scaled = WITH_VNNI && (type == WF_Q2_K || type == WF_Q3_K),
                    .has_mins = l->has_mins,
                    .offset = offset_of(type),
                    .run_quads = wf_min(longest_run(largest), l->sub_values / 4),
                    .sub_shift = l->sub_values == 16 ? 2 : 3};
}

static WF_INLINE size_t packed_bytes(wf_type type) { return WF_PANEL_ROWS * wf_block_bytes(type); }
static WF_INLINE size_t strip_bytes(wf_type type) {
    return packed_bytes(type) * (wf_has_long_blocks(type) ? 1 : STRIP_GROUPS);
}

// The part of those bytes that is one strip's.
static WF_INLINE size_t strip_share(wf_type type) { return strip_bytes(type) / (WF_PANEL_ROWS / STRIP_ROWS); }

static WF_INLINE block_rows rows_of(const strip *s, wf_type type, size_t g, size_t v) {
    return (block_rows){s->words + v * sizeof(u32s) + (wf_has_long_blocks(type) ? 0 : g * packed_bytes(type)),
                        s->row + v * LANES};
}

static WF_INLINE u32s codes_of(const strip *s, wf_type type, size_t g, size_t j, size_t v) {
    return code_quad(rows_of(s, type, g, v), type, wf_has_long_blocks(type) ? g : 0, j);
}

// Each group of each strip fetches its share of the panel's next 256 columns.
static WF_INLINE void fetch_ahead(const strip *s, wf_type type, size_t g) {
    const size_t share = strip_share(type) / STRIP_GROUPS;
    const size_t first = strip_bytes(type) + (s->row / STRIP_ROWS * STRIP_GROUPS + g) * share;
    wf_prefetch_span(s->words, first, share);
}

static WF_INLINE void decode_scales(const strip *s, wf_type type, size_t g) {
    const wf_block_layout *l = wf_layout_of(type);
    const size_t n_quads = WF_LONG_GROUP / l->sub_values / 4;
    decoded_strip *restrict d = s->decoded;
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        const block_rows w = rows_of(s, type, g, v);
        d->scales[g][v] = block_scale(w, type);
        if (l->has_mins) d->min_weights[g][v] = block_min_weight(w, type);
        if (!wf_has_long_blocks(type)) continue;
        UNROLLED for (size_t k = 0; k < n_quads; k++) {
            UNROLLED for (size_t odd = 0; odd < 2; odd++) {
                const u32s pair = sub_scale_pair(w, type, k, odd);
                UNROLLED for (size_t which = 0; which < 2; which++)
                    d->multipliers[4 * k + odd + 2 * which][v] =
                    has_small_sub_scales(type) && !SIGNED_CODES
                        ? small_multiplier_of(small_sub_scales(w, type, k), odd + 2 * which)
                        : multiplier_of(pair, which);
                if (method_of(type).centred) continue;
                d->sum_weights[2 * k + odd][v] =
                    l->has_mins ? sub_min_pair(w, type, k, odd) : scale_words(pair, -offset_of(type));
            }
        }
    }
}

enum { STRIP_POINTS = STRIP_ROWS * STRIP_QUADS }; // the most that a strip has

// Where a vector of rows has its pair `i` of points for half `h` of group `g`.
static WF_INLINE size_t place_of(wf_type type, size_t g, size_t v, size_t h, size_t i) {
    return (((g * STRIP_VECTORS + v) * 2 + h) * point_pairs(type) + i) * 2 * LANES;
}

#define FOR_POINT_PAIRS(i) UNROLLED for (size_t i = 0; (i) < point_pairs(type); (i)++)

// In a pass of its own, since a vector cannot be loaded quickly from narrow stores that are still on their
// way.
static WF_INLINE void find_points(uint16_t *points, strip *s, wf_type type) {
    if (wf_layout_of(type)->n_points <= MAX_TABLE_WORDS) return;
    s->points = points;
    ROLLED for (size_t g = 0; g < STRIP_GROUPS; g++) {
        FOR_STRIP(v) UNROLLED for (size_t h = 0; h < 2; h++) FOR_POINT_PAIRS(i) {
            const u32s indices = point_indices(rows_of(s, type, g, v), type, g, h, i);
            memcpy(points + place_of(type, g, v, h, i), &indices, sizeof indices);
        }
    }
    AT_LEVEL(look_up_points)(points, STRIP_ROWS * WF_LONG_GROUP / 8 * point_pairs(type), grid_of(type));
}

// The four quads of half `h` of group `g`, after find_points.
static WF_INLINE void half_of_grid_group(u32s codes[4], const strip *s, wf_type type, size_t g, size_t h,
                                         size_t v) {
    const block_rows w = rows_of(s, type, g, v);
    u32s points[2];
    FOR_POINT_PAIRS(i) {
        points[i] = wf_layout_of(type)->n_points <= MAX_TABLE_WORDS
                        ? look_up_in_grid(type, point_indices(w, type, g, h, i))
                        : u32s_load(s->points + place_of(type, g, v, h, i));
    }
    grid_codes(codes, points, w, type, g, h);
}

static WF_INLINE void decode_grid_strip(strip *s, wf_type type) {
    _Alignas(64) uint16_t found[STRIP_POINTS];
    find_points(found, s, type);
    ROLLED for (size_t g = 0; g < STRIP_GROUPS; g++) {
        fetch_ahead(s, type, g);
        ROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            u32s codes[GROUP_QUADS];
            UNROLLED for (size_t h = 0; h < 2; h++) half_of_grid_group(codes + 4 * h, s, type, g, h, v);
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) s->decoded->codes[g * GROUP_QUADS + j][v] =
                codes[j];
        }
    }
}

// Each byte's result fits in it, so the carries between a lane's bytes cancel.
static WF_INLINE u32s scale_codes(u32s codes, u32s sub_scale, method m) {
    return (codes - EACH_BYTE((uint32_t)m.offset)) * sub_scale + EACH_BYTE(m.offset ? SCALED_OFFSET : 0);
}

static WF_INLINE void decode_strip(const strip *from, wf_type type) {
    strip s = *from;
    const method m = method_of(type);
    if (m.long_blocks) decode_scales(&s, type, 0);
    if (wf_layout_of(type)->n_points) {
        decode_grid_strip(&s, type);
        return;
    }
    for (size_t g = 0; g < s.n_groups; g++) {
        if (!TILES_FETCH) fetch_ahead(&s, type, g);
        if (!m.long_blocks) decode_scales(&s, type, g);
        ROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            u32s codes[GROUP_QUADS];
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) codes[j] = codes_of(&s, type, g, j, v);
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) if (m.scaled) codes[j] =
                scale_codes(codes[j], s.decoded->multipliers[(g * GROUP_QUADS + j) >> m.sub_shift][v], m);
            UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++) s.decoded->codes[g * GROUP_QUADS + j][v] =
                codes[j];
        }
    }
}
