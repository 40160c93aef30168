// Without hwloc, the system places memory and threads.
#include "base/numa.h"

weft_status wf_nodes_find(wf_nodes *nodes, wf_numa_mode mode, size_t n_threads, weft_error *err) {
    (void)nodes, (void)n_threads;
    if (mode != WF_NUMA_ISOLATE) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "this build has no hwloc, and cannot isolate a node; use numactl");
}

void wf_nodes_free(wf_nodes *nodes) { (void)nodes; }

void wf_nodes_place_pages(const wf_nodes *nodes, size_t node, void *pages, size_t n_bytes) {
    (void)nodes, (void)node, (void)pages, (void)n_bytes;
}

void wf_nodes_place_thread(const wf_nodes *nodes, size_t node) { (void)nodes, (void)node; }

wf_affinity *wf_nodes_enter(const wf_nodes *nodes) {
    (void)nodes;
    return NULL;
}

void wf_nodes_leave(const wf_nodes *nodes, wf_affinity *saved) { (void)nodes, (void)saved; }
