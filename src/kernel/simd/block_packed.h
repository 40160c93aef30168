// Tiles that decode codes as they multiply them. For a few tokens that is faster than a trip through the
// cache, since the decoding runs on the units that the products leave idle.
#pragma once

#include "kernel/simd/block_strips.h"

// The most tokens for which that pays.
enum { FEW_TOKENS = SIGNED_CODES ? 1 : 8 };

// Spreads the lines that a group takes in the panel over its quads.
static WF_INLINE void fetch_for_quad(panel_fetcher *f, wf_type type, size_t j) {
    const size_t n_lines = wf_div_up(strip_share(type) / STRIP_GROUPS, 64);
    const size_t first = wf_div_up(j * n_lines, GROUP_QUADS), end = wf_div_up((j + 1) * n_lines, GROUP_QUADS);
    UNROLLED for (size_t i = first; i < end; i++) fetch_from_next_panel(f);
}

// How many bits up a lone token's product leaves a group's codes. One shift of their sum then does for one of
// each quad. Without VNNI, sums have room for two bits.
static WF_INLINE int lift_of(wf_type type, size_t g, size_t n_tokens) {
    if (SIGNED_CODES || n_tokens > 1 || type != WF_Q2_K) return 0;
    return 2 * (int)(g % (WITH_VNNI ? 4 : 2));
}

static WF_INLINE u32s lifted_codes(const strip *s, wf_type type, size_t g, size_t j, size_t v, int lift) {
    if (!lift) return codes_of(s, type, g, j, v);
    return word(rows_of(s, type, g, v), 4 + g / 4 * 8 + j) >> (uint32_t)(g % 4 * 2 - lift) &
           EACH_BYTE(3u << lift);
}

static WF_INLINE void add_packed_group(strip_sums dots, const strip *from, const uint8_t *quants, size_t g,
                                       wf_type type, size_t n_tokens) {
    const method m = method_of(type);
    // Hides the pointer, or words and addresses of one group are kept for the next, until they spill.
    strip here = *from, *s = &here;
    __asm__ volatile("" : "+r"(here.words));
    if (!TILES_FETCH) fetch_ahead(s, type, g);
    if (!m.long_blocks) decode_scales(s, type, g);
    const bool has_grid = wf_layout_of(type)->n_points > 0;
    const int lift = lift_of(type, g, n_tokens);
    u32s half[STRIP_VECTORS][4];
    UNROLLED for (size_t first = 0; first < GROUP_QUADS; first += m.run_quads) {
        strip_runs runs;
        start_run(runs, m, quants, g, first, n_tokens);
        UNROLLED for (size_t j = first; j < first + m.run_quads; j++) {
            u32s codes[STRIP_VECTORS];
            if (TILES_FETCH) fetch_for_quad(s->fetch_panels, type, j);
            FOR_STRIP(v) {
                if (has_grid && j % 4 == 0) half_of_grid_group(half[v], s, type, g, j / 4, v);
                codes[v] = has_grid ? half[v][j % 4] : lifted_codes(s, type, g, j, v, lift);
            }
            add_code_quad(runs, codes, m, quants, j, n_tokens);
        }
        if (lift) FOR_TILE(t, v) runs[t][v] = lower_run(runs[t][v], lift);
        end_run(dots, runs, s, m, g * GROUP_QUADS + first, n_tokens);
    }
}

// How many groups are unrolled together. Shifts are then constants, or most are, and the loop still fits the
// cache of decoded instructions.
static WF_INLINE size_t groups_together(wf_type type, size_t n_tokens) {
    if (!wf_has_long_blocks(type) || wf_layout_of(type)->n_points) return 1;
    if (n_tokens == 1 && (SIGNED_CODES || type == WF_Q5_K)) return STRIP_GROUPS;
    if (n_tokens == 1 && type == WF_Q2_K) return 4;
    return type == WF_Q6_K || type == WF_Q3_K || type == WF_IQ4_XS ? 1 : 2;
}

static WF_INLINE void add_packed(strip_sums dots, const strip *s, const uint8_t *quants, size_t first_group,
                                 size_t n_groups, wf_type type, size_t n_tokens) {
    const size_t step = groups_together(type, n_tokens);
    ROLLED for (size_t i = 0; i < n_groups / step; i++) {
        UNROLLED for (size_t k = 0; k < step; k++) {
            const size_t g = i * step + k;
            add_packed_group(dots, s, quants + g * WF_GROUP, first_group + g, type, n_tokens);
        }
    }
}

// One token, or else two to FEW_TOKENS in tiles of three and two.
static WF_INLINE void multiply_packed(const strip *from, wf_type type, add_groups_fn *add, bool one_token) {
    method m = method_of(type);
    m.scaled = false; // that pays only if many tokens share it
    strip s = *from;
    panel_fetcher fetch;
    if (TILES_FETCH) { // one, two or three tiles share the fetching
        fetch = *s.fetch_panels;
        fetch.step = one_token || s.n_tokens <= 3 ? fetch.step
                     : s.n_tokens <= 6            ? fetch.step / 2
                                                  : fetch.step / 3 + 1;
        s.fetch_panels = &fetch;
    }
    if (m.long_blocks) decode_scales(&s, type, 0);
    if (type == WF_Q2_K)
        __asm__ volatile("" : : : "memory"); // or gcc also keeps those in registers, and spills
    if (one_token) {
        _Alignas(64) uint16_t found[STRIP_POINTS];
        find_points(found, &s, type);
        add_strip_tile(&s, m, add, 0, 1);
        return;
    }
    size_t t = 0;
    for (; t + 3 == s.n_tokens || t + 5 <= s.n_tokens; t += 3) add_strip_tile(&s, m, add, t, 3);
    for (; t < s.n_tokens; t += 2) add_strip_tile(&s, m, add, t, 2);
}
