// macOS answers through sysctl. It has no affinity, no quotas and no /proc.
#include "base/os.h"

#include "base/cpu.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysctl.h>

// 0 if this release lacks the key.
static int read_number(const char *key) {
    int value = 0;
    size_t n_bytes = sizeof value;
    return sysctlbyname(key, &value, &n_bytes, NULL, 0) == 0 ? value : 0;
}

static void read_text(char *text, size_t n_bytes, const char *key) {
    char value[256] = "";
    size_t n_value = sizeof value - 1;
    if (sysctlbyname(key, value, &n_value, NULL, 0) == 0) snprintf(text, n_bytes, "%s", value);
}

void wf_os_affinity(wf_cpu_set *allowed) {
    const int n_cpus = read_number("hw.logicalcpu");
    for (int cpu = 0; cpu < WF_MAX_CPUS; cpu++) allowed->has[cpu] = cpu < n_cpus;
}

size_t wf_os_fast_cores(const char *root, const wf_cpu_set *allowed) {
    (void)root;
    (void)allowed;
    const int n_levels = read_number("hw.nperflevels");
    int n_cores = 0;
    for (int level = 0; level < n_levels; level++) {
        char key[64], kind[32] = "";
        snprintf(key, sizeof key, "hw.perflevel%d.name", level);
        read_text(kind, sizeof kind, key);
        // Level 0 is the fastest. Releases that name no level have only efficiency cores below it.
        if (level > 0 && (kind[0] == '\0' || strcmp(kind, "Efficiency") == 0)) continue;
        snprintf(key, sizeof key, "hw.perflevel%d.physicalcpu", level);
        n_cores += read_number(key);
    }
    return (size_t)(n_cores > 0 ? n_cores : read_number("hw.physicalcpu"));
}

size_t wf_os_cpu_quota(const char *root) {
    (void)root;
    return SIZE_MAX;
}

// The system compresses and swaps other programs' pages at will, so all of the memory counts.
wf_available_memory wf_os_available_memory(const char *root) {
    (void)root;
    uint64_t total = 0;
    size_t n_bytes = sizeof total;
    const bool known = sysctlbyname("hw.memsize", &total, &n_bytes, NULL, 0) == 0;
    return (wf_available_memory){known ? (size_t)total : SIZE_MAX, "on this machine"};
}

bool wf_os_has_several_nodes(const char *root) {
    (void)root;
    return false;
}

long wf_os_thread_id(void) { return 0; }

bool wf_os_thread_times(wf_thread_times *times, const char *root, long thread_id) {
    (void)times, (void)root, (void)thread_id;
    return false;
}

void wf_os_cpu_name(char *name, size_t n_bytes, const char *root) {
    (void)root;
    read_text(name, n_bytes, "machdep.cpu.brand_string");
}

unsigned wf_os_arm_features(void) {
    return (read_number("hw.optional.arm.FEAT_DotProd") ? WF_CPU_DOTPROD : 0) |
           (read_number("hw.optional.arm.FEAT_I8MM") ? WF_CPU_I8MM : 0);
}

bool wf_os_request_amx(void) { return false; }
