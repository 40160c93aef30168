// Rewrites a conversation's tools, calls and results where a template would drop or refuse them.
#pragma once

#include "text/chat_dialect.h"

void wf_adapt_tools(wj_run *r, const wf_dialect *d, wf_conversation *c);
