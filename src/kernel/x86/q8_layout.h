// Q8_0 weights and rounded activations as all x86 levels lay them out.
//
//   panel: [group] of weight_group
//   input: [group][token] of plain_group or flipped_group
//
// A quad is four neighbouring columns. A 32-bit lane holds one row's quad, and meets a token's quad
// broadcast.
#pragma once

#include "kernel/kernels.h"

enum { QUADS = WF_GROUP / 4 };

typedef struct {
    uint8_t quads[QUADS][WF_PANEL_ROWS][4]; // plus 128: VNNI wants one side unsigned
    uint16_t scales[WF_PANEL_ROWS];         // F16
} weight_group;

// What the float step of a group needs from a token.
typedef struct {
    int32_t start; // of the integer sum: WF_MAGIC_BITS, less whatever the kernel's method adds
    float scale;
    float bias; // -WF_MAGIC * scale
} group_terms;

// The input of the levels with VNNI.
typedef struct {
    _Alignas(16) int8_t quads[QUADS][4];
    group_terms terms;
} plain_group;

// The input of the levels without; q8_flipped.h explains it.
typedef struct {
    _Alignas(32) uint8_t magnitudes[QUADS][4];
    int16_t signs[QUADS][2];  // of each pair's first quant: 1 or -1
    uint16_t variants[QUADS]; // VARIANT_BYTES * (1 if the first pair's signs differ + 2 if the second's do)
    group_terms terms;
} flipped_group;

enum { VARIANTS = 4, VARIANT_BYTES = WF_GEMM_PANELS * WF_PANEL_ROWS * 4 };

extern const wf_input_format wf_input_plain, wf_input_flipped;

void wf_pack_q8_0_x86(void *panel, const void *rows, size_t n_rows, size_t n_cols);
void wf_unpack_q8_0_x86(float *out, const void *panel, size_t row, size_t n_cols);
