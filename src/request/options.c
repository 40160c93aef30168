// How a request wants its text generated: where it ends, what is scored, and what it may reuse.
#include "engine/prompts/digest.h"
#include "request/request.h"
#include "text/grammar/grammar.h"

#include <sys/random.h>

enum { MAX_STRINGS = 256, MAX_STRING_BYTES = 1024 };

bool wf_read_strings(wf_field f, const char ***out, size_t *n_strings) {
    if (!f.json) return true;
    const bool is_one = json_is_string(f.json);
    if (!is_one && !json_is_array(f.json)) return refuse_type(f, "a string or an array of strings");
    const size_t n = is_one ? 1 : json_array_size(f.json);
    TRY(wf_limit_items(f, MAX_STRINGS));
    free(*out);
    *out = calloc(n + 1, sizeof **out);
    if (!*out) return fail_memory(f.error);
    for (size_t i = 0; i < n; i++) {
        const wf_field item = is_one ? f : wf_field_item(f, i);
        if (!item.json) return refuse_type(item, "a string");
        TRY(wf_read_string(item, &(*out)[i]));
        if (json_string_length(item.json) > MAX_STRING_BYTES)
            return refuse_field(item, "must have at most %d bytes", MAX_STRING_BYTES);
    }
    *n_strings = n;
    return true;
}

// A negative number leaves the default.
static bool read_most(wf_field f, size_t *out) {
    size_t most = SIZE_MAX;
    TRY(wf_read_limit(f, &most));
    if (most != SIZE_MAX) *out = most;
    return true;
}

// So does an empty list of stop strings.
static bool read_ending(weft_request *r, wf_field body) {
    const wf_field stops = wf_field_any(body, NAMES("stop", "stop_sequences", "stopping_strings"));
    if (!json_is_array(stops.json) || json_array_size(stops.json))
        TRY(wf_read_strings(stops, &r->stops, &r->rules.stream.n_stops));
    r->rules.stream.stops = r->stops;
    return read_most(wf_field_any(body, WF_MAX_TOKENS_NAMES), &r->plan.max_tokens);
}

static bool read_reasoning(weft_request *r, wf_field body) {
    static const wf_reasoning_format FORMATS[] = {WF_REASONING_APART, WF_REASONING_APART, WF_REASONING_BOTH,
                                                  WF_REASONING_INLINE};
    const wf_field effort = wf_field_member(body, "reasoning_effort");
    weft_constraint_options *o = &r->plan.constraint;
    int format = -1;
    TRY(wf_read_choice(wf_field_member(body, "reasoning_format"),
                       NAMES("auto", "deepseek", "deepseek-legacy", "none"), &format));
    if (format >= 0) r->rules.reasoning_format = FORMATS[format];
    TRY(read_most(
        wf_field_any(body, NAMES("reasoning_budget_tokens", "reasoning_budget", "thinking_budget_tokens")),
        &o->reasoning_budget));
    // Many templates have no switch, so the budget makes sure.
    if (wf_field_is(effort, "none") ||
        (!effort.json && json_is_false(json_object_get(body.json, "enable_thinking"))))
        o->reasoning_budget = 0;
    o->limits_reasoning = o->reasoning_budget != SIZE_MAX;
    return true;
}

// `logprobs` is a switch in a chat, and a count in a plain completion.
static bool read_scores(wf_task_plan *plan, wf_field body) {
    const wf_field wanted = wf_field_member(body, "logprobs"),
                   top = wf_field_any(body, NAMES("top_logprobs", "n_probs"));
    TRY(wf_read_size(top, 0, WF_MAX_TOP_TOKENS, &plan->n_top));
    TRY(wf_read_bool(wf_field_member(body, "echo"), &plan->scores_prompt));
    plan->scores |= wanted.json || plan->n_top > 0;
    if (json_is_number(wanted.json)) return wf_read_size(wanted, 0, WF_MAX_TOP_TOKENS, &plan->n_top);
    TRY(wf_read_bool(wanted, &plan->scores));
    return plan->scores || plan->n_top == 0 || refuse_field(top, "needs 'logprobs' to be true");
}

// vLLM's two, where they ask for no more than `ignore_eos` and the model's end tokens give.
static bool check_other_endings(const weft_request *r, wf_field body) {
    const wf_field least = wf_field_any(body, NAMES("min_tokens", "min_new_tokens", "min_length"));
    const wf_field ids = wf_field_member(body, "stop_token_ids");
    const bool never_ends = r->plan.sampling.never_end;
    size_t n_least = 0;
    TRY(wf_read_size(least, 0, SIZE_MAX, &n_least) && wf_expect_array(ids));
    if (n_least && (!never_ends || r->rules.stream.n_stops))
        return refuse_field(least,
                            "is not supported above 0; for a reply of a fixed length, use 'ignore_eos' "
                            "and 'max_tokens' without 'stop'");
    for (size_t i = 0; i < json_array_size(ids.json); i++) {
        weft_token token = 0;
        TRY(wf_read_token(wf_field_item(ids, i), r->model, &token));
        if (never_ends || !weft_token_is_end(r->model, token))
            return refuse_field(wf_field_item(ids, i),
                                "is not a token that ends this reply anyway, and no other "
                                "is supported; give a text in 'stop'");
    }
    return true;
}

static bool read_choices(weft_request *r, wf_field body) {
    const wf_field best_of = wf_field_member(body, "best_of");
    size_t n_candidates = 1;
    TRY(wf_read_size(wf_field_any(body, NAMES("n", "n_cmpl")), 1, WF_MAX_REPLIES, &r->n_choices));
    TRY(wf_read_size(best_of, 1, SIZE_MAX, &n_candidates));
    return n_candidates <= r->n_choices || refuse_field(best_of, "is not supported above 'n'");
}

static bool read_caching(wf_task_plan *plan, wf_field body) {
    bool reuses = !plan->no_reuse;
    const char *salt = "";
    size_t n_bytes = 0;
    TRY(wf_read_bool(wf_field_member(body, "cache_prompt"), &reuses));
    TRY(wf_read_bytes(wf_field_member(body, "cache_salt"), &salt, &n_bytes));
    plan->no_reuse = !reuses;
    if (n_bytes) plan->salt = wf_digest(0, salt, n_bytes);
    return true;
}

static bool read_all(weft_request *r, json_t *fields) {
    const wf_field body = wf_field_root(fields, &r->error);
    TRY(read_caching(&r->plan, body) && read_choices(r, body) && wf_read_sampling(r, body) &&
        read_ending(r, body));
    return read_scores(&r->plan, body) && check_other_endings(r, body) && read_reasoning(r, body) &&
           wf_read_form(r, body);
}

bool wf_read_request_options(weft_request *r) {
    r->plan =
        (wf_task_plan){.sampling.size = sizeof(weft_sampling),
                       .grammar = r->given.grammar,
                       .constraint = {.size = sizeof(weft_constraint_options), .reasoning_budget = SIZE_MAX},
                       .max_tokens = SIZE_MAX,
                       .scope = r->given.scope};
    r->rules.stream.size = sizeof r->rules.stream;
    r->n_choices = 1;
    if (r->plan.grammar && r->plan.grammar->tokenizer != r->model->tokenizer)
        return refuse(&r->error, NULL, "the grammar was compiled for another model");
    (void)weft_model_sampling(r->model, &r->plan.sampling, NULL); // it only fails on the size
    TRY(read_all(r, r->defaults) && read_all(r, r->fields));
    r->plan.scores_prompt &= r->plan.scores;
    uint32_t seed = 0;
    if (r->has_seed) return true;
    if (getentropy(&seed, sizeof seed) != 0)
        return refuse(&r->error, "seed", "is required, since the system gives no random numbers");
    r->plan.sampling.seed = seed >> 1; // clients keep seeds in an int
    return true;
}
