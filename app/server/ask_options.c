// How a request wants its text generated: where it ends, what is scored, and what form it must have.
#include "ask_parts.h"

enum { MAX_STRINGS = 256, MAX_STRING_BYTES = 1024 };

// clang-format off
const char *const ASK_OPTION_FIELDS[] = {
    "temperature", "top_k", "top_p", "min_p", "typical_p", "seed", "ignore_eos", "logit_bias",
    "repeat_penalty", "repetition_penalty", "repeat_last_n", "frequency_penalty", "presence_penalty",
    "dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers",
    "max_completion_tokens", "max_tokens", "n_predict", "n", "n_cmpl", "stop", "cache_prompt",
    "logprobs", "top_logprobs", "n_probs",
    "response_format", "json_schema", "grammar", "grammar_lazy", "lora", NULL};
// clang-format on

bool read_strings(field f, const char ***out, size_t *n_strings) {
    if (!f.json) return true;
    const bool is_one = json_is_string(f.json);
    if (!is_one && !json_is_array(f.json)) return refuse_type(f, "a string or an array of strings");
    const size_t n = is_one ? 1 : json_array_size(f.json);
    TRY(limit_items(f, MAX_STRINGS));
    *out = calloc(n + 1, sizeof **out);
    if (!*out) return fail_memory(f.fault);
    for (size_t i = 0; i < n; i++) {
        const field item = is_one ? f : field_item(f, i);
        if (!item.json) return refuse_type(item, "a string");
        TRY(read_string(item, &(*out)[i]));
        if (json_string_length(item.json) > MAX_STRING_BYTES)
            return refuse_field(item, "must have at most %d bytes", MAX_STRING_BYTES);
    }
    *n_strings = n;
    return true;
}

bool read_limit(field f, size_t *out) {
    if (!f.json) return true;
    int64_t limit = 0;
    TRY(read_integer(f, INT64_MIN, INT64_MAX, &limit));
    *out = limit < 0 || (uint64_t)limit > SIZE_MAX ? SIZE_MAX : (size_t)limit;
    return true;
}

static bool read_ending(ask *a, const service *s, field body) {
    size_t max_tokens = SIZE_MAX;
    TRY(read_limit(field_any(body, NAMES("max_completion_tokens", "max_tokens", "n_predict")), &max_tokens));
    a->plan.max_tokens = max_tokens == SIZE_MAX ? s->max_tokens : max_tokens;
    TRY(read_strings(field_member(body, "stop"), &a->own_stops, &a->n_stops));
    a->stops = a->n_stops ? a->own_stops : s->stops;
    if (!a->n_stops) a->n_stops = s->n_stops;
    return true;
}

// `logprobs` is a switch in a chat, and a count in a plain completion.
static bool read_scores(task_plan *plan, field body) {
    const field wanted = field_member(body, "logprobs"),
                top = field_any(body, NAMES("top_logprobs", "n_probs"));
    TRY(read_size(top, 0, MAX_TOP_TOKENS, &plan->n_top));
    plan->scores = wanted.json || plan->n_top > 0;
    if (json_is_number(wanted.json)) return read_size(wanted, 0, MAX_TOP_TOKENS, &plan->n_top);
    TRY(read_bool(wanted, &plan->scores));
    return plan->scores || plan->n_top == 0 || refuse_field(top, "needs 'logprobs' to be true");
}

// Forms

// An absent schema is any object.
static bool compile_schema(ask *a, const weft_model *model, field schema) {
    if (schema.json && !json_is_object(schema.json) && !json_is_boolean(schema.json))
        return refuse_type(schema, "an object");
    char *text = schema.json ? wf_json_dump(schema.json, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (schema.json && !text) return fail_memory(schema.fault);
    weft_error err;
    const weft_status status =
        weft_grammar_from_schema(&a->grammar, model, text ? text : "{\"type\":\"object\"}", &err);
    free(text);
    return status == WEFT_OK || fail_error(schema.fault, schema.path, &err);
}

static bool compile_gbnf(ask *a, const weft_model *model, field grammar) {
    const char *text = "";
    TRY(read_string(grammar, &text));
    weft_error err;
    return weft_grammar_from_gbnf(&a->grammar, model, text, &err) == WEFT_OK ||
           fail_error(grammar.fault, grammar.path, &err);
}

static bool read_response_format(field format, bool *wants_json, field *schema) {
    if (!format.json) return true;
    const field type = field_member(format, "type"), wrapper = field_member(format, "json_schema");
    int index = 0;
    TRY(expect_object(format) && expect_object(wrapper));
    if (json_object_size(format.json)) TRY(require_field(type));
    TRY(read_choice(type, NAMES("text", "json_object", "json_schema"), &index));
    *wants_json = index > 0;
    *schema = field_member(wrapper.json ? wrapper : format, "schema");
    if (!field_is(type, "json_schema") || schema->json) return true;
    return require_field(wrapper.json ? *schema : wrapper);
}

static bool read_form(ask *a, const service *s, field body) {
    const field grammar = field_member(body, "grammar"), bare = field_member(body, "json_schema");
    const bool has_grammar = grammar.json && !field_is(grammar, "");
    bool wants_json = false;
    field schema = field_named(NULL, "response_format", body.fault);
    TRY(read_response_format(field_member(body, "response_format"), &wants_json, &schema));
    if (bare.json && wants_json && schema.json)
        return refuse_field(bare, "cannot be given with a schema in 'response_format'");
    if (has_grammar && (bare.json || wants_json))
        return refuse_field(grammar, "cannot be given with 'json_schema' or 'response_format'");
    if (has_grammar) TRY(compile_gbnf(a, s->model, grammar));
    if (bare.json || wants_json) TRY(compile_schema(a, s->model, bare.json ? bare : schema));
    a->plan.grammar = a->grammar ? a->grammar : s->grammar;
    return true;
}

bool ask_check_ending(const ask *a, call *c) {
    if (!a->plan.grammar || !a->plan.sampling.never_end) return true;
    return refuse(&c->fault, "ignore_eos", "would keep a grammar, a schema or a tool call from ending");
}

// Passing over these would give another result than the one that was asked for.
static bool refuse_unsupported(field body) {
    const field lazy = field_member(body, "grammar_lazy"), adapters = field_member(body, "lora");
    if (json_is_true(lazy.json))
        return refuse_field(lazy, "is not supported: a grammar holds from the start");
    return json_array_size(adapters.json) == 0 || refuse_field(adapters, "is not supported");
}

bool ask_read_options(ask *a, call *c, json_t *fields) {
    const service *s = c->service;
    const field body = field_root(fields, &c->fault);
    if (!s->generates)
        return refuse(&c->fault, NULL, "this server's model %s, and cannot generate text",
                      weft_model_score_count(s->model) ? "is a reranker" : "gives embeddings");
    a->fields = json_incref(fields);
    a->n_choices = 1;
    a->reasoning_format = s->reasoning_format;
    a->plan.constraint.size = sizeof a->plan.constraint;
    bool reuses = true;
    TRY(refuse_unsupported(body) && read_bool(field_member(body, "cache_prompt"), &reuses));
    a->plan.no_reuse = !reuses;
    TRY(read_size(field_any(body, NAMES("n", "n_cmpl")), 1, MAX_TASKS, &a->n_choices));
    TRY(ask_read_sampling(a, s, body) && read_ending(a, s, body) && read_scores(&a->plan, body));
    return read_form(a, s, body) && ask_check_ending(a, c);
}
