// A model that is ready for the requests of a command line.
#pragma once

#include "cli/load.h"
#include "cli/options/constraint.h"

// Starts zeroed. Close it after a failure too.
typedef struct {
    char *defaults;
    constraint_choice constraint;
    weft_model *model, *draft_model;
    weft_engine *engine;
} session;

weft_status session_open(session *out, const settings *s, weft_engine_options options, weft_error *err);
void session_close(session *se);

// weft_request_new, with the flags as its defaults. Only a refused flag is WEFT_BAD_ARGUMENT.
weft_status session_request(weft_request **out, const session *se, weft_request_options options,
                            weft_error *err);
// Sends what stdout holds, and shows the prompt's progress until another event comes. A deferred interrupt
// cancels the request.
weft_status next_event(weft_request *request, const weft_event **event, weft_error *err);

// In tokens a second; 0 if there were none.
double prefill_speed(const weft_usage *usage);
double decode_speed(const weft_usage *usage);
// For the speed line, such as " | drafts: 60 of 80 accepted (75%)". Empty if there were none.
short_text describe_drafts(const weft_usage *usage);
