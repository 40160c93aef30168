// What a tile multiplies: a strip, which is two vectors of rows by 256 columns of a panel.
#pragma once

#include "kernel/simd/block_runs.h"

enum {
    STRIP_VECTORS = 2,
    STRIP_ROWS = STRIP_VECTORS * LANES,
    STRIP_GROUPS = WF_LONG_GROUP / WF_GROUP,
    STRIP_QUADS = WF_LONG_GROUP / 4,
    STRIP_TOKENS = LANES == 16 || WITH_VNNI ? 6 : 4,
};

#define FOR_STRIP(v) UNROLLED for (size_t v = 0; (v) < STRIP_VECTORS; (v)++)

// Fetches the same stretch of several panels, a line of each in turn. A core reads memory a fifth faster
// while several streams advance at once than if they take turns by the block.
typedef struct {
    const void *const *panels;
    size_t n_panels, next, at, step;
} panel_fetcher;

static WF_INLINE void fetch_from_next_panel(panel_fetcher *f) {
    wf_prefetch(f->panels[f->next], f->at);
    f->next = f->next + 1 == f->n_panels ? 0 : f->next + 1;
    f->at += f->step;
}

typedef struct {
    u32s codes[STRIP_QUADS][STRIP_VECTORS];
    u32s multipliers[16][STRIP_VECTORS]; // the sub-scales
    u32s sum_weights[8][STRIP_VECTORS];  // pairs for the input's sums: sub-minimums, or -offset * sub-scales
    vf scales[STRIP_GROUPS][STRIP_VECTORS], min_weights[STRIP_GROUPS][STRIP_VECTORS]; // of each block
} decoded_strip;

typedef struct {
    decoded_strip *decoded;
    const uint8_t *words; // of the strip's first row, in its first block
    size_t row, n_groups;
    const void *input;         // the first token's first block
    const split_quads *splits; // and its list, if the input has them
    const uint16_t *points;    // of a codebook type, where they were found in advance
    size_t n_tokens;
    float *out;
    fetcher *fetch;              // at the strip's share of a coming block
    size_t fetch_end;            // of that share
    panel_fetcher *fetch_panels; // in its place, for tiles that multiply straight from the panels
} strip;

// What the arithmetic needs to know of a type.
typedef struct {
    bool long_blocks, has_mins;
    bool splits;  // its codes are so large that the input comes with split_quads
    bool centred; // the input has the starts of its runs; see centred_input
    bool scaled;  // its decoded codes include their sub-scales, so a block is one run
    int offset;
    size_t run_quads, sub_shift; // a sub-scale covers 1 << sub_shift quads
} method;

static WF_INLINE size_t input_size(method m) {
    return !m.long_blocks ? sizeof(short_input) : m.centred ? sizeof(centred_input) : sizeof(long_input);
}
