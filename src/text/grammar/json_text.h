// The pieces of JSON's syntax, as parts of a graph.
#pragma once

#include "text/grammar/dfa.h"
#include "text/grammar/graph.h"

typedef struct {
    wf_graph *graph;
    wf_arena *scratch;
    wf_node space, any_char, integer, number; // rules
    wf_table char_rules;                      // by set
} wf_json_text;

// A rule for white space, which may be empty, and is never long.
wf_node wf_json_space(wf_graph *graph);

// `memory` must last as long as `t` is used. `scratch` may be cleared between calls.
void wf_json_text_init(wf_json_text *t, wf_graph *graph, wf_arena *memory, wf_arena *scratch);
// A string with these contents, and its quotes.
wf_node wf_json_string(wf_json_text *t, const char *text, size_t n_bytes, wf_node next);
// What the DFA accepts, in at most `max_length` characters. No repeat may follow in the same rule.
wf_node wf_json_chars(wf_json_text *t, const wf_dfa *dfa, uint32_t max_length, wf_node next);
// The comma before an item that is not the first.
wf_node wf_json_comma(wf_json_text *t, wf_node next);
// The end of a rule for an array or an object that has `n_before` items so far: more of the rule `item`, up
// to a total from `min` to `max`, and then `closer`.
wf_node wf_json_items(wf_json_text *t, wf_node item, uint32_t n_before, uint32_t min, uint32_t max,
                      const char *closer);
