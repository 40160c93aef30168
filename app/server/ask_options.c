// How a request wants its text generated: where it ends, what is scored, and what it may reuse.
#include "server/ask_parts.h"
#include "server/foreign.h"

enum { MAX_STRINGS = 256, MAX_STRING_BYTES = 1024 };

// clang-format off
const char *const ASK_OPTION_FIELDS[] = {
    "temperature", "top_k", "top_p", "min_p", "typical_p", "seed", "ignore_eos", "logit_bias",
    "repeat_penalty", "repetition_penalty", "repeat_last_n", "frequency_penalty", "presence_penalty",
    "dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers",
    "typical", "typ_p", "random_seed", "rep_pen", "rep_pen_range", "repetition_penalty_range", "do_sample", "samplers",
    "max_completion_tokens", "max_tokens", "n_predict", "max_new_tokens", "max_output_tokens", "num_predict",
    "n", "n_cmpl", "best_of", "stop", "stop_sequences", "stopping_strings", "cache_prompt", "cache_salt",
    "logprobs", "top_logprobs", "n_probs", "add_special_tokens", "add_bos_token",
    "response_format", "json_schema", "grammar", "structured_outputs", "guided_json", "guided_grammar",
    "guided_regex", "guided_choice", "ebnf", "regex", "grammar_string", "regex_pattern", "format",
    "enable_thinking", "think", "thinking", "reasoning", "output_config", "thinking_token_budget",
    "thinking_budget", NULL};
// clang-format on

bool read_strings(field f, const char ***out, size_t *n_strings) {
    if (!f.json) return true;
    const bool is_one = json_is_string(f.json);
    if (!is_one && !json_is_array(f.json)) return refuse_type(f, "a string or an array of strings");
    const size_t n = is_one ? 1 : json_array_size(f.json);
    TRY(limit_items(f, MAX_STRINGS));
    *out = calloc(n + 1, sizeof **out);
    if (!*out) return fail_memory(f.error);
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
    TRY(read_limit(field_any(body, NAMES("max_completion_tokens", "max_tokens", "n_predict", "max_new_tokens",
                                         "max_output_tokens", "num_predict")),
                   &max_tokens));
    a->plan.max_tokens = max_tokens == SIZE_MAX ? s->max_tokens : max_tokens;
    TRY(read_strings(field_any(body, NAMES("stop", "stop_sequences", "stopping_strings")), &a->own_stops,
                     &a->n_stops));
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

bool ask_check_ending(const ask *a, call *c) {
    if (!a->plan.grammar || !a->plan.sampling.never_end) return true;
    return refuse(&c->error, "ignore_eos", "would keep a grammar, a schema or a tool call from ending");
}

// vLLM's two, where they ask for no more than `ignore_eos` and the model's end tokens give.
static bool check_other_endings(const ask *a, const weft_model *model, field body) {
    const field least = field_any(body, NAMES("min_tokens", "min_new_tokens", "min_length"));
    const field ids = field_member(body, "stop_token_ids");
    const bool never_ends = a->plan.sampling.never_end;
    size_t n_least = 0;
    TRY(read_size(least, 0, SIZE_MAX, &n_least) && expect_array(ids));
    if (n_least && (!never_ends || a->n_stops))
        return refuse_field(least,
                            "is not supported above 0; for a reply of a fixed length, use 'ignore_eos' "
                            "and 'max_tokens' without 'stop'");
    for (size_t i = 0; i < json_array_size(ids.json); i++) {
        weft_token token = 0;
        TRY(read_token(field_item(ids, i), model, &token));
        if (never_ends || !weft_token_is_end(model, token))
            return refuse_field(field_item(ids, i),
                                "is not a token that ends this reply anyway, and no other "
                                "is supported; give a text in 'stop'");
    }
    return true;
}

static bool read_choices(ask *a, field body) {
    const field best_of = field_member(body, "best_of");
    size_t n_candidates = 1;
    a->n_choices = 1;
    TRY(read_size(field_any(body, NAMES("n", "n_cmpl")), 1, MAX_TASKS, &a->n_choices));
    TRY(read_size(best_of, 1, SIZE_MAX, &n_candidates));
    return n_candidates <= a->n_choices || refuse_field(best_of, "is not supported above 'n'");
}

static bool read_caching(task_plan *plan, const service *s, field body) {
    bool reuses = !s->no_reuse;
    const char *salt = "";
    size_t n_bytes = 0;
    TRY(read_bool(field_member(body, "cache_prompt"), &reuses));
    TRY(read_bytes(field_member(body, "cache_salt"), &salt, &n_bytes));
    plan->no_reuse = !reuses;
    plan->salt = n_bytes ? wf_digest(0, salt, n_bytes) : 0;
    return true;
}

bool ask_read_options(ask *a, call *c, json_t *fields) {
    const service *s = c->service;
    const field body = field_root(fields, &c->error);
    if (!s->generates)
        return refuse(&c->error, NULL, "this server's model %s, and cannot generate text",
                      weft_model_score_count(s->model) ? "is a reranker" : "gives embeddings");
    a->fields = json_incref(fields);
    a->reasoning_format = s->reasoning_format;
    a->plan.constraint.size = sizeof a->plan.constraint;
    TRY(refuse_foreign(body, FOREIGN_OPTIONS) && read_caching(&a->plan, s, body) && read_choices(a, body));
    TRY(ask_read_sampling(a, s, body) && read_ending(a, s, body) && read_scores(&a->plan, body));
    return check_other_endings(a, s->model, body) && ask_read_form(a, s, body) && ask_check_ending(a, c);
}
