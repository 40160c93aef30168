#include "base/counter.h"

#include "base/clock.h"

#include <sched.h>

// Long enough to span the serial work between two passes. Waking costs far more than an op.
static const double SPIN_SECONDS = 1e-3;
// Most waits between the jobs of a pass are shorter, and a system call would prolong them.
static const double YIELD_SECONDS = 30e-6;
// A round of spinning that took longer was descheduled.
static const double LONGEST_ROUND_SECONDS = 100e-6;

void wf_counter_init(wf_counter *c) {
    *c = (wf_counter){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void wf_counter_free(wf_counter *c) {
    pthread_mutex_destroy(&c->lock);
    pthread_cond_destroy(&c->changed);
}

void wf_counter_add(wf_counter *c, uint64_t amount) {
    atomic_fetch_add(&c->value, amount);
    if (atomic_load(&c->n_sleepers) == 0) return;
    pthread_mutex_lock(&c->lock);
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
}

void wf_counter_sleep(wf_counter *c, uint64_t target) {
    pthread_mutex_lock(&c->lock);
    atomic_fetch_add(&c->n_sleepers, 1);
    while (atomic_load(&c->value) < target) pthread_cond_wait(&c->changed, &c->lock);
    atomic_fetch_sub(&c->n_sleepers, 1);
    pthread_mutex_unlock(&c->lock);
}

static void relax(void) {
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool spin_a_round(wf_counter *c, uint64_t target) {
    for (int i = 0; i < 128; i++) {
        if (atomic_load_explicit(&c->value, memory_order_acquire) >= target) return true;
        relax();
    }
    return false;
}

double wf_counter_await(wf_counter *c, uint64_t target, bool yields) {
    if (spin_a_round(c, target)) return 0;
    const double start = wf_seconds();
    double spun = 0;
    for (double last = start; last < start + SPIN_SECONDS;) {
        if (yields && spun > YIELD_SECONDS) sched_yield();
        if (spin_a_round(c, target)) return spun;
        const double now = wf_seconds();
        if (now - last < LONGEST_ROUND_SECONDS) spun += now - last;
        last = now;
    }
    wf_counter_sleep(c, target);
    return spun;
}
