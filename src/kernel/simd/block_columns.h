// Single columns of the panels of block_panels.h, for outliers.
#pragma once

#include "kernel/simd/block_grids.h"
#include "kernel/simd/outlier_columns.h"

static WF_INLINE block_rows block_at(const void *panel, wf_type type, size_t column, size_t row) {
    const size_t block = column / wf_layout_of(type)->n_values;
    return (block_rows){(const uint8_t *)panel + block * WF_PANEL_ROWS * wf_block_bytes(type) + 4 * row, row};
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

static WF_INLINE void start_column_run(column_run *run, const void *panel, size_t column, size_t row,
                                       wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    const block_rows w = block_at(panel, type, column, row);
    const size_t sub = column % l->n_values / l->sub_values, k = sub / 4, odd = sub % 2, which = sub / 2 % 2;
    run->step = block_scale(w, type);
    if (l->has_mins) run->base = block_min_weight(w, type);
    if (!wf_has_long_blocks(type)) return;
    run->step = vf_mul(run->step, half_of_pair(sub_scale_pair(w, type, k, odd), which));
    if (l->has_mins) run->base = vf_mul(run->base, half_of_pair(sub_min_pair(w, type, k, odd), which));
    if (l->n_points) find_grid_codes(run->codes, w, type, group_in_block(type, column), column / 16 % 2);
}

static WF_INLINE vf column_quants(const column_run *run, const void *panel, size_t column, size_t row,
                                  wf_type type) {
    static const uint8_t GRID_PLACES[16] = {5, 1, 4, 0, 13, 9,  12, 8,
                                            7, 3, 6, 2, 15, 11, 14, 10}; // of GRID_ORDER
    const wf_block_layout *l = wf_layout_of(type);
    const size_t place = l->n_points ? GRID_PLACES[column % 16] : column % WF_GROUP;
    const u32s codes = l->n_points ? run->codes[place / 4]
                                   : code_quad(block_at(panel, type, column, row), type,
                                               group_in_block(type, column), place / 4);
    const u32s code = byte_of_lanes(codes, place % 4);
    const bool is_signed = l->offset != offset_of(type);
    return to_floats(is_signed ? (u32s)((i32s)(code << 24) >> 24) : code - (uint32_t)l->offset);
}

#define DEFINE_BLOCK_COLUMNS(name, type, n_values, n_points, ...)                                            \
    static WF_INLINE void start_run_##name(column_run *run, const void *panel, size_t column, size_t row) {  \
        start_column_run(run, panel, column, row, type);                                                     \
    }                                                                                                        \
    static WF_INLINE vf quants_##name(const column_run *run, const void *panel, size_t column, size_t row) { \
        return column_quants(run, panel, column, row, type);                                                 \
    }                                                                                                        \
    static __attribute__((unused)) void AT_LEVEL(outliers_##name)(const wf_product *p) {                     \
        const wf_block_layout *l = wf_layout_of(type);                                                       \
        add_outlier_columns(p, (column_format){(n_points) ? 16 : l->sub_values, l->has_mins,                 \
                                               start_run_##name, quants_##name});                            \
    }
WF_BLOCK_TYPES(DEFINE_BLOCK_COLUMNS)
