// The pieces of JSON's syntax, and of the styles that are like it, as parts of a graph.
#pragma once

#include "text/grammar/dfa.h"
#include "text/grammar/markup.h"
#include "text/grammar/styles.h"

typedef struct {
    wf_graph *graph;
    wf_arena *scratch;
    const wf_tokenizer *tokenizer;
    const wf_style *style;              // of the rule that is being made
    wf_node space, comma, number;       // rules
    wf_node any_chars[WF_N_QUOTINGS];   // rules that are made when they are needed
    wf_table char_rules[WF_N_QUOTINGS]; // by set
} wf_json_rules;

// A rule for white space, which may be empty, and is never long.
wf_node wf_json_space(wf_graph *graph);

// `memory` must last as long as `t` is used. `scratch` may be cleared between calls.
void wf_json_rules_init(wf_json_rules *t, wf_graph *graph, const wf_tokenizer *tokenizer, wf_arena *memory,
                        wf_arena *scratch);
wf_node wf_json_quote(wf_json_rules *t, wf_quoting_id quoting, wf_node next);
// A rule for any one character, under a quoting with escapes.
wf_node wf_json_any_char(wf_json_rules *t, wf_quoting_id quoting);
// A string with these contents, in any quotes of a style that can hold it.
wf_node wf_json_string(wf_json_rules *t, const wf_style *style, const char *text, size_t n_bytes,
                       wf_node next);
// What the DFA accepts, in at most `max_length` characters. No repeat may follow in the same rule.
wf_node wf_json_chars(wf_json_rules *t, wf_quoting_id quoting, const wf_dfa *dfa, uint32_t max_length,
                      wf_node next);
// White space, if the present style has any.
wf_node wf_json_spaced(wf_json_rules *t, wf_node next);
// The comma before an item that is not the first.
wf_node wf_json_comma(wf_json_rules *t, wf_node next);
// The end of a rule for an array that has `n_before` items so far: more of the rule `item`, up
// to a total from `min` to `max`, and then the bracket.
wf_node wf_json_items(wf_json_rules *t, wf_node item, uint32_t n_before, uint32_t min, uint32_t max);
