// Caps on a test's own process, which end it if the code under test runs away.
#pragma once

#include "unit.h"

#include <sys/resource.h>
#include <sys/time.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SHADOW_MEMORY
#endif
#endif

// Sanitizers reserve terabytes, and macOS has no such limit.
static inline void cap_address_space(size_t n_bytes) {
#if defined(HAS_SHADOW_MEMORY) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||           \
    defined(__APPLE__)
    print_message("skipped: the cap of %zu MiB on the address space\n", n_bytes >> 20);
#else
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){n_bytes, n_bytes}), 0);
#endif
}

// From now on, until the next call. SIGPROF ends the process.
static inline void cap_cpu_seconds(int seconds) {
    assert_int_equal(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL), 0);
}
