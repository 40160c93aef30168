// What the grammar of a reply's calls shares with their reader.
#pragma once

#include "chat/calls/syntax.h"
#include "text/grammar/grammar.h"

struct wf_calls {
    weft_grammar grammar; // its memory holds the arrays below
    const wf_call_syntax *syntax;
    const char **names;
    wf_node *json_rules; // for a tagged style: each tool's arguments as JSON
    size_t n_tools;
    wf_node early_rule; // calls inside the reasoning, or WF_FAIL
    bool is_anchored;   // a call can only open the answer
};

// Adds the rule for the arguments of tool `index` to the grammar, and sets its JSON rule.
weft_status wf_add_arguments(wf_node *rule, wf_calls *calls, const wf_call_rules *rules, size_t index,
                             weft_error *err);
