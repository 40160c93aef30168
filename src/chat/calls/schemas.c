// Each tool's schema is compiled on its own, so that a failure has one culprit, and a retry costs little.
#include "chat/calls/internal.h"
#include "text/grammar/schema/schema.h"
#include "text/utf8.h"

// Past any of these, a tool that is not strict takes any object. The last is for all the tools together.
enum { MAX_RELAXED_KEYWORDS = 64, MAX_LAX_STEPS = 4000000, MAX_LAX_NODES = 1200000 };
// Each tool adds this to the limit, which is enough for it to take any object and to be called.
enum { STEPS_PER_TOOL = 30000 };

typedef struct {
    weft_grammar *whole;
    weft_grammar own;
    wf_arguments arguments;
} attempt;

static void import(void *user) {
    attempt *a = user;
    a->arguments.rule =
        wf_graph_import(&a->whole->graph, &a->own.graph, a->arguments.rule, &a->arguments.json_rule);
}

static weft_status compile(attempt *a, size_t max_steps, weft_error *err) {
    wf_job *whole = &a->whole->job;
    wf_grammar_init(&a->own, a->whole->tokenizer);
    a->own.graph.arena = &a->own.memory;
    a->own.job.max_steps = wf_min(max_steps, whole->max_steps - wf_min(whole->n_steps, whole->max_steps));
    weft_status status = wf_compile_arguments(&a->own.graph, &a->arguments, err);
    whole->n_steps += a->own.job.n_steps;
    if (status == WEFT_OK) status = wf_job_run(whole, import, a, err);
    wf_arena_clear(&a->own.memory);
    return status;
}

// These fail only in a schema that is too large, or that has itself as an option.
static bool is_structure(const char *keyword) {
    static const char *const STRUCTURE[] = {"type",
                                            "properties",
                                            "required",
                                            "additionalProperties",
                                            "items",
                                            "prefixItems",
                                            "additionalItems",
                                            "allOf",
                                            "anyOf",
                                            "enum",
                                            "const"};
    for (size_t i = 0; i < WF_COUNT(STRUCTURE); i++)
        if (strcmp(keyword, STRUCTURE[i]) == 0) return true;
    return false;
}

static weft_status relax(bool *is_removed, wf_site site, weft_error *err) {
    json_t *schema = (json_t *)site.schema;
    if (!site.keyword) {
        *is_removed = json_object_size(schema) > 0 && json_object_clear(schema) == 0;
        return WEFT_OK;
    }
    if (is_structure(site.keyword)) return WEFT_OK;
    if (strcmp(site.keyword, "oneOf") == 0 && !json_object_get(schema, "anyOf") &&
        json_object_get(schema, "oneOf") &&
        json_object_set(schema, "anyOf", json_object_get(schema, "oneOf")) != 0)
        return wf_fail_memory(err, "compiling a tool's schema");
    // It would now cover the names that the patterns did.
    if (strcmp(site.keyword, "patternProperties") == 0) json_object_del(schema, "additionalProperties");
    *is_removed = json_object_del(schema, site.keyword) == 0;
    return WEFT_OK;
}

// A node takes four steps or more to make, and four to copy.
static size_t lax_steps(const weft_grammar *whole, size_t n_tools) {
    const size_t n_taken = wf_min(whole->job.n_steps + n_tools * STEPS_PER_TOOL, whole->job.max_steps);
    const size_t n_nodes_left = MAX_LAX_NODES - wf_min(whole->graph.nodes.n, MAX_LAX_NODES);
    return wf_min(MAX_LAX_STEPS, wf_min((whole->job.max_steps - n_taken) / 2, 4 * n_nodes_left));
}

static weft_status compile_lax(attempt *a, const wf_call_rules *rules, const wf_tool *tool, weft_error *err) {
    WF_TRY(wf_mend_schema(a->arguments.schema, err));
    weft_error own;
    for (size_t n_relaxed = 0;; n_relaxed++) {
        const bool takes_any = json_object_size(a->arguments.schema) == 0;
        const weft_status status =
            compile(a, takes_any ? SIZE_MAX : lax_steps(a->whole, rules->n_tools), &own);
        if (status == WEFT_OK) return WEFT_OK;
        if (status == WEFT_NO_MEMORY || takes_any) return wf_fail(err, status, "%s", own.message);
        bool is_removed = false;
        if (n_relaxed < MAX_RELAXED_KEYWORDS) WF_TRY(relax(&is_removed, a->arguments.failed_at, err));
        if (!is_removed) {
            json_object_clear(a->arguments.schema);
            wf_error_prefix(&own, "the whole schema");
        }
        wf_mend_message(status, &own);
        if (rules->on_relaxed) rules->on_relaxed(rules->user, tool, own.message);
    }
}

weft_status wf_add_arguments(wf_node *rule, wf_calls *calls, const wf_call_rules *rules, size_t index,
                             weft_error *err) {
    const wf_tool *tool = &rules->tools[index];
    if (index == 0) calls->grammar.job.max_steps += rules->n_tools * STEPS_PER_TOOL;
    const bool has_schema = json_is_object(tool->parameters) || json_is_true(tool->parameters) ||
                            (tool->is_strict && tool->parameters && !json_is_null(tool->parameters));
    json_t *schema = has_schema ? json_deep_copy(tool->parameters) : json_pack("{s{}}", "properties");
    if (!schema) return wf_fail_memory(err, "compiling a tool's schema");
    attempt a = {.whole = &calls->grammar,
                 .arguments = {.schema = schema,
                               .tokenizer = calls->grammar.tokenizer,
                               .style = rules->syntax->style,
                               .is_lax = !tool->is_strict}};
    const weft_status status =
        tool->is_strict ? compile(&a, SIZE_MAX, err) : compile_lax(&a, rules, tool, err);
    json_decref(schema);
    *rule = a.arguments.rule;
    calls->json_rules[index] = a.arguments.json_rule;
    return wf_mend_message(status, err);
}
