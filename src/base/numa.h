// The NUMA nodes that a model's weights and threads are spread over. The build picks numa_hwloc.c or
// numa_absent.c.
#pragma once

#include "base/error.h"

enum { WF_MAX_NODES = 32 };

typedef struct wf_placement wf_placement;

// All zero where nothing is placed: on one node, or if placement is off.
typedef struct {
    size_t count;
    size_t core_ends[WF_MAX_NODES]; // the usable cores of each node and those before it
    size_t n_cpus;                  // logical ones, of all these nodes
    wf_placement *placement;
} wf_nodes;

typedef enum { WF_NUMA_DISTRIBUTE, WF_NUMA_ISOLATE } wf_numa_mode;

// With fewer threads than nodes, nothing is distributed; 0 threads are the default.
// It stays within the calling thread's affinity and memory policy.
// `nodes` starts zeroed; free it after a failure too.
weft_status wf_nodes_find(wf_nodes *nodes, wf_numa_mode mode, size_t n_threads, weft_error *err);
void wf_nodes_free(wf_nodes *nodes);

// These only change speed, so they ignore a refusal.
// Pages that are not yet touched will be on the node, as far as it has room.
void wf_nodes_place_pages(const wf_nodes *nodes, size_t node, void *pages, size_t n_bytes);
// Keeps the calling thread on the node.
void wf_nodes_place_thread(const wf_nodes *nodes, size_t node);

// Between these two, the calling thread stays on the first node. The result may be NULL.
typedef struct hwloc_bitmap_s wf_affinity;
wf_affinity *wf_nodes_enter(const wf_nodes *nodes);
void wf_nodes_leave(const wf_nodes *nodes, wf_affinity *saved);

// Where nothing is placed, the machine counts as one node.
static inline size_t wf_node_count(const wf_nodes *nodes) { return nodes->count ? nodes->count : 1; }

// Shares `n` things among the nodes by their cores, and gives the first of a node's. `node` may be the count.
static inline size_t wf_node_start(const wf_nodes *nodes, size_t node, size_t n) {
    if (node == 0) return 0;
    if (node >= nodes->count) return n;
    const size_t n_cores = nodes->core_ends[nodes->count - 1];
    return (n * nodes->core_ends[node - 1] + n_cores / 2) / n_cores;
}
