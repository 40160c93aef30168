// Tells the compiler which loops of a kernel to unroll, and the CPU what they will read.
#pragma once

#include "kernel/kernels.h"

// For loops over registers, whose bounds are constants once they are inlined.
#ifdef __SANITIZE_ADDRESS__ // instrumented and unrolled, the kernels take minutes to compile
#define UNROLLED
#define ROLLED
#elif defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
#endif

// The address may be past the end of the array, so it is not formed as a pointer into it.
static WF_INLINE void wf_prefetch(const void *base, size_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + offset)); // NOLINT(performance-no-int-to-ptr)
}

// For a few lines, whose number is a constant.
static WF_INLINE void wf_prefetch_span(const void *base, size_t offset, size_t n_bytes) {
    UNROLLED for (size_t at = 0; at < n_bytes; at += 64) wf_prefetch(base, offset + at);
}

// As wf_prefetch, but no nearer than L2.
static WF_INLINE void wf_prefetch_far(const void *base, size_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + offset), 0, 2); // NOLINT(performance-no-int-to-ptr)
}

// A packer reads a little of each row in turn, which is more streams than the CPU follows by itself. So for
// each `n_bytes` that it packs, it fetches as many of the rows that come next, in their order.
static WF_INLINE void wf_prefetch_rows(const void *rows, size_t offset, size_t n_bytes) {
    for (size_t at = 0; at < n_bytes; at += 64) wf_prefetch_far(rows, offset + at);
}
