// A compiled grammar, from GBNF, a JSON Schema or a pattern. It is immutable, and any thread may use it.
#pragma once

#include "text/grammar/graph.h"
#include "text/grammar/preamble.h"

struct weft_grammar {
    const wf_tokenizer *tokenizer;
    wf_job job;
    wf_arena memory;
    wf_graph graph;
    wf_starts starts;
};

typedef enum { WF_GBNF, WF_JSON_SCHEMA, WF_PATTERN } wf_grammar_syntax;

// The tokenizer must outlive the grammar.
weft_status wf_grammar_new(weft_grammar **out, const wf_tokenizer *tokenizer, wf_grammar_syntax syntax,
                           const char *source, weft_error *err);

// For the compilers. An empty grammar has its limits set; its owner clears `memory`.
void wf_grammar_init(weft_grammar *g, const wf_tokenizer *tokenizer);
weft_status wf_grammar_compile(weft_grammar *g, wf_grammar_syntax syntax, const char *source,
                               weft_error *err);
// Each fills `root`, which is a hole, with its rule, and finishes the graph.
weft_status wf_compile_gbnf(weft_grammar *g, wf_node root, const char *source, weft_error *err);
weft_status wf_compile_schema(weft_grammar *g, wf_node root, const char *source, weft_error *err);
weft_status wf_compile_pattern(weft_grammar *g, wf_node root, const char *source, weft_error *err);
