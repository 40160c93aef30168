// The one step from any valid conversation to a prompt that shows all of it, and ends where the model goes
// on.
#pragma once

#include "chat/template/dialect.h"

// `c` was read from `given`, and is changed. What the template renders rightly as it is, it gets as it is.
wj_string *wf_fit_and_render(wj_run *r, const wf_dialect *d, wf_conversation *c,
                             const weft_conversation *given);
