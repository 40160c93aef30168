// Follows text through a rule of a grammar, as it is read.
#pragma once

#include "text/grammar/states.h"

// Starts zeroed, and must not move.
typedef struct {
    wf_job job;
    wf_arena memory;
    wf_states states;
    wf_state state;
    bool has_state;
} wf_follower;

// The next two may only be called from within `fn`.
weft_status wf_follower_run(wf_follower *f, void (*fn)(void *user), void *user, weft_error *err);
void wf_follower_start(wf_follower *f, const wf_graph *graph, wf_node rule);
wf_state wf_follower_after(wf_follower *f, wf_state from, const char *bytes, size_t n_bytes);

// Whether the rule is complete at `f->state`.
bool wf_follower_may_end(const wf_follower *f);
// Leaves it as it was at first.
void wf_follower_clear(wf_follower *f);
