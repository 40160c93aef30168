// A regular expression as the grammar of a whole text.
#include "text/grammar/grammar.h"
#include "text/grammar/json_text.h"

#include <stdio.h>

typedef struct {
    weft_grammar *g;
    wf_node root;
    const char *source;
    wf_arena memory;
} compiler;

static void compile(void *user) {
    compiler *c = user;
    wf_graph *graph = &c->g->graph;
    wf_regexes alone, r;
    wf_regexes_init(&alone, &c->memory);
    wf_regex_search(&alone, c->source); // a stray ) must not close the group below
    const size_t size = strlen(c->source) + sizeof "^(?:)$";
    char *anchored = wf_arena_new(&c->memory, size, 1);
    snprintf(anchored, size, "^(?:%s)$", c->source);
    wf_regexes_init(&r, &c->memory);
    const wf_dfa dfa = wf_dfa_of_regex(&r, wf_regex_search(&r, anchored), 0);
    wf_json_rules text;
    wf_json_rules_init(&text, graph, c->g->tokenizer, &c->memory, &c->memory);
    // This quoting has no escapes.
    wf_fill(graph, c->root, wf_json_chars(&text, WF_TAGGED_TEXT, &dfa, WF_UNBOUNDED, WF_RETURN));
    wf_graph_finish(graph, &c->memory);
    if (wf_node_fails(graph, c->root)) wf_job_fail(&c->g->job, WEFT_BAD_ARGUMENT, "no text matches it");
}

weft_status wf_compile_pattern(weft_grammar *g, wf_node root, const char *source, weft_error *err) {
    compiler c = {.g = g, .root = root, .source = source, .memory = {.job = &g->job}};
    const weft_status status = wf_job_run(&g->job, compile, &c, err);
    wf_arena_clear(&c.memory);
    return status;
}
