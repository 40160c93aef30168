// How many threads this process should run.
#pragma once

#include "base/os.h"

// The physical cores that affinity and the cgroup quota allow, without those much slower than the rest.
// At least 1, and at most WF_MAX_THREADS.
size_t wf_default_thread_count(void);
// The same for any machine, given its files and an affinity as in os.h.
size_t wf_thread_count_for(const char *root, const wf_cpu_set *allowed);
// The logical CPUs that affinity and the cgroup quota allow. At least 1.
size_t wf_usable_cpu_count(void);
