// The lines that have been read and not yet written. Among them, those that share a prefix run together.
#pragma once

#include "cli/commands/batch/fingerprint.h"
#include "cli/commands/batch/output.h"

typedef struct {
    batch_line line;
    bool has_started;
    char *result;
} window_slot;

// It starts zeroed, but for the first three. One thread at a time may use it.
typedef struct {
    batch_input *input;
    batch_output *output;
    fingerprints *fingerprints;

    window_slot *slots; // a ring
    size_t first, end;
    size_t n_request_bytes, n_result_bytes;
    size_t n_answered; // with those of earlier runs
    bool is_read;      // to the input's end
    char *last_prompt;
    uint64_t last_fingerprint;
} window;

// Passes over the lines that earlier runs have answered.
weft_status window_open(window *w, weft_error *err);
// The line to start next, or NULL if none may start before another has finished.
window_slot *window_take(window *w);
// Takes over `result`, writes all those whose turn has come, and reads on.
weft_status window_put(window *w, window_slot *slot, char *result, weft_error *err);
static inline bool window_is_finished(const window *w) { return w->is_read && w->first == w->end; }
void window_close(window *w);
