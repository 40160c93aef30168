#include "recording.h"

#include <math.h>
#include <stdlib.h>

// The seconds since the last call.
static double lap(recording *r) {
    struct timespec now;
    clock_gettime(r->clock, &now);
    const double before = r->last_reading;
    r->last_reading = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    return fmax(r->last_reading - before - r->reading_seconds, 0);
}

void recording_start(recording *r) {
    double least = INFINITY;
    r->n_jobs = r->n_seconds = 0;
    r->reading_seconds = 0;
    for (int i = 0; i < 100; i++) least = fmin(least, lap(r));
    r->reading_seconds = least;
}

// Where the job's times go. NULL without memory, or if an earlier run had another job here.
static double *place_job(recording *r, recorded_job job) {
    if (r->has_failed) return NULL;
    if (r->n_runs > 0) {
        const recorded_job *earlier = (recorded_job *)r->jobs.data + r->n_jobs;
        const bool is_same = earlier->op == job.op && earlier->n_items == job.n_items;
        return is_same ? (double *)r->seconds.data + job.first : NULL;
    }
    recorded_job *jobs = wf_buffer_reserve(&r->jobs, r->n_jobs + 1, sizeof *jobs);
    double *seconds = wf_buffer_reserve(&r->seconds, job.first + job.n_items + 1, sizeof *seconds);
    if (!jobs || !seconds) return NULL;
    jobs[r->n_jobs] = job;
    for (size_t i = 0; i <= job.n_items; i++) seconds[job.first + i] = INFINITY;
    return seconds + job.first;
}

void recording_add(void *user, const char *op, wf_job_fn fn, void *context, size_t n_items) {
    recording *r = user;
    const double gap = lap(r);
    double *seconds = place_job(r, (recorded_job){op, n_items, r->n_seconds});
    r->has_failed = !seconds;
    r->n_jobs++;
    r->n_seconds += n_items + 1;
    if (seconds) seconds[0] = fmin(seconds[0], gap);
    lap(r);
    for (size_t item = 0; item < n_items; item++) {
        fn(context, item, 0);
        if (seconds) seconds[item + 1] = fmin(seconds[item + 1], lap(r));
    }
}

weft_status recording_stop(recording *r, weft_error *err) {
    recording_add(r, NULL, NULL, NULL, 0);
    r->n_runs++;
    return r->has_failed ? wf_fail(err, WEFT_NO_MEMORY, "out of memory, or two runs had different jobs")
                         : WEFT_OK;
}

void recording_free(recording *r) {
    free(r->jobs.data);
    free(r->seconds.data);
}
