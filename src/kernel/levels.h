// The instruction-set levels of this build. Each overrides some slots of the one that it builds on.
#pragma once

#include "kernel/tuning.h"

typedef struct {
    const char *name;
    const char *base;  // NULL for generic
    unsigned features; // WF_CPU_ flags, those of its bases included
    void (*fill)(wf_kernels *k);
} wf_level;

// Slowest first; NULL past the last.
const wf_level *wf_level_at(size_t index);
// NULL if this build has none of that name.
const wf_level *wf_level_find(const char *name);
// Whether the CPU has the level, and the system lets us use it.
bool wf_level_runs(const wf_level *level);
// Fills the table without asking whether the level runs.
void wf_level_fill(wf_kernels *k, const wf_level *level);
// The levels to time against a table from wf_kernels_init, kept in `tables`: AMX, and the next lower one but
// for generic. A level that was named has none.
wf_rivals wf_level_rivals(wf_kernels tables[2], const wf_kernels *k);

void wf_fill_generic(wf_kernels *k);
void wf_fill_avx2(wf_kernels *k);
void wf_fill_avxvnni(wf_kernels *k);
void wf_fill_avx512bw(wf_kernels *k);
void wf_fill_avx512(wf_kernels *k);
void wf_fill_amx(wf_kernels *k);
void wf_fill_neon(wf_kernels *k);
void wf_fill_neon_blocks(wf_kernels *k);
void wf_fill_dotprod(wf_kernels *k);
void wf_fill_dotprod_blocks(wf_kernels *k);
void wf_fill_i8mm(wf_kernels *k);
void wf_fill_i8mm_blocks(wf_kernels *k);
