// Says what a JSON Schema says in the few keywords that every template's own code understands.
#pragma once

#include "chat/template/messages.h"

// References and `allOf` are written out, a choice of one form or null becomes `nullable`, and a keyword with
// a value of the wrong type is left out. The result has `properties`, with those of all its options, and
// `required`. Where a reference cannot be written out, it stays, and so do the definitions.
wj_dict *wf_plain_schema(wj_run *r, wj_value schema);
