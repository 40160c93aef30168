// Rewrites a conversation's tools, calls and results where a template would drop or refuse them.
#pragma once

#include "chat/template/dialect.h"

// These two come before and after wf_fit_turns.
void wf_adapt_tools(wj_run *r, const wf_dialect *d, wf_conversation *c);
void wf_fit_calls(wj_run *r, const wf_dialect *d, wf_conversation *c);
// Gives calls and results the fields that OpenAI's API has for them.
void wf_complete_calls(wj_run *r, const wj_list *messages);
// For a user's turn. The name of the tool may be empty.
wj_string *wf_result_as_text(wj_run *r, const wj_dict *result, wj_string *tool);
