// Tells a reply's reasoning from its answer as it streams, by the markers that models put around it.
#pragma once

#include "text/held_text.h"

typedef struct {
    const char *open, *close;
} wf_thought_markers;

// Those of the reasoning that `text` starts with, or two NULLs.
wf_thought_markers wf_thought_opened_by(const char *text, size_t n_bytes);

// Starts zeroed but for its functions and `user`, and then takes every text for the answer. Its owner frees
// `held`.
typedef struct {
    weft_text_fn fn;
    void *user;
    // If set, it gets all that follows a tool's address in a header, as answer.
    weft_text_fn addressed_fn;
    // If set, it says whether the reasoning so far ends inside a call. A marker is then the text of an
    // argument.
    bool (*is_in_call)(void *user);
    unsigned place;
    bool drops_space; // a marker came last, and the white space after it belongs to it
    wf_held_text held;
    size_t n_blank; // `held` starts with so much white space, which needs no second look
} wf_reasoning;

// Turns the splitting on, for the reply to `prompt`, which may have begun the reasoning.
void wf_reasoning_start(wf_reasoning *r, const char *prompt);
// Whether a control token with this spelling has a part in a marker, and so must be passed in as text.
bool wf_reasoning_needs(const wf_reasoning *r, const char *spelling, size_t n_bytes);
// The marker that would end the reasoning, or NULL outside it.
const char *wf_reasoning_closer(const wf_reasoning *r);
// Whether the answer has begun.
bool wf_reasoning_is_over(const wf_reasoning *r);
// Takes whole characters. With `is_last`, nothing stays held.
weft_status wf_reasoning_add(wf_reasoning *r, const char *text, size_t n_bytes, bool is_last,
                             weft_error *err);
