// Tells the calls in a reply from its answer as it streams, and turns their arguments into JSON. It relies on
// the grammar for their form. Text that strays from that gives odd arguments, and does no other harm.
#pragma once

#include "text/calls/arguments.h"

typedef enum { WF_IN_TEXT, WF_IN_MERE_TEXT, WF_BEFORE_CALL, WF_IN_ARGUMENTS } wf_reader_place;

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
} wf_call_reader;

// Takes whole characters of the answer.
weft_status wf_call_reader_add(wf_call_reader *r, const char *text, size_t n_bytes, weft_error *err);
// The same, for what follows the recipient in a header of gpt-oss.
weft_status wf_call_reader_add_addressed(wf_call_reader *r, const char *text, size_t n_bytes,
                                         weft_error *err);
// Hands over what was held back as the possible start of a call.
void wf_call_reader_finish(wf_call_reader *r);
// Whether control tokens must be passed in as text.
bool wf_call_reader_needs_markup(const wf_call_reader *r);
void wf_call_reader_clear(wf_call_reader *r);
