// Q8_0 weights and rounded activations as all x86 levels lay them out.
//
//   panel: [group] of weight_group
//   input: [group][token] of input_group
//
// A quad is four neighbouring columns. A 32-bit lane holds one row's quad, and meets a token's quad
// broadcast.
#pragma once

#include "kernel/kernels.h"

enum { QUADS = WF_GROUP / 4 };

typedef struct {
    uint8_t quads[QUADS][WF_PANEL_ROWS][4]; // plus 128: the instructions want one side unsigned
    uint16_t scales[WF_PANEL_ROWS];         // F16
} weight_group;

typedef struct {
    int8_t quads[QUADS][4];
    float scale;
    int32_t start; // of the integer sum: WF_MAGIC_BITS, less what the weights' offset adds
    union {
        float bias;           // wf_input_plain: -WF_MAGIC * scale
        uint8_t flips[QUADS]; // wf_input_flipped: FLIP_UNIT * (1 if byte 1 is negated + 2 if byte 3 is)
    };
} input_group;

enum { FLIP_UNIT = 32 }; // so that an address can scale it by 8 to a row of q8_flipped.h's variants

extern const wf_input_format wf_input_plain, wf_input_flipped;

void wf_pack_q8_0_x86(void *panel, const void *rows, size_t n_rows, size_t n_cols);
void wf_unpack_q8_0_x86(float *out, const void *panel, size_t row, size_t n_cols);
