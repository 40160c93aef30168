// A size is tried for one period, and kept if it did better. Trials that fail become rarer.
#include "base/throttle.h"

#include "base/size.h"

#include <stdbool.h>

enum { FIRST_PATIENCE = 4, MOST_PATIENCE = 64, LEAST_CROWDED_PERIODS = 2 };

// A thread that shares a core with one busy neighbour is queued for half of the time.
static bool is_crowded(wf_cpu_load load) { return load.queued > 0.2; }

// Where memory is the limit, threads slow each other, so more of them must do clearly more work.
static bool more_pay(size_t more, double more_working, size_t fewer, double fewer_working) {
    return more_working > fewer_working * (1 + (double)(more - fewer) / (double)(3 * fewer));
}

static void end_trial(wf_throttle *c, wf_cpu_load load) {
    const bool is_better =
        c->size > c->size_before
            ? !is_crowded(load) || more_pay(c->size, load.working, c->size_before, c->working_before)
            : !more_pay(c->size_before, c->working_before, c->size, load.working);
    if (is_better) {
        c->n_failures = c->patience = 0;
    } else {
        c->size = c->size_before;
        c->n_failures++;
        c->n_resting = c->patience = wf_min(wf_max(2 * c->patience, FIRST_PATIENCE), MOST_PATIENCE);
    }
    c->size_before = 0;
}

static size_t size_to_try(const wf_throttle *c, wf_cpu_load load) {
    const bool can_grow = c->size < c->most;
    const bool can_shrink = c->size > 1 && c->n_crowded >= LEAST_CROWDED_PERIODS;
    if (can_shrink && (!can_grow || c->n_failures % 2 == 0)) {
        const size_t n_sharing = wf_max((size_t)(2 * load.queued + 0.5), 1);
        return c->size - (n_sharing < c->size ? n_sharing : c->size / 2);
    }
    // After a failure, a smaller step may still fit.
    return can_grow ? c->size + wf_div_up(c->most - c->size, c->n_failures + 1) : c->size;
}

void wf_throttle_review(wf_throttle *c, wf_cpu_load load) {
    c->n_crowded = is_crowded(load) ? c->n_crowded + 1 : 0;
    if (c->size_before) {
        end_trial(c, load);
    } else if (c->n_resting) {
        c->n_resting--;
    } else {
        const size_t size = size_to_try(c, load);
        if (size == c->size) return;
        c->size_before = c->size;
        c->working_before = load.working;
        c->size = size;
    }
}
