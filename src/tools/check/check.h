// Compares every kernel with generic C, bit for bit, and times it.
#pragma once

#include "base/error.h"

typedef enum { WF_CHECK_PASSED, WF_CHECK_FAILED, WF_CHECK_SKIPPED } wf_check_outcome;

// One slot at one level. A level that the CPU lacks gives one skipped result, whose `slot` is "*".
typedef struct {
    const char *level, *slot, *kernel;
    wf_check_outcome outcome;
    size_t n_cases;
    const char *detail; // the first difference, or why it was skipped; else ""
    double rate;        // with `bench`: the speed on a typical shape, in `unit`; else 0
    const char *unit;
} wf_check_result;

typedef struct {
    uint64_t seed;
    const char *filter; // only slots or kernels whose name contains this; NULL for all
    const char *isa;    // only this level; NULL for all
    bool bench;
    bool (*report)(void *user, const wf_check_result *result); // false ends the check
    void *user;
} wf_check_options;

// A difference is a result, not a failure of the call. A filter that matches nothing is WEFT_BAD_ARGUMENT.
weft_status wf_check(const wf_check_options *options, weft_error *err);
