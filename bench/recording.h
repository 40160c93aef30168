// The jobs of some work, run on the calling thread, with the time of each item and the time between them.
// When the same work is recorded again, each time becomes the least so far.
#pragma once

#include "base/pool.h"
#include "text/buffer.h"

#include <time.h>

typedef struct {
    const char *op; // NULL for the last, which has no items
    size_t n_items;
    size_t first; // in `seconds`: the time since the job before, and then each item's
} recorded_job;

// Starts zeroed but for the clock.
typedef struct {
    clockid_t clock;
    wf_buffer jobs, seconds; // of recorded_job and of double
    size_t n_jobs, n_seconds, n_runs;
    double last_reading, reading_seconds;
    bool has_failed;
} recording;

void recording_start(recording *r);
// A wf_recorder's function, for a `recording`.
void recording_add(void *user, const char *op, wf_job_fn fn, void *context, size_t n_items);
weft_status recording_stop(recording *r, weft_error *err);
void recording_free(recording *r);
