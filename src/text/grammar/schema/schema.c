// Compiles a JSON Schema: one rule for each conjunction that its root leads to.
#include "text/grammar/schema/schema.h"

#include "format/json/json.h"
#include "text/grammar/grammar.h"

enum { FULL_BREADTH = 64 };

// A set of terms keeps the order in which it was first met, since that is the order of its properties.
static wf_node rule_of(wf_schema *s, uint32_t manner, const wf_terms *terms) {
    if (!wf_terms_types(s, terms)) return WF_FAIL;
    wf_terms key = {0};
    wf_ranges_add_all(&s->scratch, &key, terms->at, terms->n);
    key.n = wf_sort_tuples(s->job, key.at, key.n, 1);
    WF_PUSH(&s->scratch, &key, manner);
    uint32_t *rule = wf_table_value(&s->conjunctions, wf_table_add(&s->conjunctions, key.at, key.n));
    if (*rule) return *rule;
    wf_table seen = {.arena = &s->scratch};
    for (size_t i = 0; i < terms->n; i++)
        if (key.n > terms->n || (*wf_table_value(&seen, wf_table_add(&seen, &terms->at[i], 1)))++ == 0)
            WF_PUSH(&s->memory, &s->ordered_terms, terms->at[i]);
    return *rule = wf_hole(s->graph);
}

wf_node wf_schema_rule(wf_schema *s, const wf_terms *terms) { return rule_of(s, s->manner, terms); }

wf_node wf_schema_rule_in(wf_schema *s, wf_style_id style, const wf_terms *terms) {
    return rule_of(s, style | (s->manner & WF_SHUFFLES), terms);
}

void wf_schema_may_narrow(wf_schema *s) {
    if (s->could_be_narrower || s->breadth == 1) return;
    s->could_be_narrower = true;
    s->job->max_steps -= (s->job->max_steps - s->job->n_steps) / 2;
}

static wf_node body_of(wf_schema *s, const wf_terms *terms) {
    wf_node choice;
    if (wf_schema_choice(s, terms, &choice)) return choice;
    const json_t *values = wf_listed_values(s, terms);
    if (values) return wf_schema_listed(s, terms, values);
    wf_graph *graph = s->graph;
    const unsigned types = wf_terms_types(s, terms);
    wf_node any = types & WF_TYPE_NULL ? wf_schema_word(s, json_null()) : WF_FAIL;
    if (types & WF_TYPE_BOOLEAN) any = wf_either(graph, any, wf_schema_word(s, json_true()));
    if (types & WF_TYPE_BOOLEAN) any = wf_either(graph, any, wf_schema_word(s, json_false()));
    if (types & WF_TYPE_NUMBER) any = wf_either(graph, any, wf_schema_number(s, terms));
    if (types & WF_TYPE_STRING) any = wf_either(graph, any, wf_schema_string(s, terms));
    if (types & WF_TYPE_ARRAY) any = wf_either(graph, any, wf_schema_array(s, terms));
    if (types & WF_TYPE_OBJECT) any = wf_either(graph, any, wf_schema_object(s, terms));
    return any;
}

// Making a rule may ask for more of them.
static void make_rules(wf_schema *s) {
    for (uint32_t id = 0, n_done = 0; id < s->conjunctions.entries.n; id++) {
        const uint32_t *words = wf_table_words(&s->conjunctions, id);
        const size_t n_terms = wf_table_length(&s->conjunctions, id) - 1;
        wf_terms terms = {0};
        if (n_terms) wf_ranges_add_all(&s->scratch, &terms, s->ordered_terms.at + n_done, n_terms);
        n_done += (uint32_t)n_terms;
        s->manner = words[n_terms];
        s->text.style = &WF_STYLES[s->manner & WF_STYLE_BITS];
        const wf_node body = body_of(s, &terms);
        wf_fill(s->graph, *wf_table_value(&s->conjunctions, id), body);
        wf_arena_clear(&s->scratch);
    }
}

static void finish(wf_schema *s, wf_node root) {
    s->site = (wf_site){0};
    const wf_words cycle = wf_graph_finish(s->graph, &s->scratch);
    if (cycle.n > 0)
        wf_schema_unsupported(s, "an anyOf or a oneOf has itself among its options, through $ref");
    // The innermost is the cause.
    for (size_t i = s->lone_values.n; i-- > 0;) {
        if (!wf_node_fails(s->graph, s->lone_values.at[i].rule)) continue;
        s->site.schema = s->lone_values.at[i].schema;
        wf_schema_malformed(s, "no value satisfies it");
    }
    if (!wf_node_fails(s->graph, root)) return;
    if (s->breadth < FULL_BREADTH)
        wf_schema_unsupported(s, "%s: its choices have too many combinations", s->job->excess);
    s->site = s->narrowed;
    if (s->site.schema)
        wf_schema_unsupported(s, "a value would have to break it, and that cannot be enforced");
    wf_schema_malformed(s, "no value satisfies the schema");
}

typedef struct {
    wf_schema s;
    const wf_tokenizer *tokenizer;
    wf_node root;            // a hole for a whole document
    wf_arguments *arguments; // or else these
} compilation;

static wf_terms begin(compilation *c) {
    wf_schema *s = &c->s;
    wf_json_rules_init(&s->text, s->graph, c->tokenizer, &s->memory, &s->scratch);
    wf_terms terms = {0};
    wf_terms_add(s, &terms, s->document, WF_ORDINARY);
    return terms;
}

static void compile_document(void *user) {
    compilation *c = user;
    wf_schema *s = &c->s;
    const char *stray = wf_stray_member(s->document);
    if (stray)
        wf_schema_malformed(s,
                            "'%.80s' is not a keyword, and the schema has none; put names under "
                            "\"properties\", or give {} for any JSON",
                            stray);
    wf_terms terms = begin(c);
    wf_fill(s->graph, c->root, wf_call(s->graph, s->text.space, wf_schema_rule_in(s, WF_JSON_STYLE, &terms)));
    make_rules(s);
    finish(s, c->root);
}

static void compile_arguments(void *user) {
    compilation *c = user;
    wf_schema *s = &c->s;
    wf_arguments *a = c->arguments;
    s->is_lax = a->is_lax;
    if (s->graph->nodes.n == 0) wf_graph_init(s->graph, s->graph->arena);
    wf_terms terms = begin(c);
    wf_terms_add(s, &terms, wf_schema_of_types(s, WF_TYPE_OBJECT), WF_ORDINARY);
    if (!wf_terms_types(s, &terms)) {
        s->site = (wf_site){s->document, "type"};
        wf_schema_malformed(s, "a tool's arguments must be an object");
    }
    a->rule = rule_of(s, a->style | WF_IS_CALL | WF_SHUFFLES, &terms);
    a->json_rule = WF_STYLES[a->style].is_tagged
                       ? rule_of(s, WF_JSON_STYLE | WF_IS_CALL | WF_SHUFFLES, &terms)
                       : WF_FAIL;
    make_rules(s);
    finish(s, a->rule);
}

static weft_status run_once(compilation *c, void (*compile)(void *user), wf_graph *graph, json_t *document,
                            size_t breadth, weft_error *err) {
    wf_job *job = graph->arena->job;
    c->s = (wf_schema){.job = job,
                       .graph = graph,
                       .memory = {.job = job},
                       .scratch = {.job = job},
                       .document = document,
                       .made = json_array(),
                       .draft = wf_draft_of(document),
                       .breadth = breadth,
                       .memos = {.arena = &c->s.memory},
                       .addresses = {.arena = &c->s.memory},
                       .conjunctions = {.arena = &c->s.memory}};
    const weft_status status = wf_job_run(job, compile, c, err);
    if (status == WEFT_OK || !wf_schema_name_site(&c->s, err)) c->s.site = (wf_site){0};
    wf_arena_clear(&c->s.memory);
    wf_arena_clear(&c->s.scratch);
    json_decref(c->s.made);
    return status;
}

// A schema whose choices multiply past the limits is compiled again, with fewer of the options.
static weft_status run(compilation *c, void (*compile)(void *user), wf_graph *graph, json_t *document,
                       weft_error *err) {
    wf_job *job = graph->arena->job;
    const size_t max_steps = job->max_steps, n_nodes = graph->nodes.n;
    for (size_t breadth = FULL_BREADTH;; breadth /= 8) {
        const weft_status status = run_once(c, compile, graph, document, breadth, err);
        const bool is_spent = status == WEFT_UNSUPPORTED && job->n_steps > job->max_steps;
        job->max_steps = max_steps;
        if (!is_spent || !c->s.could_be_narrower) return status;
        graph->nodes.n = n_nodes;
    }
}

weft_status wf_compile_schema(weft_grammar *g, wf_node root, const char *source, weft_error *err) {
    json_t *document;
    WF_TRY(wf_json_parse(&document, source, strlen(source), WF_JSON_UNIQUE_KEYS | WF_JSON_DEEP, "the schema",
                         err));
    compilation c = {.tokenizer = g->tokenizer, .root = root};
    const weft_status status = run(&c, compile_document, &g->graph, wf_schema_unwrap(document), err);
    json_decref(document);
    return status;
}

weft_status wf_compile_arguments(wf_graph *graph, wf_arguments *arguments, weft_error *err) {
    compilation c = {.tokenizer = arguments->tokenizer, .arguments = arguments};
    const weft_status status = run(&c, compile_arguments, graph, arguments->schema, err);
    arguments->failed_at = c.s.site;
    return status;
}
