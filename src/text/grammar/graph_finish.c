// Three facts about each node: whether it can match nothing, its rank, and whether it can match at all. Each
// spreads backwards along the links, from the nodes for which it is plain.
#include "text/grammar/graph.h"

enum { NEVER = 3 };

// A fact holds for a node once it holds for `n_needed` of the nodes that it waits on.
typedef struct {
    bool on_next, on_other;
    uint8_t n_needed;
} condition;

typedef condition (*condition_fn)(const wf_graph *graph, const wf_node_data *node);

static bool calls(const wf_node_data *node) { return node->kind == WF_CALL || node->kind == WF_REPEAT; }
static bool must_call(const wf_node_data *node) {
    return node->kind == WF_CALL || (calls(node) && node->min > 0);
}
static bool reads(const wf_node_data *node) { return node->kind == WF_BYTES || node->kind == WF_TOKENS; }

static condition can_match(const wf_graph *graph, const wf_node_data *node) {
    (void)graph;
    if (node->kind <= WF_ACCEPT) return (condition){.n_needed = node->kind == WF_FAIL ? NEVER : 0};
    const bool needs_both = must_call(node) || node->kind == WF_PROVIDED;
    return (condition){true, node->kind == WF_CHOICE || needs_both, 1 + needs_both};
}

static condition can_be_empty(const wf_graph *graph, const wf_node_data *node) {
    return reads(node) ? (condition){.n_needed = NEVER} : can_match(graph, node);
}

static condition can_be_ranked(const wf_graph *graph, const wf_node_data *node) {
    if (node->kind <= WF_ACCEPT || reads(node)) return (condition){0};
    const bool on_next = !must_call(node) || graph->nodes.at[node->other].may_be_empty;
    const bool on_other = node->kind == WF_CHOICE || calls(node);
    return (condition){on_next, on_other, on_next + on_other};
}

// For each node, 0 if the fact does not hold, and else its place from 1 in the order of discovery.
static const uint32_t *spread(const wf_graph *graph, wf_arena *scratch, condition_fn condition_of) {
    const size_t n = graph->nodes.n;
    // Link 2i is node i's `next`, and 2i + 1 its `other`. Those that wait on one node form a list.
    uint32_t *first_link = wf_arena_new(scratch, n, sizeof *first_link);
    uint32_t *next_link = wf_arena_new(scratch, 2 * n, sizeof *next_link);
    uint32_t *places = wf_arena_new(scratch, n, sizeof *places), n_found = 0;
    uint8_t *n_needed = wf_arena_new(scratch, n, 1);
    wf_node *found = wf_arena_new(scratch, n, sizeof *found);
    for (wf_node i = 0; i < n; i++) {
        const wf_node_data *node = &graph->nodes.at[i];
        const condition c = condition_of(graph, node);
        if (c.on_next) next_link[2 * i] = first_link[node->next], first_link[node->next] = 2 * i;
        if (c.on_other) next_link[2 * i + 1] = first_link[node->other], first_link[node->other] = 2 * i + 1;
        n_needed[i] = c.n_needed;
        if (c.n_needed == 0) found[n_found++] = i;
    }
    for (uint32_t i = 0; i < n_found; i++) {
        places[found[i]] = i + 1;
        for (uint32_t link = first_link[found[i]]; link; link = next_link[link])
            if (n_needed[link / 2] > 0 && --n_needed[link / 2] == 0) found[n_found++] = link / 2;
    }
    return places;
}

static wf_node unranked_after(const wf_graph *graph, wf_node at) {
    const wf_node_data *node = &graph->nodes.at[at];
    return can_be_ranked(graph, node).on_next && !graph->nodes.at[node->next].rank ? node->next : node->other;
}

// A node with no rank leads to another, and so in the end into a cycle.
static wf_words cycle_from(const wf_graph *graph, wf_arena *scratch, wf_node at) {
    for (size_t i = 0; i < graph->nodes.n; i++) at = unranked_after(graph, at);
    wf_words cycle = {0};
    do {
        WF_PUSH(scratch, &cycle, at);
        at = unranked_after(graph, at);
    } while (at != cycle.at[0]);
    return cycle;
}

wf_words wf_graph_finish(wf_graph *graph, wf_arena *scratch) {
    wf_node_data *nodes = graph->nodes.at;
    const uint32_t *empty = spread(graph, scratch, can_be_empty);
    for (wf_node i = 0; i < graph->nodes.n; i++) {
        nodes[i].may_be_empty = empty[i];
        if (nodes[i].kind == WF_REPEAT && empty[nodes[i].other])
            nodes[i].min = 0; // only rounds with input count
    }
    const uint32_t *ranks = spread(graph, scratch, can_be_ranked);
    for (wf_node i = 0; i < graph->nodes.n; i++) nodes[i].rank = ranks[i];
    for (wf_node i = 0; i < graph->nodes.n; i++)
        if (!ranks[i]) return cycle_from(graph, scratch, i);
    const uint32_t *alive = spread(graph, scratch, can_match);
    for (wf_node i = 0; i < graph->nodes.n; i++) {
        if (!alive[i]) nodes[i].kind = WF_FAIL;
        graph->has_distinct |= nodes[i].kind == WF_DISTINCT;
    }
    return (wf_words){0};
}
