// The default thread count, free memory and the CPU's name, on made-up /proc and /sys trees.
#define _GNU_SOURCE
#include "unit.h"

#include "base/pool.h"
#include "base/topology.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define V2_MOUNT "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static char root[PATH_MAX / 2];

static int make_root(void **state) {
    (void)state;
    const char *temporary = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/weft-test-XXXXXX", temporary ? temporary : "/tmp");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void put_cpus(int first, int last, const char *property, const char *text) {
    for (int cpu = first; cpu <= last; cpu++) {
        char name[128];
        snprintf(name, sizeof name, "/sys/devices/system/cpu/cpu%d/%s", cpu, property);
        put(name, text);
    }
}

static void put_siblings(int a, int b) {
    char list[32];
    snprintf(list, sizeof list, b == a + 1 ? "%d-%d\n" : "%d,%d\n", a, b);
    put_cpus(a, a, "topology/thread_siblings_list", list);
    put_cpus(b, b, "topology/thread_siblings_list", list);
}

static size_t threads_on(int first, int last) {
    wf_cpu_set allowed = {0};
    for (int cpu = first; cpu <= last; cpu++) allowed.has[cpu] = true;
    return wf_thread_count_for(root, &allowed);
}

static void without_files_the_affinity_decides(void **state) {
    (void)state;
    assert_int_equal(threads_on(0, 2), 3);
    assert_int_equal(threads_on(0, -1), 1);
    assert_int_equal(threads_on(0, WF_MAX_CPUS - 1), WF_MAX_THREADS);
}

static void a_core_counts_once(void **state) {
    (void)state;
    for (int core = 0; core < 8; core++) put_siblings(core, core + 8);
    assert_int_equal(threads_on(0, 15), 8);
    assert_int_equal(threads_on(0, 2), 3);
    assert_int_equal(threads_on(12, 15), 4); // second threads only
}

static void intel_efficiency_cores_count_but_low_power_ones_do_not(void **state) {
    (void)state;
    for (int core = 0; core < 6; core++) put_siblings(2 * core, 2 * core + 1);
    put_cpus(0, 11, "cpu_capacity", "1024\n");
    put_cpus(12, 19, "cpu_capacity", "640\n");
    put_cpus(20, 21, "cpu_capacity", "400\n");
    assert_int_equal(threads_on(0, 21), 6 + 8);
}

static void little_cores_count_only_when_alone(void **state) {
    (void)state;
    put_cpus(0, 3, "cpu_capacity", "511\n");
    put_cpus(4, 5, "cpu_capacity", "512\n");
    put_cpus(6, 6, "cpu_capacity", "1024\n");
    assert_int_equal(threads_on(0, 6), 3);
    assert_int_equal(threads_on(0, 3), 4);
}

static void a_quota_rounds_down_to_at_least_one(void **state) {
    (void)state;
    put("/proc/self/mountinfo", V2_MOUNT);
    put("/proc/self/cgroup", "0::/\n");
    const struct {
        const char *limit;
        size_t n_threads;
    } cases[] = {
        {"250000 100000\n", 2}, {"50000 100000\n", 1}, {"250000 50000\n", 5}, {"9900000 100000\n", 16},
        {"max 100000\n", 16},   {"100000 0\n", 16},    {"100000", 16},        {"", 16}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put("/sys/fs/cgroup/cpu.max", cases[i].limit);
        assert_int_equal(threads_on(0, 15), cases[i].n_threads);
    }
}

static void the_tightest_ancestor_decides(void **state) {
    (void)state;
    put("/proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\nnonsense\n" V2_MOUNT);
    put("/proc/self/cgroup", "0::/pods/pod:1/box\n");
    put("/sys/fs/cgroup/pods/pod:1/box/cpu.max", "800000 100000\n");
    assert_int_equal(threads_on(0, 15), 8);
    put("/sys/fs/cgroup/pods/pod:1/cpu.max", "max 100000\n");
    put("/sys/fs/cgroup/pods/cpu.max", "400000 100000\n");
    put("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
    assert_int_equal(threads_on(0, 15), 4);
    assert_int_equal(threads_on(0, 2), 3);
}

static void version_1_uses_the_cpu_controller(void **state) {
    (void)state;
    put("/proc/self/mountinfo", "35 30 0:30 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
                                "36 30 0:31 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpuacct,cpu\n"
                                "37 30 0:32 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
    put("/proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpuacct,cpu:/jobs/mine\n0::/\n");
    put("/sys/fs/cgroup/cpu,cpuacct/jobs/mine/cpu.cfs_quota_us", "-1\n");
    put("/sys/fs/cgroup/cpu,cpuacct/jobs/mine/cpu.cfs_period_us", "100000\n");
    assert_int_equal(threads_on(0, 15), 16);
    put("/sys/fs/cgroup/cpu,cpuacct/jobs/cpu.cfs_quota_us", "350000\n");
    put("/sys/fs/cgroup/cpu,cpuacct/jobs/cpu.cfs_period_us", "100000\n");
    assert_int_equal(threads_on(0, 15), 3);
}

static void a_container_may_mount_only_its_own_group(void **state) {
    (void)state;
    put("/proc/self/mountinfo", "30 25 0:26 /box\\134x2d1 /my\\040groups ro - cgroup2 cgroup2 rw\n");
    put("/my groups/cpu.max", "600000 100000\n");
    put("/my groups/job/cpu.max", "200000 100000\n");
    put("/proc/self/cgroup", "0::/box\\x2d1\n");
    assert_int_equal(threads_on(0, 15), 6);
    put("/proc/self/cgroup", "0::/box\\x2d1/job\n");
    assert_int_equal(threads_on(0, 15), 2);
    put("/proc/self/cgroup", "0::/box\\x2d12\n");
    assert_int_equal(threads_on(0, 15), 16);
}

static void expect_room(size_t n_bytes, const char *where) {
    const wf_available_memory room = wf_os_available_memory(root);
    assert_int_equal(room.n_bytes, n_bytes);
    assert_non_null(strstr(room.where, where));
}

static void swap_is_room_only_for_other_programs(void **state) {
    (void)state;
    expect_room(SIZE_MAX, "");
    put("/proc/self/status", "Name:\tweft\nRssAnon:\t    1000 kB\n");
    put("/proc/meminfo", "MemTotal:  8000 kB\nMemFree:  10 kB\nMemAvailable:  3000 kB\nSwapFree:  0 kB\n");
    expect_room(3000 << 10, "machine");
    put("/proc/meminfo", "MemTotal:  8000 kB\nMemAvailable:  3000 kB\nSwapFree:  500 kB\n");
    expect_room(3500 << 10, "machine");
    put("/proc/meminfo", "MemTotal:  8000 kB\nMemAvailable:  3000 kB\nSwapFree:  90000 kB\n");
    expect_room(7000 << 10, "machine");
}

static void a_groups_file_cache_is_free(void **state) {
    (void)state;
    put("/proc/meminfo", "MemTotal:  8000 kB\n");
    put("/proc/self/mountinfo", V2_MOUNT);
    put("/proc/self/cgroup", "0::/pods/box\n");
    put("/sys/fs/cgroup/pods/box/memory.max", "max\n");
    put("/sys/fs/cgroup/pods/box/memory.current", "900\n");
    put("/sys/fs/cgroup/pods/box/memory.stat",
        "anon 200\nfile 690\nshmem 90\ninactive_file 400\nactive_file 200\nslab_reclaimable 10\n");
    expect_room(8000 << 10, "machine");
    put("/sys/fs/cgroup/pods/box/memory.max", "1000\n");
    expect_room(710, "cgroup");
    put("/sys/fs/cgroup/pods/memory.max", "5000\n"); // a higher limit, of which others use more
    put("/sys/fs/cgroup/pods/memory.current", "4900\n");
    expect_room(100, "cgroup");
    put("/sys/fs/cgroup/pods/memory.current", "5001\n");
    expect_room(0, "cgroup");
}

static void version_1_uses_the_memory_controller(void **state) {
    (void)state;
    put("/proc/self/mountinfo", "36 30 0:31 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
    put("/proc/self/cgroup", "5:cpu:/elsewhere\n4:memory:/jobs/mine\n");
    put("/sys/fs/cgroup/memory/jobs/mine/memory.limit_in_bytes", "9223372036854771712\n");
    expect_room(SIZE_MAX, "");
    put("/sys/fs/cgroup/memory/jobs/memory.limit_in_bytes", "1000\n");
    put("/sys/fs/cgroup/memory/jobs/memory.usage_in_bytes", "900\n");
    put("/sys/fs/cgroup/memory/jobs/memory.stat",
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 300\ntotal_active_file 50\n");
    expect_room(450, "cgroup");
}

static void rlimits_leave_what_is_not_mapped_yet(void **state) {
    (void)state;
    put("/proc/self/status", "VmSize:\t 3 kB\nVmData:\t 1 kB\n");
    put("/proc/self/limits",
        "Max data size   unlimited   unlimited  bytes\nMax address space   10240   unlimited  bytes\n");
    expect_room(7 << 10, "ulimit -v");
    put("/proc/self/limits",
        "Max data size   5120   6000  bytes\nMax address space   10240   unlimited  bytes\n");
    expect_room(4 << 10, "ulimit -d");
}

static void the_real_affinity_is_obeyed(void **state) {
    (void)state;
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    wf_cpu_set allowed;
    wf_os_affinity(&allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        assert_int_equal(allowed.has[cpu], CPU_ISSET(cpu, &before) != 0);
        if (allowed.has[cpu] && CPU_COUNT(&one) == 0) CPU_SET(cpu, &one);
    }
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const size_t n_threads = wf_default_thread_count(), n_cpus = wf_usable_cpu_count();
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    assert_int_equal(n_threads, 1);
    assert_int_equal(n_cpus, 1);
}

static void the_name_comes_from_cpuinfo(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"model\t\t: 85\nmodel name\t: Some CPU\n", "Some CPU"},
        {"CPU implementer\t: 0x41\nCPU part\t: 0xd0b\nModel\t\t: Raspberry Pi 5\n", "Raspberry Pi 5"},
        {"CPU implementer\t: 0x41\nCPU part\t: 0xd40\n", "ARM implementer 0x41 part 0xd40"},
        {"isa\t\t: rv64imafdc\nuarch\t\t: sifive,u74-mc\n", "sifive,u74-mc"},
        {"processor\t: 0\nmodel name\t:\n", ""}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        char name[64] = "";
        put("/proc/cpuinfo", CASES[i][0]);
        wf_os_cpu_name(name, sizeof name, root);
        assert_string_equal(name, CASES[i][1]);
    }
}

static void one_node_is_told_from_several(void **state) {
    (void)state;
    assert_false(wf_os_has_several_nodes(root));
    static const char *const LISTS[] = {"0\n", "12\n", "0-1\n", "0,8\n"};
    for (size_t i = 0; i < 4; i++) {
        put("/sys/devices/system/node/online", LISTS[i]);
        assert_int_equal(wf_os_has_several_nodes(root), i >= 2);
    }
}

static void a_threads_times_come_from_schedstat(void **state) {
    (void)state;
    wf_thread_times times;
    assert_false(wf_os_thread_times(&times, root, 7));
    put("/proc/self/task/7/schedstat", "2500000000 500000000 31\n");
    assert_true(wf_os_thread_times(&times, root, 7));
    assert_float_equal(times.running, 2.5, 1e-6);
    assert_float_equal(times.queued, 0.5, 1e-6);
}

#define in_fresh_root(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        in_fresh_root(without_files_the_affinity_decides),
        in_fresh_root(a_core_counts_once),
        in_fresh_root(intel_efficiency_cores_count_but_low_power_ones_do_not),
        in_fresh_root(little_cores_count_only_when_alone),
        in_fresh_root(a_quota_rounds_down_to_at_least_one),
        in_fresh_root(the_tightest_ancestor_decides),
        in_fresh_root(version_1_uses_the_cpu_controller),
        in_fresh_root(a_container_may_mount_only_its_own_group),
        in_fresh_root(swap_is_room_only_for_other_programs),
        in_fresh_root(a_groups_file_cache_is_free),
        in_fresh_root(version_1_uses_the_memory_controller),
        in_fresh_root(rlimits_leave_what_is_not_mapped_yet),
        in_fresh_root(the_name_comes_from_cpuinfo),
        in_fresh_root(one_node_is_told_from_several),
        in_fresh_root(a_threads_times_come_from_schedstat),
        cmocka_unit_test(the_real_affinity_is_obeyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
