// How the ARM levels lay out 8-bit weights and activations.
//
//   panel: [group] of weight_group
//   input: [tile of TILE_WIDTH tokens][group][token] of input_group; the last tile may be narrower
//
// A block is one group of four rows, in eight vectors. They are filled in one of two ways:
//
//   quads, for sdot:    vector j holds columns 4j to 4j + 3 of each row
//   octets, for smmla:  vector 2j holds columns 8j to 8j + 7 of rows 0 and 1, and vector 2j + 1 of rows 2 and
//   3
//
// With octets, each two tokens share an input_pair. An odd last token keeps its input_group.
#pragma once

#include "kernel/kernels.h"

enum {
    BLOCK_ROWS = 4,
    BLOCK_VECTORS = 8,
    BLOCK_BYTES = BLOCK_ROWS * WF_GROUP,
    PANEL_BLOCKS = WF_PANEL_ROWS / BLOCK_ROWS,
    OCTETS = WF_GROUP / 8,
    TILE_WIDTH = 4,
};

typedef struct {
    int8_t blocks[PANEL_BLOCKS][BLOCK_VECTORS][16];
    uint16_t scales[WF_PANEL_ROWS]; // F16
} weight_group;

// A token's scale for each lane of a sum. They are stored spread out, since a broadcast takes a vector slot.
typedef struct {
    _Alignas(16) float scale[4];
    float bias[4]; // -WF_MAGIC * scale
} input_scales;

typedef struct {
    input_scales scales;
    int8_t quants[WF_GROUP];
} input_group;

// Lies where its two input_groups would. Lanes 0 and 1 of the scales are the first token's.
typedef struct {
    input_scales scales;
    int8_t octets[OCTETS][2][8];
} input_pair;

extern const wf_input_format wf_input_tokens, wf_input_pairs;

wf_pack_fn wf_pack_q8_0_quads, wf_pack_q8_0_octets;
wf_product_fn wf_outliers_q8_0_quads, wf_outliers_q8_0_octets;
void wf_unpack_q8_0_quads(float *out, const void *panel, size_t row, size_t n_cols);
void wf_unpack_q8_0_octets(float *out, const void *panel, size_t row, size_t n_cols);
