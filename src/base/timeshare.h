// Lets several tenants use the same CPUs in turns of equal time. A tenant keeps its turn from one piece of
// work to the next, and loses it by pausing, so it never has to say that it is done.
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const struct wf_tenant *holder;
    double held_until;           // nobody takes over before
    double turn_end;             // if another is waiting by then
    double overrun;              // of the last turn, which the next one gets too
    uint64_t n_queued, n_served; // tickets
} wf_timeshare;

#define WF_TIMESHARE_INIT                                                                                    \
    ((wf_timeshare){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})
void wf_timeshare_free(wf_timeshare *t);

// One thread at a time acts for a tenant.
typedef struct wf_tenant {
    wf_timeshare *timeshare;
    double waited; // seconds, in all
} wf_tenant;

// Waits for the tenant's turn. Work that takes longer than `max_seconds` goes on without it, and with
// INFINITY, no other tenant works until wf_work_end. Both do nothing if `tenant` or its timeshare is NULL.
void wf_work_begin(wf_tenant *tenant, double max_seconds);
void wf_work_end(wf_tenant *tenant);
