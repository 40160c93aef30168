// The one step that makes a tool's schema fit a template that lays schemas out in its own words.
#pragma once

#include "chat/template/dialect.h"

// Each tool is tried on the template. One stays as it is if the prompt has all its parameters and their
// listed values. Any other is made plain, and what is still hidden goes into a description as JSON.
void wf_fit_tools(wj_run *r, const wf_dialect *d, wf_conversation *c);
