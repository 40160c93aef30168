// Threads with a stack for templates and grammars, which recurse. The default on musl and macOS is too small.
#pragma once

#include <pthread.h>

// Returns an errno, or 0.
static inline int wf_start_thread(pthread_t *thread, void *(*run)(void *user), void *user) {
    enum { STACK_BYTES = 4 << 20 };
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code != 0) return code;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    code = pthread_create(thread, &attributes, run, user);
    pthread_attr_destroy(&attributes);
    return code;
}
