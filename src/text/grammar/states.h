// The states of matching a graph: each is the set of places that some text can lead to, under one number.
//
// A place is a node, its rule's count, and a context. A context is itself a set of places, those that the
// rule returns to. All callers of a rule at one point of the text share a context, so an ambiguous grammar
// does not multiply stacks, and equal situations get equal numbers.
#pragma once

#include "text/grammar/graph.h"
#include "text/grammar/table.h"

typedef uint32_t wf_state;
enum { WF_DEAD }; // the empty set. Every other state can still reach the end

typedef struct {
    wf_node node;
    uint32_t count, context;
} wf_place;

typedef WF_LIST(wf_place) wf_places;

typedef struct {
    const wf_graph *graph;
    wf_arena *arena;
    wf_table sets;  // states and contexts
    wf_table marks; // the counts of rules that have marks: a tally, and then a bit for each mark
    wf_words draft; // of one of those
    // The rest serves the state that is being made.
    WF_LIST(struct wf_visit) visits;
    wf_words buckets; // by the hash of a place: the last such visit, counting from 1
    size_t n_followed;
    WF_LIST(struct wf_waiting_call) calls; // a heap, with the highest rank first
    wf_places members;
} wf_states;

void wf_states_init(wf_states *s, const wf_graph *graph, wf_arena *arena);
wf_state wf_state_start(wf_states *s, wf_node rule);

// The next state is made from what one or both of these add, by wf_state_close. The first also narrows
// `alike`, a range around `byte`, to bytes that would add the same.
void wf_state_add_byte(wf_states *s, wf_state from, uint8_t byte, uint8_t alike[2]);
void wf_state_add_token(wf_states *s, wf_state from, weft_token token, bool is_end);
wf_state wf_state_close(wf_states *s);

// A state has places of the kinds WF_BYTES, WF_TOKENS, WF_DISTINCT and WF_ACCEPT. They last until another
// state is made.
static inline const wf_place *wf_state_places(const wf_states *s, wf_state state, size_t *n_places) {
    *n_places = wf_table_length(&s->sets, state) / 3;
    return (const wf_place *)wf_table_words(&s->sets, state);
}
