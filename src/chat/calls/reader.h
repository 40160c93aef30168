// Tells the calls in a reply from its answer as it streams, and turns their arguments into JSON. It relies on
// the grammar for their form. Text that strays from that gives odd arguments, and does no other harm.
#pragma once

#include "chat/calls/arguments.h"

typedef enum { WF_IN_TEXT, WF_IN_MERE_TEXT, WF_BEFORE_CALL, WF_IN_ARGUMENTS } wf_reader_place;

// A model may make its calls before it has closed its reasoning. It may also merely draft them there, so they
// count only if nothing follows them. Until that is known they are held, and followed through their rule.
typedef struct {
    wf_held_text held;
    size_t n_blank;
    bool has_call; // after those blanks
    wf_follower follower;
    size_t n_followed;
} wf_early_calls;

// Starts zeroed but for the first five fields.
typedef struct {
    const wf_calls *calls;
    weft_text_fn on_text;
    void *text_user;
    wf_call_fn on_call;
    void *call_user;
    wf_reader_place place;
    wf_held_text held;
    size_t n_blank; // in text, `held` starts with so much white space, which needs no second look
    wf_argument_reader arguments;
    wf_early_calls early;
} wf_call_reader;

// Takes whole characters of the answer.
weft_status wf_call_reader_add(wf_call_reader *r, const char *text, size_t n_bytes, weft_error *err);
// The same, for the reasoning.
weft_status wf_call_reader_add_reasoning(wf_call_reader *r, const char *text, size_t n_bytes,
                                         weft_error *err);
// The same, for what follows the recipient in a header of gpt-oss.
weft_status wf_call_reader_add_addressed(wf_call_reader *r, const char *text, size_t n_bytes,
                                         weft_error *err);
// Hands over what was held back as the possible start of a call, and calls that end the reasoning.
weft_status wf_call_reader_finish(wf_call_reader *r, weft_error *err);
// Whether a call has begun in the answer.
static inline bool wf_call_reader_is_in_calls(const wf_call_reader *r) { return r->place >= WF_BEFORE_CALL; }
// Whether the reasoning so far ends inside one.
static inline bool wf_call_reader_is_in_early_call(const wf_call_reader *r) {
    return r->early.has_call && !wf_follower_may_end(&r->early.follower);
}
// Whether control tokens must be passed in as text.
bool wf_call_reader_needs_markup(const wf_call_reader *r);
void wf_call_reader_clear(wf_call_reader *r);
