// A lock that its users get in the order in which they asked for it, so that none can keep the others out.
// Its holder may take it again.
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t next, serving; // tickets
    pthread_t holder;
    unsigned depth;
} wf_turns;

void wf_turns_init(wf_turns *t);
void wf_turns_destroy(wf_turns *t);
void wf_turns_take(wf_turns *t);
void wf_turns_give(wf_turns *t);
