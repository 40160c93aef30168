// Single columns of the panels of block_panels.h, for outliers.
#pragma once

#include "kernel/simd/block_grids.h"
#include "kernel/simd/outlier_columns.h"

static WF_INLINE block_rows rows_in(const uint8_t *block, size_t v) {
    return (block_rows){block + v * sizeof(u32s), v * LANES};
}

static WF_INLINE size_t group_in_block(wf_type type, size_t column) {
    return column % wf_layout_of(type)->n_values / WF_GROUP;
}

static WF_INLINE vf half_of_pair(u32s pair, size_t which) {
    return to_floats((u32s)((i32s)(pair << u32s_set(which ? 0 : 16)) >> 16));
}

static WF_INLINE void find_grid_codes(u32s codes[4], block_rows w, wf_type type, size_t g, size_t h) {
    u32s points[2];
    UNROLLED for (size_t i = 0; i < point_pairs(type); i++) points[i] =
        look_up_in_grid(type, point_indices(w, type, g, h, i));
    grid_codes(codes, points, w, type, g, h);
}

static WF_INLINE void start_column_run(column_run *run, const void *panel, size_t column, wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    const size_t sub = column % l->n_values / l->sub_values, k = sub / 4, odd = sub % 2, which = sub / 2 % 2;
    const uint8_t *block =
        (const uint8_t *)panel + column / l->n_values * WF_PANEL_ROWS * wf_block_bytes(type);
    HIDE_ADDRESS(block);
    run->block = block;
    ROLLED for (size_t v = 0; v < COLUMN_VECTORS; v++) {
        const block_rows w = rows_in(block, v);
        vf step = block_scale(w, type);
        if (wf_has_long_blocks(type))
            step = vf_mul(step, half_of_pair(sub_scale_pair(w, type, k, odd), which));
        run->step[v] = step;
        if (l->n_points)
            find_grid_codes(run->codes[v], w, type, group_in_block(type, column), column / 16 % 2);
        if (!l->has_mins) continue;
        const vf base = block_min_weight(w, type);
        run->base[v] = wf_has_long_blocks(type)
                           ? vf_mul(base, half_of_pair(sub_min_pair(w, type, k, odd), which))
                           : base;
    }
}

// For a type whose code is one field of `n_bits`, which one shift finds.
static WF_INLINE void read_fields(vf *out, const uint8_t *block, size_t index, size_t shift, int n_bits,
                                  int offset) {
    const uint8_t *words = block + index * WF_PANEL_ROWS * 4;
    u32s shifts = u32s_set((uint32_t)shift);
    HIDE_ADDRESS(words);
    HIDE(shifts);
    FOR_COLUMN(v)
    out[v] =
        to_floats((u32s_load(words + v * sizeof(u32s)) >> shifts & ((1u << n_bits) - 1)) - (uint32_t)offset);
}

static WF_INLINE void read_column(vf *out, const column_run *run, size_t column, wf_type type) {
    static const uint8_t GRID_PLACES[16] = {5, 1, 4, 0, 13, 9,  12, 8,
                                            7, 3, 6, 2, 15, 11, 14, 10}; // in GRID_ORDER
    const wf_block_layout *l = wf_layout_of(type);
    const size_t g = group_in_block(type, column), j = column % WF_GROUP / 4, byte = column % 4;
    switch (type) {
    case WF_Q4_0:
    case WF_Q4_1: read_fields(out, run->block, j % 4, j / 4 * 4 + 8 * byte, 4, l->offset); return;
    case WF_Q4_K: read_fields(out, run->block, 3 + g / 2 * 8 + j, g % 2 * 4 + 8 * byte, 4, 0); return;
    case WF_Q2_K: read_fields(out, run->block, 4 + g / 4 * 8 + j, g % 4 * 2 + 8 * byte, 2, 0); return;
    default: break;
    }
    const size_t place = l->n_points ? GRID_PLACES[column % 16] : byte;
    FOR_COLUMN(v) {
        const u32s codes =
            l->n_points ? run->codes[v][place / 4] : code_quad(rows_in(run->block, v), type, g, j);
        const u32s code = byte_of_lanes(codes, place % 4);
        const bool is_signed = l->offset != offset_of(type);
        out[v] = to_floats(is_signed ? (u32s)((i32s)(code << 24) >> 24) : code - (uint32_t)l->offset);
    }
}

#define DEFINE_BLOCK_COLUMNS(name, type, n_values, n_points, ...)                                            \
    static WF_INLINE void start_run_##name(column_run *run, const void *panel, size_t column) {              \
        start_column_run(run, panel, column, type);                                                          \
    }                                                                                                        \
    static WF_INLINE void quants_##name(vf *out, const column_run *run, size_t column) {                     \
        read_column(out, run, column, type);                                                                 \
    }                                                                                                        \
    static __attribute__((unused)) void AT_LEVEL(outliers_##name)(const wf_product *p) {                     \
        const wf_block_layout *l = wf_layout_of(type);                                                       \
        add_outlier_columns(p, (column_format){(n_points) ? 16 : l->sub_values, l->has_mins,                 \
                                               start_run_##name, quants_##name});                            \
    }
WF_BLOCK_TYPES(DEFINE_BLOCK_COLUMNS)
