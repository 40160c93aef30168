// The steps from any valid conversation to a prompt that shows all of it, and ends where the model goes on.
#pragma once

#include "chat/template/dialect.h"

// fit.c runs them all. `c` was read from `given`, and is changed. What the template renders rightly as it is,
// it gets as it is.
wj_string *wf_fit_and_render(wj_run *r, const wf_dialect *d, wf_conversation *c,
                             const weft_conversation *given);

// turns.c brings messages into an order that a template takes, and changes none that it takes already.
void wf_fit_turns(wj_run *r, const wf_dialect *d, wf_conversation *c);

// calls/history.c rewrites tools, calls and results where a template would drop or refuse them.
// These two come before and after wf_fit_turns.
void wf_adapt_tools(wj_run *r, const wf_dialect *d, wf_conversation *c);
void wf_fit_calls(wj_run *r, const wf_dialect *d, wf_conversation *c);
// Gives calls and results the fields that OpenAI's API has for them.
void wf_complete_calls(wj_run *r, const wj_list *messages);
// For a user's turn. The name of the tool may be empty.
wj_string *wf_result_as_text(wj_run *r, const wj_dict *result, wj_string *tool);
// calls/mending.c gives an object with all that `given` says: JSON that was cut short is closed, and anything
// else becomes the value of one argument.
wj_value wf_as_arguments(wj_run *r, wj_value given);

// calls/shown_tools.c tries each tool on the template. One stays as it is if the prompt has all its
// parameters and their listed values. Any other is made plain, and what is still hidden goes into a
// description as JSON.
void wf_fit_tools(wj_run *r, const wf_dialect *d, wf_conversation *c);
// In the few keywords that every template understands. References and `allOf` are written out, a choice of
// one form or null becomes `nullable`, and a keyword with a value of the wrong type is left out. The result
// has `properties`, with those of all its options, and `required`. Where a reference cannot be written out,
// it stays, and so do the definitions.
wj_dict *wf_plain_schema(wj_run *r, wj_value schema);
