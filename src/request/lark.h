// Grammars in Lark's notation, as OpenAI's custom tools have them.
#pragma once

#include "format/json/fields.h"
#include "text/held_text.h"

// Adds a regular expression for the same texts to `pattern`. A grammar that has none, because a rule is
// recursive, is refused.
bool wf_lark_to_pattern(wf_held_text *pattern, wf_field grammar);
