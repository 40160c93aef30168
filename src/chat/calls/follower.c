#include "chat/calls/follower.h"

enum { MAX_BYTES = 256 << 20 };

weft_status wf_follower_run(wf_follower *f, void (*fn)(void *user), void *user, weft_error *err) {
    if (!f->memory.job) {
        f->job =
            (wf_job){.max_bytes = MAX_BYTES, .max_steps = SIZE_MAX, .excess = "a call is too long to read"};
        f->memory.job = &f->job;
    }
    return wf_job_run(&f->job, fn, user, err);
}

void wf_follower_start(wf_follower *f, const wf_graph *graph, wf_node rule) {
    wf_states_init(&f->states, graph, &f->memory);
    f->state = wf_state_start(&f->states, rule);
    f->has_state = true;
}

wf_state wf_follower_after(wf_follower *f, wf_state from, const char *bytes, size_t n_bytes) {
    for (size_t i = 0; i < n_bytes && from != WF_DEAD; i++) {
        wf_state_add_byte(&f->states, from, (uint8_t)bytes[i], (uint8_t[]){0, 255});
        from = wf_state_close(&f->states);
    }
    return from;
}

bool wf_follower_may_end(const wf_follower *f) {
    size_t n_places;
    const wf_place *places = wf_state_places(&f->states, f->state, &n_places);
    for (size_t i = 0; i < n_places; i++)
        if (places[i].node == WF_ACCEPT) return true;
    return false;
}

void wf_follower_clear(wf_follower *f) {
    if (!f->memory.job) return;
    wf_arena_clear(&f->memory);
    *f = (wf_follower){0};
}
