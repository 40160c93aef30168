// The list of llama-server's routes, and those that describe the server.
#include "server/api/llama/llama.h"

#include "server/scheduler.h"

#include <stdlib.h>
#include <string.h>

static json_int_t limit_of(size_t n) { return n > INT32_MAX ? -1 : (json_int_t)n; }

// In weft a zero turns a step off, and in llama.cpp these are off at one.
static json_t *one_if_off(float value) { return json_real(value ? value : 1); }

static json_t *describe_texts(const char *const *texts, size_t n_texts) {
    json_t *list = json_array();
    for (size_t i = 0; i < n_texts; i++) list = json_appended(list, wf_json_text(texts[i]));
    return list;
}

json_t *llama_settings(const weft_sampling *s, size_t max_tokens, const char *const *stops, size_t n_stops) {
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"n_predict", json_integer(limit_of(max_tokens))},
        {"max_tokens", json_integer(limit_of(max_tokens))},
        {"seed", json_integer((json_int_t)s->seed)},
        {"temperature", json_real(s->temperature)},
        {"top_k", json_integer(limit_of(s->top_k))},
        {"top_p", one_if_off(s->top_p)},
        {"min_p", json_real(s->min_p)},
        {"typical_p", one_if_off(s->typical_p)},
        {"repeat_last_n", json_integer(limit_of(s->repeat_last_n))},
        {"repeat_penalty", one_if_off(s->repeat_penalty)},
        {"presence_penalty", json_real(s->presence_penalty)},
        {"frequency_penalty", json_real(s->frequency_penalty)},
        {"dry_multiplier", json_real(s->dry_multiplier)},
        {"dry_base", json_real(s->dry_base)},
        {"dry_allowed_length", json_integer(limit_of(s->dry_allowed_length))},
        {"dry_penalty_last_n", json_integer(limit_of(s->dry_last_n))},
        {"dry_sequence_breakers", describe_texts(s->dry_breakers, s->n_dry_breakers)},
        {"ignore_eos", json_boolean(s->never_end)},
        {"stop", describe_texts(stops, n_stops)},
    };
    json_t *settings = json_object();
    for (size_t i = 0; i < WF_COUNT(members); i++)
        settings = json_with(settings, members[i].name, members[i].value);
    return settings;
}

static json_t *describe_token(const weft_model *model, weft_token token) {
    size_t n_bytes = 0;
    const char *text = weft_token_text(model, token, &n_bytes);
    return wf_json_bytes(text, text ? n_bytes : 0);
}

static bool get_props(call *c) {
    const service *s = c->service;
    weft_sampling sampling = s->sampling;
    if (!s->has_seed) sampling.seed = UINT32_MAX;
    const bool chats = s->chat_template;
    json_t *props = json_pack(
        "{s:{s:I, s:o}, s:I, s:o, s:o, s:{s:b, s:b}, s:s, s:{s:b, s:b, s:b}, s:o, s:o, s:s+, s:b, s:b, s:b, "
        "s:b}",
        "default_generation_settings", "n_ctx", (json_int_t)s->n_context, "params",
        llama_settings(&sampling, s->max_tokens, s->stops, s->n_stops), "total_slots",
        (json_int_t)s->n_parallel, "model_alias", wf_json_text(s->name), "model_path", wf_json_text(s->path),
        "modalities", "vision", 0, "audio", 0, "chat_template",
        chats ? wf_template_source(s->chat_template) : "", "chat_template_caps", "supports_tools", chats,
        "supports_tool_calls", chats, "supports_system_role", chats, "bos_token",
        describe_token(s->model, weft_token_bos(s->model)), "eos_token",
        describe_token(s->model, wf_token_eos(wf_model_tokenizer(s->model))), "build_info", "weft ",
        weft_version(), "endpoint_slots", 1, "endpoint_metrics", 1, "endpoint_props", 0, "is_sleeping", 0);
    exchange_reply_json(c->exchange, STATUS_OK, props);
    return true;
}

// `task` is NULL for an idle one. No text of a request is shown.
static json_t *describe_slot(const service *s, size_t index, const running_task *task) {
    json_t *slot = json_pack("{s:I, s:I, s:b}", "id", (json_int_t)index, "n_ctx", (json_int_t)s->n_context,
                             "is_processing", task != NULL);
    if (!task) return slot;
    const task_work *work = &task->work;
    const json_int_t limit = limit_of(task->max_tokens), n_generated = (json_int_t)work->n_generated;
    return json_joined(slot,
                       json_pack("{s:I, s:I, s:I, s:I, s:{s:I}, s:[{s:b, s:I, s:I}]}", "id_task",
                                 (json_int_t)task->id, "n_prompt_tokens", (json_int_t)task->n_prompt,
                                 "n_prompt_tokens_processed", (json_int_t)(work->n_read - work->n_cached),
                                 "n_prompt_tokens_cache", (json_int_t)work->n_cached, "params", "n_predict",
                                 limit, "next_token", "has_next_token", 1, "n_remain",
                                 limit < 0 ? limit : limit - n_generated, "n_decoded", n_generated));
}

// A slot is only a place among the requests that run together: they all share one cache. A key
// sees only its own.
static bool get_slots(call *c) {
    const service *s = c->service;
    running_task *running = calloc(s->n_parallel, sizeof *running);
    if (!running) return fail_memory(&c->error);
    scheduler_state state;
    scheduler_look_as(s->scheduler, c->key, &state, running);
    json_t *slots = json_array();
    for (size_t i = 0; i < s->n_parallel; i++)
        slots = json_appended(slots, describe_slot(s, i, i < state.n_running ? &running[i] : NULL));
    free(running);
    if (state.n_running == s->n_parallel && strstr(c->query, "fail_on_no_slot=")) {
        json_decref(slots);
        return fail(&c->error, STATUS_UNAVAILABLE, NULL, "no slot available");
    }
    exchange_reply_json(c->exchange, STATUS_OK, slots);
    return true;
}

const route LLAMA_ROUTES[] = {
    {.method = "POST", .path = "/completion", .handle = llama_completion, .flags = ROUTE_PROMPT},
    {.method = "POST", .path = "/completions", .handle = llama_completion, .flags = ROUTE_PROMPT},
    {.method = "POST", .path = "/infill", .handle = llama_infill, .flags = ROUTE_PROMPT},
    {.method = "POST", .path = "/embedding", .handle = llama_embedding},
    {.method = "POST", .path = "/embeddings", .handle = llama_embedding},
    {.method = "POST", .path = "/tokenize", .handle = llama_tokenize},
    {.method = "POST", .path = "/detokenize", .handle = llama_detokenize},
    {.method = "POST", .path = "/apply-template", .handle = llama_apply_template, .flags = ROUTE_PROMPT},
    {.method = "GET", .path = "/props", .handle = get_props, .flags = ROUTE_INSTANT},
    {.method = "GET", .path = "/slots", .handle = get_slots, .flags = ROUTE_INSTANT},
    {0},
};
