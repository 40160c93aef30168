#include "base/numa.h"

#include "base/topology.h"

#include <hwloc.h>
#include <stdlib.h>

struct wf_placement {
    hwloc_topology_t topology;
    hwloc_bitmap_t allowed; // CPUs
    hwloc_bitmap_t policy;  // the nodes that the memory policy leaves to us
    hwloc_obj_t nodes[WF_MAX_NODES];
    hwloc_bitmap_t cpus[WF_MAX_NODES];
};

static bool read_limits(wf_placement *p) {
    if (hwloc_topology_init(&p->topology) != 0) return false;
    // That backend finds caches by moving the calling thread to each CPU in turn.
    hwloc_topology_set_components(p->topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_membind_policy_t policy;
    if (hwloc_topology_load(p->topology) != 0 ||
        hwloc_get_cpubind(p->topology, p->allowed, HWLOC_CPUBIND_THREAD) != 0)
        return false;
    // Containers often refuse the question, and then they have refused numactl too.
    if (hwloc_get_membind(p->topology, p->policy, &policy, HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET))
        hwloc_bitmap_fill(p->policy);
    else if (policy == HWLOC_MEMBIND_INTERLEAVE)
        hwloc_bitmap_zero(p->policy);
    return true;
}

// Memory without CPUs of its own, such as CXL or HBM, lists those of the nodes near it, and comes after them.
static hwloc_obj_t home_of(const wf_placement *p, unsigned cpu) {
    hwloc_obj_t home = NULL;
    for (hwloc_obj_t node = NULL; (node = hwloc_get_next_obj_by_type(p->topology, HWLOC_OBJ_NUMANODE, node));)
        if (hwloc_bitmap_isset(node->cpuset, cpu) &&
            (!home || hwloc_bitmap_weight(node->cpuset) < hwloc_bitmap_weight(home->cpuset)))
            home = node;
    return home;
}

// The node that the calling thread is on.
static hwloc_obj_t current_node(const wf_placement *p) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    const bool is_known = cpus && hwloc_get_last_cpu_location(p->topology, cpus, HWLOC_CPUBIND_THREAD) == 0 &&
                          hwloc_bitmap_and(cpus, cpus, p->allowed) == 0 && !hwloc_bitmap_iszero(cpus);
    const int cpu = hwloc_bitmap_first(is_known ? cpus : p->allowed);
    hwloc_bitmap_free(cpus);
    return home_of(p, (unsigned)cpu);
}

// Sorts the allowed CPUs by node: all, or those of `only`. Returns how many nodes, or 0 if it cannot.
static size_t gather_cpus(wf_placement *p, hwloc_obj_t only) {
    size_t count = 0;
    for (hwloc_obj_t pu = NULL; (pu = hwloc_get_next_obj_by_type(p->topology, HWLOC_OBJ_PU, pu));) {
        if (!hwloc_bitmap_isset(p->allowed, pu->os_index)) continue;
        hwloc_obj_t home = home_of(p, pu->os_index);
        if (only && home != only) continue;
        size_t i = 0;
        while (i < count && p->nodes[i] != home) i++;
        if (!home || i == WF_MAX_NODES) return 0;
        if (i == count) {
            p->nodes[count] = home;
            p->cpus[count++] = hwloc_bitmap_alloc();
        }
        if (!p->cpus[i] || hwloc_bitmap_set(p->cpus[i], pu->os_index) != 0) return 0;
    }
    return count;
}

static size_t count_cores(const wf_placement *p, hwloc_const_bitmap_t cpus) {
    const int depth = hwloc_get_type_or_below_depth(p->topology, HWLOC_OBJ_CORE);
    size_t n = 0;
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(p->topology, depth, core));)
        n += hwloc_bitmap_intersects(core->cpuset, cpus) != 0;
    return n;
}

static bool policy_allows(const wf_placement *p, size_t node) {
    return hwloc_bitmap_isset(p->policy, p->nodes[node]->os_index);
}

static size_t choose_nodes(wf_placement *p, wf_numa_mode mode, size_t n_threads) {
    if (!read_limits(p)) return 0;
    if (mode == WF_NUMA_ISOLATE) return gather_cpus(p, current_node(p));
    const size_t count = gather_cpus(p, NULL);
    for (size_t i = 0; i < count; i++)
        if (!policy_allows(p, i)) return 0;
    return count > 1 && count <= n_threads ? count : 0;
}

weft_status wf_nodes_find(wf_nodes *nodes, wf_numa_mode mode, size_t n_threads, weft_error *err) {
    // Reading a topology takes milliseconds. The variable gives hwloc a made-up one.
    if (!wf_os_has_several_nodes("") && !getenv("HWLOC_SYNTHETIC")) return WEFT_OK;
    wf_placement *p = nodes->placement = calloc(1, sizeof *p);
    if (!p || !(p->allowed = hwloc_bitmap_alloc()) || !(p->policy = hwloc_bitmap_alloc()))
        return wf_fail_memory(err, "finding the NUMA nodes");
    nodes->count = choose_nodes(p, mode, n_threads ? n_threads : wf_default_thread_count());
    for (size_t i = 0, n_cores = 0; i < nodes->count; i++) {
        nodes->core_ends[i] = n_cores += count_cores(p, p->cpus[i]);
        nodes->n_cpus += (size_t)hwloc_bitmap_weight(p->cpus[i]);
    }
    return WEFT_OK;
}

void wf_nodes_free(wf_nodes *nodes) {
    wf_placement *p = nodes->placement;
    if (!p) return;
    for (size_t i = 0; i < WF_MAX_NODES; i++) hwloc_bitmap_free(p->cpus[i]);
    hwloc_bitmap_free(p->allowed);
    hwloc_bitmap_free(p->policy);
    if (p->topology) hwloc_topology_destroy(p->topology);
    free(p);
}

// Without the strict flag a full node would spill anywhere, which a policy of numactl's may forbid.
void wf_nodes_place_pages(const wf_nodes *nodes, size_t node, void *pages, size_t n_bytes) {
    const wf_placement *p = nodes->placement;
    if (nodes->count < 2) return; // the threads that touch them first are all on the one node
    const bool is_free = hwloc_bitmap_isincluded(hwloc_topology_get_topology_nodeset(p->topology), p->policy);
    hwloc_set_area_membind(p->topology, pages, n_bytes, p->nodes[node]->nodeset, HWLOC_MEMBIND_BIND,
                           HWLOC_MEMBIND_BYNODESET | (is_free ? 0 : HWLOC_MEMBIND_STRICT));
}

// Narrows the calling thread's affinity, which it leaves in `before`. It never widens it.
static bool narrow(const wf_placement *p, size_t node, hwloc_bitmap_t before) {
    hwloc_bitmap_t after = hwloc_bitmap_alloc();
    const bool is_changed = before && after &&
                            hwloc_get_cpubind(p->topology, before, HWLOC_CPUBIND_THREAD) == 0 &&
                            hwloc_bitmap_and(after, before, p->cpus[node]) == 0 &&
                            !hwloc_bitmap_iszero(after) && !hwloc_bitmap_isequal(after, before) &&
                            hwloc_set_cpubind(p->topology, after, HWLOC_CPUBIND_THREAD) == 0;
    hwloc_bitmap_free(after);
    return is_changed;
}

void wf_nodes_place_thread(const wf_nodes *nodes, size_t node) {
    if (nodes->count == 0 || !nodes->placement) return;
    hwloc_bitmap_t before = hwloc_bitmap_alloc();
    narrow(nodes->placement, node, before);
    hwloc_bitmap_free(before);
}

wf_affinity *wf_nodes_enter(const wf_nodes *nodes) {
    if (nodes->count == 0) return NULL;
    hwloc_bitmap_t before = hwloc_bitmap_alloc();
    if (narrow(nodes->placement, 0, before)) return before;
    hwloc_bitmap_free(before);
    return NULL;
}

void wf_nodes_leave(const wf_nodes *nodes, wf_affinity *saved) {
    if (!saved) return;
    hwloc_set_cpubind(nodes->placement->topology, saved, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(saved);
}
