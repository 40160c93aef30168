// The list of llama-server's routes, and those that describe the server.
#include "server/api/llama/llama.h"

#include "chat/template/template.h"
#include "engine/inspect.h"
#include "server/api/status.h"
#include "server/models/setup.h"

#include <stdlib.h>
#include <string.h>

static json_int_t limit_of(size_t n) { return n > INT32_MAX ? -1 : (json_int_t)n; }

static json_t *describe_texts(const char *const *texts, size_t n_texts) {
    json_t *list = json_array();
    for (size_t i = 0; i < n_texts; i++) list = json_appended(list, wf_json_text(texts[i]));
    return list;
}

json_t *llama_settings(const weft_sampling *s, size_t max_tokens, const char *const *stops, size_t n_stops) {
    json_t *settings = json_pack("{s:I, s:I, s:I, s:o, s:b, s:o}", "n_predict", limit_of(max_tokens),
                                 "max_tokens", limit_of(max_tokens), "seed", (json_int_t)s->seed,
                                 "dry_sequence_breakers", describe_texts(s->dry_breakers, s->n_dry_breakers),
                                 "ignore_eos", s->never_end, "stop", describe_texts(stops, n_stops));
    const weft_sampling_option *o;
    for (size_t i = 0; (o = weft_sampling_option_at(i)); i++) {
        const double value = weft_sampling_value(s, i);
        settings =
            json_with(settings, o->name, o->is_whole ? json_integer((json_int_t)value) : json_real(value));
    }
    return settings;
}

// The model's, and over them the flags'.
static json_t *default_settings(const service *s) {
    weft_sampling sampling = {.size = sizeof sampling};
    json_t *flags = NULL;
    if (weft_model_sampling(s->model, &sampling, NULL) != WEFT_OK ||
        wf_json_parse(&flags, s->defaults, strlen(s->defaults), 0, "it", NULL) != WEFT_OK)
        return NULL;
    const char *seed = json_string_value(json_object_get(flags, "seed"));
    sampling.seed = seed ? strtoull(seed, NULL, 10) : UINT32_MAX;
    json_object_del(flags, "seed");
    json_t *settings = llama_settings(&sampling, s->max_tokens, NULL, 0);
    json_object_update_existing(settings, flags);
    json_decref(flags);
    return settings;
}

static json_t *describe_token(const weft_model *model, weft_token token) {
    size_t n_bytes = 0;
    const char *text = weft_token_text(model, token, &n_bytes);
    return wf_json_bytes(text, text ? n_bytes : 0);
}

static bool get_router_props(call *c) {
    const models_options *o = models_setup(c->server->models);
    exchange_reply_json(
        c->exchange, STATUS_OK,
        json_pack("{s:s, s:I, s:b, s:s, s:s, s:{s:i, s:{}}, s:s+}", "role", "router", "max_instances",
                  (json_int_t)(o->max_loaded == SIZE_MAX ? 0 : o->max_loaded), "models_autoload",
                  o->autoloads, "model_alias", "weft", "model_path", "none", "default_generation_settings",
                  "n_ctx", 0, "params", "build_info", "weft ", weft_version()));
    return true;
}

// It wakes no model.
static bool get_props(call *c) {
    const char *name = NULL;
    offered_model *model;
    if (has_several_models(c)) TRY(read_model_name(c, &name));
    if (has_several_models(c) && !name) return get_router_props(c);
    TRY(choose_model(c, name, &model) && inspect_model(c, model));
    const service *s = c->service;
    const bool chats = s->chat_template;
    json_t *props = json_pack(
        "{s:{s:I, s:o}, s:I, s:o, s:o, s:{s:b, s:b}, s:s, s:{s:b, s:b, s:b}, s:o, s:o, s:s+, s:b, s:b, s:b, "
        "s:b}",
        "default_generation_settings", "n_ctx", (json_int_t)s->n_context, "params", default_settings(s),
        "total_slots", (json_int_t)s->n_parallel, "model_alias", wf_json_text(s->name), "model_path",
        wf_json_text(s->path), "modalities", "vision", 0, "audio", 0, "chat_template",
        chats ? wf_template_source(s->chat_template) : "", "chat_template_caps", "supports_tools", chats,
        "supports_tool_calls", chats, "supports_system_role", chats, "bos_token",
        describe_token(s->model, weft_token_bos(s->model)), "eos_token",
        describe_token(s->model, wf_token_eos(wf_model_tokenizer(s->model))), "build_info", "weft ",
        weft_version(), "endpoint_slots", 1, "endpoint_metrics", 1, "endpoint_props", 0, "is_sleeping",
        !s->engine);
    exchange_reply_json(c->exchange, STATUS_OK, props);
    return true;
}

// `task` is NULL for an idle one. No text of a request is shown.
static json_t *describe_slot(const service *s, size_t index, const wf_running_task *task) {
    json_t *slot = json_pack("{s:I, s:I, s:b}", "id", (json_int_t)index, "n_ctx", (json_int_t)s->n_context,
                             "is_processing", task != NULL);
    if (!task) return slot;
    const weft_usage *usage = &task->usage;
    const json_int_t limit = limit_of(task->max_tokens), n_generated = (json_int_t)usage->n_generated;
    return json_joined(slot, json_pack("{s:I, s:I, s:I, s:I, s:{s:I}, s:[{s:b, s:I, s:I}]}", "id_task",
                                       (json_int_t)task->id, "n_prompt_tokens", (json_int_t)usage->n_prompt,
                                       "n_prompt_tokens_processed",
                                       (json_int_t)(usage->n_prefilled - usage->n_cached),
                                       "n_prompt_tokens_cache", (json_int_t)usage->n_cached, "params",
                                       "n_predict", limit, "next_token", "has_next_token", 1, "n_remain",
                                       limit < 0 ? limit : limit - n_generated, "n_decoded", n_generated));
}

typedef struct {
    json_t *slots;
    size_t n_running;
} slot_list;

// A slot is only a place among the requests that run together: they all share one cache. A key
// sees only its own.
static bool add_slots(call *c, void *user) {
    slot_list *list = user;
    const service *s = c->service;
    wf_running_task *running = calloc(s->n_parallel, sizeof *running);
    if (!running) return fail_memory(&c->error.cause);
    wf_scheduler_state state;
    look_as(c, &state, running);
    for (size_t i = 0; i < s->n_parallel; i++) {
        json_t *slot = describe_slot(s, i, i < state.n_running ? &running[i] : NULL);
        if (has_several_models(c)) slot = json_with(slot, "model", wf_json_text(s->name));
        list->slots = json_appended(list->slots, slot);
    }
    free(running);
    list->n_running += state.n_running;
    return true;
}

static bool get_slots(call *c) {
    slot_list list = {json_array(), 0};
    bool is_listed = visit_loaded(c, add_slots, &list);
    if (list.n_running && list.n_running == json_array_size(list.slots) &&
        strstr(c->query, "fail_on_no_slot="))
        is_listed = fail(&c->error, STATUS_UNAVAILABLE, NULL, "no slot available");
    if (is_listed) exchange_reply_json(c->exchange, STATUS_OK, json_incref(list.slots));
    json_decref(list.slots);
    return is_listed;
}

const route LLAMA_ROUTES[] = {
    {.method = "POST",
     .path = "/completion",
     .handle = llama_completion,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST",
     .path = "/completions",
     .handle = llama_completion,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST", .path = "/infill", .handle = llama_infill, .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST", .path = "/embedding", .handle = llama_embedding, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/embeddings", .handle = llama_embedding, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/tokenize", .handle = llama_tokenize, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/detokenize", .handle = llama_detokenize, .flags = ROUTE_MODEL},
    {.method = "POST",
     .path = "/apply-template",
     .handle = llama_apply_template,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "GET", .path = "/props", .handle = get_props, .flags = ROUTE_LISTS},
    {.method = "GET", .path = "/slots", .handle = get_slots, .flags = ROUTE_INSTANT},
    {0},
};
