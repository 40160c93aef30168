// Chooses among kernels by timing them. All give the same bits, so a poor choice costs only speed.
#pragma once

#include "kernel/kernels.h"

typedef struct {
    double (*now)(void); // in seconds
    double deadline;     // after which no round starts
} wf_timer;

enum { WF_MAX_CANDIDATES = 4, WF_LEAST_ROUNDS = 3 };

// Candidate 0 is the default.
typedef struct {
    void (*run)(void *context, size_t candidate);
    void *context;
    size_t n_candidates, n_rounds;
    double share;  // of the default's time, which another must stay under
    bool warms_up; // each timed run follows one that is not
} wf_race;

// Candidates take turns. Noise mostly adds time, so the default counts with its best time and the others with
// their second best. The default also wins if the deadline allows fewer than WF_LEAST_ROUNDS.
size_t wf_race_winner(const wf_race *race, const wf_timer *timer);

// What may take the place of a table's products. Either may be NULL.
typedef struct {
    const wf_kernels *tiles; // a level that adds `tile_gemm` to the table's own
    const wf_kernels *lower; // another level
} wf_rivals;

wf_type wf_commonest_type(const size_t totals[WF_TYPE_LIMIT]);

// Replaces a type's products where a rival is clearly ahead on the calling thread. The commonest types come
// first, and those with few weights are left alone. It overwrites `n_weights`.
weft_status wf_tune_products(wf_kernels *k, size_t n_weights[WF_TYPE_LIMIT], wf_rivals rivals,
                             const wf_timer *timer, weft_error *err);
