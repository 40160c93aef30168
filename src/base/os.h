// What only the operating system knows about the CPUs and memory. The build picks os_linux.c or os_darwin.c.
//
// `root` is the folder that holds /proc and /sys, where the system has them: "" for the running machine.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { WF_MAX_CPUS = 8192 };

typedef struct {
    bool has[WF_MAX_CPUS];
} wf_cpu_set;

// The logical CPUs that the calling thread may run on.
void wf_os_affinity(wf_cpu_set *allowed);
// The physical cores behind `allowed`, without those much slower than the fastest of them.
size_t wf_os_fast_cores(const char *root, const wf_cpu_set *allowed);
// How many CPUs' worth of time the process may use, rounded down. SIZE_MAX if there is no limit.
size_t wf_os_cpu_quota(const char *root);
bool wf_os_has_several_nodes(const char *root);

typedef struct {
    size_t n_bytes;    // SIZE_MAX if nothing is known
    const char *where; // the tightest limit, as the end of "so much is free ..."
} wf_available_memory;

// How much more memory the process can keep in use. The system's cache of files counts as free.
wf_available_memory wf_os_available_memory(const char *root);

// Seconds since a thread started.
typedef struct {
    double running;
    double queued; // ready to run, but without a CPU
} wf_thread_times;

// The calling thread's.
long wf_os_thread_id(void);
// For a thread of this process. False if the system does not tell.
bool wf_os_thread_times(wf_thread_times *times, const char *root, long thread_id);

// Leaves `name` alone if the system has none.
void wf_os_cpu_name(char *name, size_t n_bytes, const char *root);
// WF_CPU_DOTPROD and WF_CPU_I8MM, which a process cannot ask the CPU for itself. 0 on other architectures.
unsigned wf_os_arm_features(void);
bool wf_os_request_amx(void);
