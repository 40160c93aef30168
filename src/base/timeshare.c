#include "base/timeshare.h"

#include "base/clock.h"
#include "base/wait.h"

#include <math.h>

// A change of tenant costs a wake-up and the contents of the cores' caches.
static const double TURN_SECONDS = 0.01, LONGEST_OVERRUN = 1;
// Longer than the gaps between the jobs of a pass.
static const double PAUSE_SECONDS = 0.0005;
// The next in line looks for a pause this often, which spares the holder a system call for each job.
static const double POLL_SECONDS = 0.001;

void wf_timeshare_free(wf_timeshare *t) {
    pthread_mutex_destroy(&t->lock);
    pthread_cond_destroy(&t->changed);
}

// Returns the time at which the turn starts.
static double await_turn(wf_timeshare *t, wf_tenant *tenant, double now) {
    const double start = now;
    if (t->holder == tenant) {
        t->overrun = now - t->turn_end < LONGEST_OVERRUN ? now - t->turn_end : LONGEST_OVERRUN;
        t->held_until = 0;
        pthread_cond_broadcast(&t->changed);
    } else if (t->n_served == t->n_queued && t->turn_end < now) {
        t->turn_end = now; // the time so far has cost nobody anything
    }
    for (const uint64_t ticket = t->n_queued++; ticket != t->n_served || now < t->held_until;) {
        wf_wait_for(&t->changed, &t->lock, ticket == t->n_served ? POLL_SECONDS : INFINITY);
        now = wf_seconds();
    }
    if (++t->n_served < t->n_queued) pthread_cond_broadcast(&t->changed);
    t->holder = tenant;
    t->turn_end = now + TURN_SECONDS + t->overrun;
    t->overrun = 0;
    tenant->waited += now - start;
    return now;
}

void wf_work_begin(wf_tenant *tenant, double max_seconds) {
    wf_timeshare *t = tenant ? tenant->timeshare : NULL;
    if (!t) return;
    pthread_mutex_lock(&t->lock);
    double now = wf_seconds();
    if (t->holder != tenant || (t->n_served < t->n_queued && now >= t->turn_end))
        now = await_turn(t, tenant, now);
    t->held_until = now + max_seconds;
    pthread_mutex_unlock(&t->lock);
}

void wf_work_end(wf_tenant *tenant) {
    wf_timeshare *t = tenant ? tenant->timeshare : NULL;
    if (!t) return;
    pthread_mutex_lock(&t->lock);
    if (t->holder == tenant) t->held_until = wf_seconds() + PAUSE_SECONDS;
    pthread_mutex_unlock(&t->lock);
}
