// The members of an object, or the items of a set, of which each comes at most once and in any order.
#pragma once

#include "text/grammar/json_text.h"

typedef struct {
    wf_node rule;
    bool is_required;
    bool keeps_order; // among the required ones that also do
} wf_member;

typedef struct {
    wf_member *named;
    uint32_t n_named;
    wf_node other;     // a rule for members that may come any number of times
    uint32_t min, max; // of all together
} wf_members;

// The rest of a rule, after its opener and the white space that follows. No repeat may come before it there.
wf_node wf_json_members(wf_json_rules *t, const wf_members *m, const char *closer);
