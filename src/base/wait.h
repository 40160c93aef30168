// A wait for a condition, with a limit.
#pragma once

#include <pthread.h>
#include <time.h>

// Like pthread_cond_wait, it may return early. `seconds` may be INFINITY.
static inline void wf_wait_for(pthread_cond_t *changed, pthread_mutex_t *lock, double seconds) {
    enum { DAY = 86400, NANOSECONDS = 1000000000 };
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    const long long nanoseconds = end.tv_nsec + (long long)((seconds < DAY ? seconds : DAY) * NANOSECONDS);
    end = (struct timespec){end.tv_sec + (time_t)(nanoseconds / NANOSECONDS),
                            (long)(nanoseconds % NANOSECONDS)};
    pthread_cond_timedwait(changed, lock, &end);
}
