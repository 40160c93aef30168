// Brings messages into an order that a template takes, and changes none that it takes already.
#pragma once

#include "chat/template/dialect.h"

void wf_fit_turns(wj_run *r, const wf_dialect *d, wf_conversation *c);
