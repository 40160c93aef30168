// Compares the speeds of two things that do the same work, on a machine whose own speed wanders.
#pragma once

#include "base/error.h"
#include "cli/commands/bench/statistics.h"

typedef struct {
    // Does the next slice of work on side 0 or 1, and times it.
    weft_status (*slice)(void *user, size_t side, double *seconds, weft_error *err);
    void *user;
    size_t slices_per_run;
    size_t n_runs;             // the least for each side; 0 is enough for a useful interval
    weft_progress_fn progress; // may be NULL, and cannot cancel
    void *progress_user;
} comparison;

// The speed of side 0 over that of side 1. A pair is two slices of each, in the order 0 1 1 0, which cancels
// a steady drift and any gain from going second.
weft_status compare_speeds(ratio_estimate *out, const comparison *c, weft_error *err);
