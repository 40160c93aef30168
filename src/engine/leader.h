// What a leading rank's engine tells the others. On any other engine, these do nothing.
#pragma once

#include "model/pass.h"

// What follows a pass.
typedef enum { WF_THEN_LOGITS, WF_THEN_EMBEDDINGS, WF_THEN_SCORES } wf_sequel;

// Has each follower make an engine like this one, which `options` made.
weft_status wf_lead_engine(weft_engine *e, const weft_engine_options *options, weft_error *err);
void wf_lead_engine_end(weft_engine *e);
// Before wf_pass_forward.
void wf_lead_pass(wf_pass *p, wf_sequel sequel);
