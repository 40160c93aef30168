// A counter that threads wait on: briefly awake, then asleep.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WF_OWN_LINE _Alignas(128) // a pair of cache lines, since prefetchers fetch them together

typedef struct {
    WF_OWN_LINE _Atomic uint64_t value;
    atomic_int n_sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} wf_counter;

void wf_counter_init(wf_counter *c);
void wf_counter_free(wf_counter *c);
void wf_counter_add(wf_counter *c, uint64_t amount);
// These return once the value has reached `target`.
void wf_counter_sleep(wf_counter *c, uint64_t target);
// Spins first, and returns for how many seconds. With `yields`, it offers its core to others meanwhile.
double wf_counter_await(wf_counter *c, uint64_t target, bool yields);
