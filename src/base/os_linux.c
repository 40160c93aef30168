// Every Linux-only call and path. A file that is missing or unreadable means "no limit" or "not known".
#include "base/os.h"

#include "base/cpu.h"
#include "base/error.h"
#include "base/size.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

WF_PRINTF(1) static FILE *open_file(const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    return length >= 0 && length < PATH_MAX ? fopen(path, "re") : NULL;
}

typedef struct {
    char text[128];
} short_line;

// The file's first line, or an empty one. Closes the file, which may be NULL.
static short_line take_line(FILE *file) {
    short_line line = {""};
    if (!file) return line;
    if (!fgets(line.text, sizeof line.text, file)) line.text[0] = '\0';
    fclose(file);
    return line;
}

// Word `index` as a number, or -1.
static long long number_in(const short_line *line, int index) {
    const char *word = line->text;
    for (int i = 0; word && i < index; i++) word = *word ? strchr(word + 1, ' ') : NULL;
    if (!word) return -1;
    char *end;
    const long long number = strtoll(word, &end, 10);
    return end == word ? -1 : number;
}

static long long take_number(FILE *file, int index) {
    const short_line line = take_line(file);
    return number_in(&line, index);
}

// Cores

void wf_os_affinity(wf_cpu_set *allowed) {
    enum { WORD_BITS = sizeof(unsigned long) * CHAR_BIT };
    unsigned long mask[WF_MAX_CPUS / WORD_BITS] = {0};
    const bool known = syscall(SYS_sched_getaffinity, 0, sizeof mask, mask) > 0;
    const long n_online = known ? 0 : sysconf(_SC_NPROCESSORS_ONLN);
    for (long cpu = 0; cpu < WF_MAX_CPUS; cpu++)
        allowed->has[cpu] = known ? mask[cpu / WORD_BITS] >> cpu % WORD_BITS & 1 : cpu < n_online;
}

static long long cpu_property(const char *root, int cpu, const char *name) {
    return take_number(open_file("%s/sys/devices/system/cpu/cpu%d/%s", root, cpu, name), 0);
}

size_t wf_os_fast_cores(const char *root, const wf_cpu_set *allowed) {
    long long best = 0;
    for (int cpu = 0; cpu < WF_MAX_CPUS; cpu++) {
        const long long capacity = allowed->has[cpu] ? cpu_property(root, cpu, "cpu_capacity") : 0;
        if (capacity > best) best = capacity;
    }
    wf_cpu_set counted = {0};
    size_t n_cores = 0;
    for (int cpu = 0; cpu < WF_MAX_CPUS; cpu++) {
        if (!allowed->has[cpu]) continue;
        const long long capacity = cpu_property(root, cpu, "cpu_capacity");
        if (capacity >= 0 && capacity < best - capacity) continue;
        // A core goes by its first thread, because core_id repeats across packages and clusters.
        long long core = cpu_property(root, cpu, "topology/thread_siblings_list");
        if (core < 0 || core >= WF_MAX_CPUS) core = cpu;
        n_cores += !counted.has[core];
        counted.has[core] = true;
    }
    return n_cores;
}

bool wf_os_has_several_nodes(const char *root) {
    const short_line nodes = take_line(open_file("%s/sys/devices/system/node/online", root));
    return strpbrk(nodes.text, ",-") != NULL;
}

// Threads

long wf_os_thread_id(void) { return syscall(SYS_gettid); }

bool wf_os_thread_times(wf_thread_times *times, const char *root, long thread_id) {
    const short_line line = take_line(open_file("%s/proc/self/task/%ld/schedstat", root, thread_id));
    const long long running = number_in(&line, 0), queued = number_in(&line, 1);
    *times = (wf_thread_times){1e-9 * (double)running, 1e-9 * (double)queued};
    return running >= 0 && queued >= 0;
}

// Control groups

typedef struct {
    const char *name;
    size_t (*limit)(const char *folder, bool v2); // of one group; SIZE_MAX if it has none
} controller;

static bool lists(const char *list, const controller *c) {
    const size_t n = strlen(c->name);
    for (const char *at = list; (at = strstr(at, c->name)); at++)
        if ((at == list || at[-1] == ',') && (at[n] == ',' || at[n] == '\0')) return true;
    return false;
}

// The process's group in the v2 hierarchy, or in the v1 hierarchy of the controller.
static bool find_group(char group[PATH_MAX], const char *root, const controller *c, bool v2) {
    FILE *file = open_file("%s/proc/self/cgroup", root);
    if (!file) return false;
    bool found = false;
    for (char line[PATH_MAX]; !found && fgets(line, sizeof line, file);) { // ID:CONTROLLERS:PATH
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        found = path && (v2 ? *controllers == '\0' : lists(controllers, c));
        if (found) snprintf(group, PATH_MAX, "%s", path);
    }
    fclose(file);
    return found;
}

// The least limit of the process's group and its ancestors, as far up as the mount shows them. A container
// often mounts only the subtree `top`.
static size_t mount_limit(const char *root, const char *top, const char *mount_point, const controller *c,
                          bool v2) {
    char full_group[PATH_MAX], folder[PATH_MAX];
    if (!find_group(full_group, root, c, v2)) return SIZE_MAX;
    const size_t n_top = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(full_group, top, n_top) != 0) return SIZE_MAX;
    char *group = full_group + n_top;
    if (*group != '/' && *group != '\0') return SIZE_MAX;
    size_t limit = SIZE_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s%s%s", root, mount_point, group) < PATH_MAX)
            limit = wf_min(limit, c->limit(folder, v2));
    }
    return limit;
}

// mountinfo writes a space or a backslash as a backslash and three octal digits.
static const char *unescape(char *path) {
    char *out = path;
    for (const char *in = path; *in; out++) {
        const bool escaped = *in == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return path;
}

static size_t group_limit(const char *root, const controller *c) {
    FILE *mounts = open_file("%s/proc/self/mountinfo", root);
    if (!mounts) return SIZE_MAX;
    size_t limit = SIZE_MAX, capacity = 0;
    char *line = NULL;
    while (getline(&line, &capacity, mounts) > 0) { // ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS
        char *head = line, *tail = strstr(line, " - ");
        if (!tail) continue;
        *tail = '\0';
        tail += 3;
        for (int i = 0; i < 3; i++) strsep(&head, " ");
        char *top = strsep(&head, " "), *mount_point = strsep(&head, " ");
        const char *type = strsep(&tail, " ");
        strsep(&tail, " ");
        const char *options = strsep(&tail, "\n");
        if (!top || !mount_point || !options) continue;
        const bool v2 = strcmp(type, "cgroup2") == 0;
        if (v2 || (strcmp(type, "cgroup") == 0 && lists(options, c)))
            limit = wf_min(limit, mount_limit(root, unescape(top), unescape(mount_point), c, v2));
    }
    free(line);
    fclose(mounts);
    return limit;
}

static size_t group_cpus(const char *folder, bool v2) {
    const long long quota = take_number(open_file("%s/%s", folder, v2 ? "cpu.max" : "cpu.cfs_quota_us"), 0);
    const long long period =
        take_number(open_file("%s/%s", folder, v2 ? "cpu.max" : "cpu.cfs_period_us"), v2);
    return quota > 0 && period > 0 ? (size_t)(quota / period) : SIZE_MAX;
}

size_t wf_os_cpu_quota(const char *root) { return group_limit(root, &(controller){"cpu", group_cpus}); }

// Memory

// The number after `key` at the start of a line, in bytes, or `absent`.
static size_t read_bytes(const char *folder, const char *name, const char *key, size_t absent) {
    FILE *file = open_file("%s/%s", folder, name);
    if (!file) return absent;
    const size_t n_key = strlen(key);
    size_t n_bytes = absent;
    for (char line[256], *end; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, n_key) != 0) continue;
        const size_t number = strtoull(line + n_key, &end, 10);
        if (end > line + n_key) n_bytes = strncmp(end, " kB", 3) == 0 ? number << 10 : number;
        break;
    }
    fclose(file);
    return n_bytes;
}

static size_t left_of(size_t limit, size_t used) {
    return limit == SIZE_MAX ? limit : limit - wf_min(used, limit);
}

static size_t group_available(const char *folder, bool v2) {
    const size_t limit = read_bytes(folder, v2 ? "memory.max" : "memory.limit_in_bytes", "", SIZE_MAX);
    if (limit > SIZE_MAX / 4) return SIZE_MAX; // version 1 writes nearly 2^63 for none
    const size_t used = read_bytes(folder, v2 ? "memory.current" : "memory.usage_in_bytes", "", 0);
    const size_t reclaimable =
        read_bytes(folder, "memory.stat", v2 ? "active_file " : "total_active_file ", 0) +
        read_bytes(folder, "memory.stat", v2 ? "inactive_file " : "total_inactive_file ", 0) +
        read_bytes(folder, "memory.stat", "slab_reclaimable ", 0);
    return left_of(limit, left_of(used, reclaimable));
}

// Every token reads all the weights and the cache, so swap counts only as a place for other programs' pages.
static size_t machine_available(const char *root) {
    const size_t total = read_bytes(root, "proc/meminfo", "MemTotal:", SIZE_MAX);
    const size_t alone = left_of(total, read_bytes(root, "proc/self/status", "RssAnon:", 0));
    const size_t available = read_bytes(root, "proc/meminfo", "MemAvailable:", SIZE_MAX);
    if (available == SIZE_MAX) return alone;
    return wf_min(alone, available + read_bytes(root, "proc/meminfo", "SwapFree:", 0));
}

static size_t process_available(const char *root, const char *limit_key, const char *used_key) {
    return left_of(read_bytes(root, "proc/self/limits", limit_key, SIZE_MAX),
                   read_bytes(root, "proc/self/status", used_key, 0));
}

wf_available_memory wf_os_available_memory(const char *root) {
    const wf_available_memory bounds[] = {
        {machine_available(root), "on this machine"},
        {group_limit(root, &(controller){"memory", group_available}), "under the cgroup's limit"},
        {process_available(root, "Max address space", "VmSize:"), "under `ulimit -v`"},
        {process_available(root, "Max data size", "VmData:"), "under `ulimit -d`"}};
    wf_available_memory least = bounds[0];
    for (size_t i = 1; i < WF_COUNT(bounds); i++)
        if (bounds[i].n_bytes < least.n_bytes) least = bounds[i];
    return least;
}

// Identity and features

// The value of the first "KEY : VALUE" line of /proc/cpuinfo with that key.
static bool read_cpuinfo(char *value, size_t n_bytes, const char *root, const char *key) {
    FILE *file = open_file("%s/proc/cpuinfo", root);
    if (!file) return false;
    const size_t n_key = strlen(key);
    bool found = false;
    for (char line[256]; !found && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, n_key) != 0) continue;
        const char *text = line + n_key + strspn(line + n_key, " \t");
        if (*text != ':') continue;
        text += strspn(text, ": ");
        const int length = (int)strcspn(text, "\n");
        found = length > 0;
        if (found) snprintf(value, n_bytes, "%.*s", length, text);
    }
    fclose(file);
    return found;
}

void wf_os_cpu_name(char *name, size_t n_bytes, const char *root) {
    static const char *const KEYS[] = {"model name", "Model", "Hardware", "uarch"};
    for (size_t i = 0; i < WF_COUNT(KEYS); i++)
        if (read_cpuinfo(name, n_bytes, root, KEYS[i])) return;
    char maker[16], part[16]; // all that most ARM servers tell
    if (read_cpuinfo(maker, sizeof maker, root, "CPU implementer") &&
        read_cpuinfo(part, sizeof part, root, "CPU part"))
        snprintf(name, n_bytes, "ARM implementer %s part %s", maker, part);
}

unsigned wf_os_arm_features(void) {
#if defined(__aarch64__)
    enum { ASIMDDP_BIT = 20, I8MM_BIT = 13 }; // older C libraries lack the names
    return (getauxval(AT_HWCAP) >> ASIMDDP_BIT & 1 ? WF_CPU_DOTPROD : 0) |
           (getauxval(AT_HWCAP2) >> I8MM_BIT & 1 ? WF_CPU_I8MM : 0);
#else
    return 0;
#endif
}

bool wf_os_request_amx(void) {
#if defined(__x86_64__)
    enum { REQUEST_STATE_PERMISSION = 0x1023, TILE_DATA_STATE = 18 };
    return syscall(SYS_arch_prctl, REQUEST_STATE_PERMISSION, TILE_DATA_STATE) == 0;
#else
    return false;
#endif
}
