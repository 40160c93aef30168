#include "base/topology.h"

#include "base/os.h"
#include "base/pool.h"
#include "base/size.h"

static size_t within_quota(size_t count, const char *root) {
    return wf_max(1, wf_min(count, wf_os_cpu_quota(root)));
}

size_t wf_thread_count_for(const char *root, const wf_cpu_set *allowed) {
    return wf_min(within_quota(wf_os_fast_cores(root, allowed), root), WF_MAX_THREADS);
}

size_t wf_default_thread_count(void) {
    wf_cpu_set allowed;
    wf_os_affinity(&allowed);
    return wf_thread_count_for("", &allowed);
}

size_t wf_usable_cpu_count(void) {
    wf_cpu_set allowed;
    wf_os_affinity(&allowed);
    size_t n_cpus = 0;
    for (size_t cpu = 0; cpu < WF_MAX_CPUS; cpu++) n_cpus += allowed.has[cpu];
    return within_quota(n_cpus, "");
}
