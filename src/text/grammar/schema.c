// Compiles a JSON Schema: one rule for each conjunction that its root leads to.
#include "text/grammar/schema.h"

#include "format/json.h"
#include "text/grammar/grammar.h"

// A rule for the values that match two options of a oneOf. It must turn out to have none.
typedef struct wf_overlap {
    wf_node rule;
    wf_site site;
    size_t first, second;
} overlap;

wf_node wf_schema_rule_in(wf_schema *s, uint32_t manner, wf_terms *terms) {
    if (!wf_terms_types(s, terms)) return WF_FAIL;
    terms->n = wf_sort_tuples(s->job, terms->at, terms->n, 1);
    WF_PUSH(&s->scratch, terms, manner);
    uint32_t *rule = wf_table_value(&s->conjunctions, wf_table_add(&s->conjunctions, terms->at, terms->n--));
    if (!*rule) *rule = wf_hole(s->graph);
    return *rule;
}

wf_node wf_schema_rule(wf_schema *s, wf_terms *terms) { return wf_schema_rule_in(s, s->manner, terms); }

// The property that OpenAPI's discriminator names is required, even if an option gives it a default.
static json_t *tag_of(wf_schema *s, wf_term term) {
    json_t *name = json_object_get(wf_term_value(s, term, "discriminator"), "propertyName");
    return json_is_string(name) ? wf_schema_keep(s, json_pack("{s[O]}", "required", name)) : NULL;
}

static void note_overlaps(wf_schema *s, const wf_terms *options, const json_t *list) {
    const bool *is_apart = wf_options_apart(s, options, json_array_size(list));
    wf_words doubtful = {0}; // the options so far that are not apart
    for (uint32_t i = 0; i < json_array_size(list); i++) {
        for (size_t k = 0; k < (is_apart[i] ? doubtful.n : i); k++) {
            const size_t j = is_apart[i] ? doubtful.at[k] : k;
            wf_terms both = wf_terms_with(s, &options[i], WF_NO_TERM, json_array_get(list, j));
            const wf_node rule = wf_schema_rule_in(s, WF_JSON_STYLE, &both);
            WF_PUSH(&s->memory, &s->overlaps, (overlap){rule, s->site, j, i});
        }
        if (!is_apart[i]) WF_PUSH(&s->scratch, &doubtful, i);
    }
}

static wf_node any_option(wf_schema *s, const wf_terms *terms, wf_term term) {
    const bool is_exclusive = term % WF_N_TERM_KINDS == WF_ONE_OF_TERM;
    const wf_terms rest = wf_terms_with(s, terms, term, is_exclusive ? tag_of(s, term) : NULL);
    const json_t *list = wf_term_value(s, term, is_exclusive ? "oneOf" : "anyOf");
    wf_terms *options = wf_arena_new(&s->scratch, json_array_size(list), sizeof *options);
    wf_node any = WF_FAIL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        options[i] = wf_terms_with(s, &rest, WF_NO_TERM, json_array_get(list, i));
        any = wf_either(s->graph, any, wf_schema_rule(s, &options[i]));
    }
    if (is_exclusive) note_overlaps(s, options, list);
    return any;
}

static wf_node body_of(wf_schema *s, const wf_terms *terms) {
    for (size_t i = 0; i < terms->n; i++)
        if (terms->at[i] % WF_N_TERM_KINDS >= WF_ANY_OF_TERM) return any_option(s, terms, terms->at[i]);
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
    for (uint32_t id = 0; id < s->conjunctions.entries.n; id++) {
        const uint32_t *words = wf_table_words(&s->conjunctions, id);
        const size_t n_terms = wf_table_length(&s->conjunctions, id) - 1;
        wf_terms terms = {0};
        wf_ranges_add_all(&s->scratch, &terms, words, n_terms);
        s->manner = words[n_terms];
        s->text.style = &WF_STYLES[s->manner & WF_STYLE_BITS];
        const wf_node body = body_of(s, &terms);
        wf_fill(s->graph, *wf_table_value(&s->conjunctions, id), body);
        wf_arena_clear(&s->scratch);
    }
}

static void finish(wf_schema *s, wf_node root) {
    s->site = s->inner_id;
    if (s->inner_id.schema && s->first_ref.schema)
        wf_schema_unsupported(s, "it changes what $ref means, which is supported only at the top");
    s->site = (wf_site){0};
    const wf_words cycle = wf_graph_finish(s->graph, &s->scratch);
    if (cycle.n > 0)
        wf_schema_unsupported(s, "an anyOf or a oneOf has itself among its options, through $ref");
    for (size_t i = 0; i < s->overlaps.n; i++) {
        const overlap *o = &s->overlaps.at[i];
        if (wf_node_fails(s->graph, o->rule)) continue;
        s->site = o->site;
        wf_schema_unsupported(s,
                              "a value can match both option %zu and option %zu, and ruling that out cannot "
                              "be enforced; use anyOf",
                              o->first, o->second);
    }
    if (wf_node_fails(s->graph, root)) wf_schema_malformed(s, "no value satisfies the schema");
}

typedef struct {
    wf_schema s;
    const wf_tokenizer *tokenizer;
    wf_node root;            // a hole for a whole document
    wf_arguments *arguments; // or else these
} compilation;

static wf_terms begin(compilation *c) {
    wf_schema *s = &c->s;
    wf_json_text_init(&s->text, s->graph, c->tokenizer, &s->memory, &s->scratch);
    wf_terms terms = {0};
    wf_terms_add(s, &terms, s->document);
    return terms;
}

static void compile_document(void *user) {
    compilation *c = user;
    wf_schema *s = &c->s;
    wf_terms terms = begin(c);
    wf_fill(s->graph, c->root, wf_call(s->graph, s->text.space, wf_schema_rule_in(s, WF_JSON_STYLE, &terms)));
    make_rules(s);
    finish(s, c->root);
}

static void compile_arguments(void *user) {
    compilation *c = user;
    wf_schema *s = &c->s;
    wf_arguments *a = c->arguments;
    wf_graph_init(s->graph, s->graph->arena);
    wf_terms terms = begin(c);
    wf_terms_add(s, &terms, wf_schema_keep(s, json_pack("{ss}", "type", "object")));
    if (!wf_terms_types(s, &terms)) {
        s->site = (wf_site){s->document, "type"};
        wf_schema_malformed(s, "a tool's arguments must be an object");
    }
    a->rule = wf_schema_rule_in(s, a->style | a->flags, &terms);
    a->json_rule =
        WF_STYLES[a->style].is_tagged ? wf_schema_rule_in(s, WF_JSON_STYLE | a->flags, &terms) : WF_FAIL;
    make_rules(s);
    finish(s, a->rule);
}

static weft_status run(compilation *c, void (*compile)(void *user), wf_graph *graph, json_t *document,
                       weft_error *err) {
    wf_job *job = graph->arena->job;
    c->s = (wf_schema){.job = job,
                       .graph = graph,
                       .memory = {.job = job},
                       .scratch = {.job = job},
                       .document = document,
                       .made = json_array(),
                       .addresses = {.arena = &c->s.memory},
                       .conjunctions = {.arena = &c->s.memory}};
    const weft_status status = wf_job_run(job, compile, c, err);
    if (status == WEFT_OK || !wf_schema_name_site(&c->s, err)) c->s.site = (wf_site){0};
    wf_arena_clear(&c->s.memory);
    wf_arena_clear(&c->s.scratch);
    json_decref(c->s.made);
    return status;
}

weft_status wf_compile_schema(weft_grammar *g, wf_node root, const char *source, weft_error *err) {
    json_error_t problem;
    json_t *document = wf_json_load(source, strlen(source),
                                    JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (!document)
        return wf_fail_json(err, &problem, WEFT_BAD_ARGUMENT,
                            "the schema cannot be read as JSON: line %d, column %d: %s", problem.line,
                            problem.column, problem.text);
    compilation c = {.tokenizer = g->tokenizer, .root = root};
    const weft_status status = run(&c, compile_document, &g->graph, document, err);
    json_decref(document);
    return status;
}

weft_status wf_compile_arguments(wf_graph *graph, wf_arguments *arguments, weft_error *err) {
    compilation c = {.tokenizer = arguments->tokenizer, .arguments = arguments};
    const weft_status status = run(&c, compile_arguments, graph, arguments->schema, err);
    arguments->fault = c.s.site;
    return status;
}
