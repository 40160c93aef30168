#include "text/grammar/grammar.h"

#include "text/utf8.h"

#include <stdlib.h>

enum { MAX_SOURCE_BYTES = 1 << 20, MAX_BYTES = 256 << 20, MAX_STEPS = 40000000 };

typedef struct {
    weft_grammar *g;
    wf_node root;
} frame;

static void make_frame(void *user) {
    frame *f = user;
    wf_graph_init(&f->g->graph, &f->g->memory);
    f->root = wf_hole(&f->g->graph);
    f->g->starts = wf_add_preambles(&f->g->graph, f->g->tokenizer, (wf_reply){.text = f->root});
}

weft_status wf_grammar_compile(weft_grammar *g, wf_grammar_syntax syntax, const char *source,
                               weft_error *err) {
    static const struct {
        const char *name;
        weft_status (*compile)(weft_grammar *g, wf_node root, const char *source, weft_error *err);
    } SYNTAXES[] = {[WF_GBNF] = {"grammar", wf_compile_gbnf},
                    [WF_JSON_SCHEMA] = {"schema", wf_compile_schema},
                    [WF_PATTERN] = {"pattern", wf_compile_pattern}};
    const char *what = SYNTAXES[syntax].name;
    if (!source) return wf_fail(err, WEFT_BAD_ARGUMENT, "the %s is NULL", what);
    const size_t n_bytes = strlen(source), n_valid = wf_utf8_valid_prefix(source, n_bytes);
    if (n_bytes > MAX_SOURCE_BYTES)
        return wf_fail(err, WEFT_UNSUPPORTED, "the %s has %zu bytes, and the limit is %d", what, n_bytes,
                       MAX_SOURCE_BYTES);
    if (n_valid < n_bytes)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the %s is not UTF-8 at byte %zu", what, n_valid);
    frame f = {.g = g};
    WF_TRY(wf_job_run(&g->job, make_frame, &f, err));
    return wf_mend_message(SYNTAXES[syntax].compile(g, f.root, source, err), err);
}

void wf_grammar_init(weft_grammar *g, const wf_tokenizer *tokenizer) {
    *g = (weft_grammar){
        .tokenizer = tokenizer,
        .job = {.max_bytes = MAX_BYTES, .max_steps = MAX_STEPS, .excess = "too complex to compile"},
        .memory = {.job = &g->job}};
}

weft_status wf_grammar_new(weft_grammar **out, const wf_tokenizer *tokenizer, wf_grammar_syntax syntax,
                           const char *source, weft_error *err) {
    weft_grammar *g = *out = malloc(sizeof *g);
    if (!g) return wf_fail_memory(err, "compiling a grammar");
    wf_grammar_init(g, tokenizer);
    const weft_status status = wf_grammar_compile(g, syntax, source, err);
    if (status != WEFT_OK) {
        weft_grammar_free(g);
        *out = NULL;
    }
    return status;
}

void weft_grammar_free(weft_grammar *g) {
    if (!g) return;
    wf_arena_clear(&g->memory);
    free(g);
}
