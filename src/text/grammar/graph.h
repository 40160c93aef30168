// What every kind of grammar compiles to: a graph of nodes over bytes and tokens. A rule is any node from
// which WF_RETURN can be reached. Graphs are built back to front: each maker takes the node that comes
// next, and returns the one to start at.
#pragma once

#include "text/grammar/ranges.h"
#include "text/grammar/scan.h"

typedef uint32_t wf_node;

// Nodes that every graph has, and also their kinds.
enum { WF_FAIL, WF_RETURN, WF_ACCEPT };
enum {
    WF_BYTES = WF_ACCEPT + 1, // one byte from `min` to `max`
    WF_TOKENS,                // one whole token, from set number `min`
    WF_CHOICE,                // goes on at `next` and at `other`
    WF_CALL,                  // the rule `other`
    WF_REPEAT,                // the rule `other`, `min` to `max` times
    WF_COUNT_UP,              // adds one to its rule's count, which must stay within `max`
    WF_COMMIT,                // once a text has led here, its other readings are dropped
    WF_PROVIDED,              // goes on, but is a dead end if the rule `other` is one
    WF_DISTINCT,              // goes on, and tells distinct.c that a container in the style `min` has opened
    // A rule with these keeps a set of marks and a tally, in place of its count.
    WF_MARK,     // sets the mark `min`
    WF_IF_MARK,  // goes on if the mark `min` is set, or with a `max` of 0 if it is not
    WF_TALLY,    // adds one to the tally, which stops at `max`
    WF_IF_TALLY, // goes on if the tally is from `min` to `max`
};

typedef struct {
    uint8_t kind;
    bool may_be_empty; // it reaches WF_RETURN with no input
    wf_node next, other;
    uint32_t min, max;
    uint32_t rank; // higher than that of every node that it reaches with no input
} wf_node_data;

typedef struct {
    wf_arena *arena;
    WF_LIST(wf_node_data) nodes;
    WF_LIST(wf_ranges) token_sets;
    wf_ranges named_tokens; // these match only as tokens, and never by their bytes
    bool has_distinct;      // once it is finished
} wf_graph;

void wf_graph_init(wf_graph *graph, wf_arena *arena);

wf_node wf_bytes(wf_graph *graph, uint32_t first, uint32_t last, wf_node next);
wf_node wf_text(wf_graph *graph, const char *text, wf_node next);
// One of the characters, in UTF-8.
wf_node wf_chars(wf_graph *graph, const wf_ranges *set, wf_node next);
wf_node wf_tokens(wf_graph *graph, const wf_ranges *set, wf_node next);
wf_node wf_either(wf_graph *graph, wf_node a, wf_node b);
wf_node wf_call(wf_graph *graph, wf_node rule, wf_node next);
wf_node wf_repeat(wf_graph *graph, wf_node rule, uint32_t min, uint32_t max, wf_node next);
// No repeat may follow in the same rule, since it keeps its own count in the same place.
wf_node wf_count_up(wf_graph *graph, uint32_t max, wf_node next);
// Input must come before it in its rule, and also before any other commit that follows.
wf_node wf_commit(wf_graph *graph, wf_node next);
// `witness` is never entered. wf_graph_finish knows no marks, so it asks that what `next` can match.
wf_node wf_provided(wf_graph *graph, wf_node witness, wf_node next);
// A node of the kind WF_DISTINCT, or of a later one.
wf_node wf_note(wf_graph *graph, uint8_t kind, uint32_t min, uint32_t max, wf_node next);
// A node that is needed before it can be made. It fails until it is filled.
wf_node wf_hole(wf_graph *graph);
void wf_fill(wf_graph *graph, wf_node hole, wf_node node);

// Copies in all of another graph, and gives the copy of its node `wanted`. If `also` is not NULL, it does the
// same for the node there.
wf_node wf_graph_import(wf_graph *graph, const wf_graph *other, wf_node wanted, wf_node *also);

// A way to write numbers with `n_places` digits. `digits` makes one from `first` to `last`, before `place`
// more.
typedef struct {
    unsigned n_places, digit_bits;
    wf_node (*digits)(wf_graph *graph, uint32_t first, uint32_t last, unsigned place, unsigned n_places,
                      wf_node next);
} wf_notation;

// Any number from `first` to `last`.
wf_node wf_numerals(wf_graph *graph, const wf_notation *notation, uint32_t first, uint32_t last,
                    wf_node next);

// Readies a whole graph for matching: ranks the nodes, and turns every dead end into WF_FAIL's kind. If a
// rule can call itself before any input, that stops there, and gives the nodes of the cycle.
wf_words wf_graph_finish(wf_graph *graph, wf_arena *scratch);

static inline bool wf_node_fails(const wf_graph *graph, wf_node node) {
    return graph->nodes.at[node].kind == WF_FAIL;
}
