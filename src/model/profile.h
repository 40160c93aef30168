// Where the time of forward passes went. An op has an entry only once it has run.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { WF_PROFILE_ENTRIES = 64 };

typedef struct {
    const char *op;     // "ffn_down"
    const char *kernel; // the table entry that ran it: "gemm_q8_0_avx2"
    uint64_t n_calls;
    double seconds;
    double macs;  // multiply-adds, where arithmetic bounds the op; else 0
    double bytes; // bytes read and written, where memory bounds it; else 0. Attention has both
} wf_profile_entry;

typedef struct {
    size_t n_entries;
    wf_profile_entry entries[WF_PROFILE_ENTRIES];
} wf_profile;

// Adds one call to the entry of the same op and kernel.
void wf_profile_add(wf_profile *profile, const wf_profile_entry *call);
