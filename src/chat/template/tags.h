// Some text must get past a template's own code, or to a place that the template has no field for. So it is
// given tags, which are resolved in the prompt. They are not marked, and so no client can write one.
#pragma once

#include "chat/template/conversation.h"

// To a template this is another name than `name`, but the prompt will have it as it was.
wj_string *wf_disguised_name(wj_run *r, wj_string *name);
// The same for any markup in `text`.
wj_string *wf_disguised_markup(wj_run *r, const wj_string *text);
// Has `text` put before the marker that opens `call`.
void wf_put_before_call(wj_run *r, wf_conversation *c, wj_value call, wj_string *text);
// `call_marker` may be NULL if nothing was put before a call.
wj_string *wf_resolve_tags(wj_run *r, const wf_conversation *c, wj_string *prompt, const char *call_marker);
