// How many of a pool's threads should work. One that shares its core with another program stalls the job each
// time it is descheduled inside an item, and that can cost more than it gives.
#pragma once

#include <stddef.h>

// What the threads did over a few hundredths of a second, in CPUs: seconds of theirs for each on the clock.
typedef struct {
    double working; // running, and not spinning
    double queued;  // ready to run, but without a CPU
} wf_cpu_load;

typedef struct {
    size_t size, most;
    size_t size_before; // during a trial of `size`; else 0
    double working_before;
    size_t n_crowded;           // periods in a row
    size_t n_resting, patience; // periods without a trial: those left, and those after the last that failed
    size_t n_failures;          // trials in a row
} wf_throttle;

static inline wf_throttle wf_unthrottled(size_t most) { return (wf_throttle){.size = most, .most = most}; }
// Takes a period at the present size, and sets the size for the next.
void wf_throttle_review(wf_throttle *c, wf_cpu_load load);
