#include "cli/commands/serve/service.h"

#include "cli/drafts.h"
#include "cli/load.h"
#include "cli/options/constraint.h"
#include "cli/options/request.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"
#include "engine/scheduler/scheduler.h"
#include "hub/hub.h"
#include "server/log.h"
#include "tools/describe.h"

#include <stdlib.h>

// A service, and all that it points to.
typedef struct {
    service service;
    const settings *settings;
    const model_host *host; // NULL for a pinned one
    const atomic_bool *stop;
    weft_model *model, *draft_model;
    const char *side_file; // a draft head in the model's own folder, or NULL
    weft_engine_options engine;
    constraint_choice constraint;
    char *defaults;
    weft_template *chat_template;
    weft_error no_chat; // why there is no template
} owner;

void service_close(service *s, service *heir) {
    owner *v = (owner *)s;
    if (!v) return;
    weft_engine_free(s->engine);
    weft_template_free(v->chat_template);
    constraint_choice_free(&v->constraint);
    weft_model_free(v->draft_model);
    if (heir) wf_model_inherit(((owner *)heir)->model, v->model);
    weft_model_free(v->model);
    free(v->defaults);
    free(v);
}

// Without the weights

// The flags go over what Ollama has stored with the model.
static weft_status add_stored_defaults(owner *v, json_t *stored, weft_error *err) {
    json_t *fields;
    WF_TRY(wf_json_parse(&fields, v->defaults, strlen(v->defaults), 0, "the flags", err));
    free(v->defaults);
    v->defaults = json_object_update_missing(fields, stored) == 0 ? wf_json_dump(fields, JSON_COMPACT) : NULL;
    const json_t *limit = json_object_get(fields, "max_tokens");
    if (json_is_integer(limit) && json_integer_value(limit) >= 0)
        v->service.max_tokens = (size_t)json_integer_value(limit);
    json_decref(fields);
    return v->defaults ? WEFT_OK : wf_fail_memory(err, "reading a model's defaults");
}

static weft_status begin(service **out, const service *known, const settings *s, weft_error *err) {
    owner *v = malloc(sizeof *v);
    *out = (service *)v;
    if (!v) return wf_fail_memory(err, "opening a model");
    *v = (owner){*known, .settings = s};
    v->service.started = time(NULL);
    v->service.max_tokens = s->n_predict;
    v->service.sleep_seconds = s->serve.sleep_seconds;
    v->service.n_parallel = s->serve.n_parallel ? s->serve.n_parallel : WF_DEFAULT_PARALLEL;
    WF_TRY(read_constraint(&v->constraint, s, err));
    WF_TRY(request_defaults(&v->defaults, s, err));
    json_t *stored = json_object_get(known->details, "defaults");
    if (stored) WF_TRY(add_stored_defaults(v, stored, err));
    v->service.defaults = v->defaults;
    return WEFT_OK;
}

static weft_status offer_embeddings(service *out, const settings *s, weft_error *err) {
    const bool wants_scores = s->serve.reranks || s->embed.pooling == POOL_RANK;
    if (wants_scores && weft_model_score_count(out->model) == 0)
        return wf_fail(err, WEFT_UNSUPPORTED, "%s: this model is not a reranker",
                       s->serve.reranks ? "--reranking" : "--pooling rank");
    out->pooling = wants_scores ? WEFT_POOL_DEFAULT : (weft_pooling)s->embed.pooling;
    if (s->serve.embeds && out->generates && out->pooling == WEFT_POOL_DEFAULT) out->pooling = WEFT_POOL_NONE;
    out->embedding_norm = s->embed.norm;
    out->truncate = s->embed.truncate;
    return WEFT_OK;
}

// A model whose own template is absent or broken can still complete texts.
static weft_status offer_generation(owner *v, weft_error *err) {
    WF_TRY(compile_constraint(&v->constraint, v->model, err));
    v->service.grammar = v->constraint.grammar;
    const weft_status status = open_template(&v->chat_template, v->model, v->settings, &v->no_chat);
    v->service.chat_template = v->chat_template;
    if (status == WEFT_OK || !v->settings->chat_template.value) return WEFT_OK;
    return wf_fail(err, status, "%s", v->no_chat.message);
}

static void log_disk_error(void *log, const char *message) { notice_once(log, "--cache-dir: %s", message); }

static weft_status offer_model(owner *v, weft_error *err) {
    service *out = &v->service;
    out->model = v->model;
    out->generates = wf_kind_of(v->model) == WF_GENERATES;
    out->n_context = v->settings->n_context ? v->settings->n_context : weft_model_context_size(v->model);
    v->engine = engine_options(v->settings);
    v->engine.notice = log_disk_error;
    v->engine.notice_user = out->log;
    WF_TRY(offer_embeddings(out, v->settings, err));
    return out->generates ? offer_generation(v, err) : WEFT_OK;
}

// With them

// The engine's own budget for checkpoints is for one conversation.
static void keep_many_prompts(weft_engine_options *o) {
    if (!o->prompt_cache_bytes) o->prompt_cache_bytes = wf_usual_prompt_cache_bytes();
    o->checkpoint_bytes = o->prompt_cache_bytes / 4;
}

static void announce(owner *v) {
    service *s = &v->service;
    s->n_context = weft_engine_context_size(s->engine);
    s->n_parallel = wf_engine_parallel(s->engine);
    if (s->generates && !s->chat_template) note("chat is not served: %s", v->no_chat.message);
    if (s->chat_template) note_missing_reasoning_switch(s->chat_template, v->settings);
    note("serving %s: a context of %zu tokens, %zu requests at once | %s", s->name, s->n_context,
         s->n_parallel, describe_engine(v->model, s->engine).text);
}

weft_status service_open_pinned(service **out, const char *name, const settings *s, server_log *log,
                                weft_error *err) {
    WF_TRY(begin(out, &(service){.name = name, .path = s->models.items[0].text, .log = log}, s, err));
    owner *v = (owner *)*out;
    WF_TRY(open_named_model(&v->model, s, err));
    WF_TRY(offer_model(v, err));
    keep_many_prompts(&v->engine);
    weft_engine **engine = &v->service.engine;
    WF_TRY(v->service.generates ? open_engine(engine, &v->draft_model, v->model, v->engine, s, err)
                                : new_engine(engine, v->model, &v->engine, err));
    announce(v);
    return WEFT_OK;
}

// On demand. These run on a request's thread, and so leave the terminal and the signals alone.

static bool goes_on(void *user, const char *label, uint64_t done, uint64_t total) {
    (void)label, (void)done, (void)total;
    const owner *v = user;
    return !*v->stop;
}

static weft_model_options loading_options(const owner *v) {
    weft_model_options o = model_options(v->settings);
    o.progress = NULL;
    o.threads = v->host->threads;
    return o;
}

// One at a time, since a tokenizer takes memory before the budget counts it.
static weft_status prepare(weft_model **out, owner *v, model_name name, weft_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char *download = NULL;
    const hub_options fetching = {
        .file = name.file, .heads = name.heads, .progress = goes_on, .progress_user = v};
    if (name.from_hub) WF_TRY(hub_resolve(&download, name.text, &fetching, err));
    weft_model_options o = loading_options(v);
    o.draft_for = v->model; // NULL while that one opens
    pthread_mutex_lock(&lock);
    const weft_status status = wf_model_prepare(out, download ? download : name.text, &o, err);
    pthread_mutex_unlock(&lock);
    free(download);
    return status;
}

static model_name resolved(model_name name) {
    name.from_hub = name.from_hub || hub_is_spec(name.text);
    return name;
}

weft_status service_open(service **out, const model_host *host, const char *name, const json_t *entry,
                         const atomic_bool *stop, weft_error *err) {
    const settings *s =
        &preset_of(&host->presets, json_string_value(json_object_get(entry, "preset")))->settings;
    const service known = {.name = name,
                           .path = json_string_value(json_object_get(entry, "path")),
                           .details = json_object_get(entry, "details"),
                           .log = host->log};
    WF_TRY(begin(out, &known, s, err));
    const char *refusal = json_string_value(json_object_get(known.details, "refusal"));
    if (refusal) return wf_fail(err, WEFT_UNSUPPORTED, "%s", refusal);
    owner *v = (owner *)*out;
    v->host = host;
    v->stop = stop;
    const bool is_presets = s->models.n && strcmp(s->models.items[0].text, known.path) == 0;
    model_name model = is_presets ? resolved(s->models.items[0]) : (model_name){.text = known.path};
    model.heads = default_heads(s);
    v->side_file = json_string_value(json_object_get(entry, "side_file"));
    WF_TRY(prepare(&v->model, v, model, err));
    return offer_model(v, err);
}

static weft_status prepare_draft(void *v, weft_model **out, model_name name, weft_error *err) {
    return prepare(out, v, resolved(name), err);
}

static size_t tensor_bytes(const weft_model *model) {
    wf_description d = {0};
    if (model) wf_describe(&d, wf_model_source(model));
    return d.all.n_bytes;
}

static bool drops_side_file(owner *v, weft_status status, const weft_error *err) {
    return drop_side_file(&v->draft_model, &v->engine, v->settings, status, err);
}

weft_status service_plan(service *s, wf_footprint *out, weft_error *err) {
    owner *v = (owner *)s;
    const draft_opener opener = {{.progress = goes_on, .progress_user = v}, prepare_draft, v, v->side_file};
    if (s->generates) WF_TRY(open_drafts(&v->draft_model, &v->engine, v->model, v->settings, &opener, err));
    v->engine.threads = v->host->threads;
    if (v->host->budget == SIZE_MAX) {
        keep_many_prompts(&v->engine);
        const size_t n_bytes = tensor_bytes(v->model) + tensor_bytes(v->draft_model);
        *out = (wf_footprint){n_bytes, n_bytes};
        return WEFT_OK;
    }
    weft_status status;
    do status = wf_plan_footprint(out, &v->engine, v->model, v->host->budget, v->host->share, err);
    while (drops_side_file(v, status, err));
    if (status == WEFT_NO_MEMORY) wf_error_prefix(err, "it does not fit --models-memory");
    return status;
}

weft_status service_load(service *s, weft_progress_fn progress, void *progress_user, weft_error *err) {
    owner *v = (owner *)s;
    weft_model_options o = loading_options(v);
    o.progress = progress;
    o.progress_user = progress_user;
    weft_status status = v->draft_model ? wf_model_load(v->draft_model, &o, NULL, err) : WEFT_OK;
    if (!drops_side_file(v, status, err)) WF_TRY(status);
    WF_TRY(wf_model_load(v->model, &o, &v->engine, err));
    if (weft_model_note(v->model)) note("%s", weft_model_note(v->model));
    lock_weights(v->model, v->settings);
    do status = new_engine(&s->engine, v->model, &v->engine, err);
    while (drops_side_file(v, status, err));
    if (status == WEFT_OK) announce(v);
    return status;
}
