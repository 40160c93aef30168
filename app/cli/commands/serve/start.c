// Sets up what the server offers, and runs it.
#include "cli/commands/chat/prompt.h"
#include "cli/commands/serve/guards.h"
#include "cli/commands/serve/serve.h"
#include "cli/load.h"
#include "cli/options/constraint.h"
#include "cli/options/sampling.h"
#include "cli/terminal/terminal.h"
#include "server/api/store.h"
#include "server/log.h"
#include "server/scheduler.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_PARALLEL = 16, USUAL_IDLE_MIB = 8192 };

typedef struct {
    const settings *settings;
    server_options options;
    listener listener;
    constraint_choice constraint;
    chat_prompter prompter;
    sampling_choice sampling;
    weft_model *model, *draft_model;
    weft_engine *engine;
    wf_disk_cache *disk;
    char *name;
    server_log log;
    atomic_size_t reserved;
    service service;
} serving;

static size_t idle_bytes(const settings *s) {
    if (s->serve.idle_mib.given)
        return s->serve.idle_mib.value < 0 ? SIZE_MAX : (size_t)s->serve.idle_mib.value << 20;
    return wf_min((size_t)USUAL_IDLE_MIB << 20, wf_free_memory() / 4);
}

// As in llama.cpp, --alias may list several names.
static weft_status choose_name(serving *v, weft_error *err) {
    model_name model;
    WF_TRY(named_model(&model, v->settings, err));
    const char *alias = v->settings->serve.alias, *first = alias ? alias : model.text;
    const char *end = first + (alias ? strcspn(alias, ",") : strlen(first));
    if (!alias && !model.from_hub && access(model.text, F_OK) == 0) {
        while (end > model.text + 1 && end[-1] == '/') end--;
        for (first = end; first > model.text && first[-1] != '/';) first--;
    }
    const size_t n = (size_t)(end - first);
    if (wf_utf8_valid_prefix(first, n) != n)
        return usage_error(err, "the model's name is not UTF-8; give it another with -a");
    v->service.path = model.text;
    v->service.name = v->name = strndup(first, n);
    return v->name ? WEFT_OK : wf_fail_memory(err, "naming the model");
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
static weft_status offer_chat(serving *v, weft_error *err) {
    weft_error why;
    const weft_status status = prompter_open(&v->prompter, v->model, v->settings, &why);
    if (status != WEFT_OK && v->settings->chat_template.value) return wf_fail(err, status, "%s", why.message);
    if (status != WEFT_OK) note("chat is not served: %s", why.message);
    v->service.chat_template = status == WEFT_OK ? v->prompter.template : NULL;
    return WEFT_OK;
}

static weft_status offer_generation(serving *v, weft_error *err) {
    const settings *s = v->settings;
    WF_TRY(compile_constraint(&v->constraint, v->model, err));
    WF_TRY(choose_sampling(&v->sampling, v->model, s, err));
    service *out = &v->service;
    out->reasoning_format = (reasoning_format)(s->serve.reasoning_format - (s->serve.reasoning_format > 0));
    out->reasoning_budget = s->reasoning_budget;
    out->sampling = v->sampling.options;
    out->has_seed = s->seed.given;
    out->max_tokens = s->n_predict;
    out->no_reuse = s->serve.no_cache_prompt;
    out->stops = (const char *const *)v->sampling.stops;
    out->n_stops = v->sampling.n_stops;
    out->grammar = v->constraint.grammar;
    return offer_chat(v, err);
}

static void notice_of_disk(void *user, const char *message) { notice_once(user, "--cache-dir: %s", message); }

static weft_status start_engine(serving *v, weft_error *err) {
    const settings *s = v->settings;
    weft_engine_options engine = engine_options(s);
    engine.checkpoint_bytes = idle_bytes(s) / 4; // the engine's own budget is for one conversation
    WF_TRY(v->service.generates ? open_engine(&v->engine, &v->draft_model, v->model, engine, s, err)
                                : new_engine(&v->engine, v->model, &engine, err));
    v->service.n_context = weft_engine_context_size(v->engine);
    v->service.n_parallel = s->serve.n_parallel ? s->serve.n_parallel : USUAL_PARALLEL;
    if (s->serve.cache_folder && v->service.generates) {
        const uint64_t max_bytes = (uint64_t)s->serve.cache_folder_mib << 20;
        const weft_status status = wf_disk_cache_open(&v->disk, v->engine, s->serve.cache_folder, max_bytes,
                                                      notice_of_disk, &v->service, err);
        if (status != WEFT_OK) wf_error_prefix(err, "--cache-dir");
        WF_TRY(status);
    }
    const scheduler_options options = {v->service.n_parallel, idle_bytes(s), v->disk, &v->service};
    return scheduler_new(&v->service.scheduler, v->engine, &options, err);
}

static weft_status serve(serving *v, weft_error *err) {
    const settings *s = v->settings;
    WF_TRY(read_server_options(&v->options, s, err));
    WF_TRY(read_keys(&v->service.keys, s, err));
    WF_TRY(read_constraint(&v->constraint, s, err));
    WF_TRY(prompter_read_flags(&v->prompter, s, err));
    WF_TRY(choose_name(v, err));
    WF_TRY(listener_open(&v->listener, s->serve.host, s->serve.port, err));
    v->options.guards.is_loopback = v->listener.is_loopback;
    WF_TRY(open_named_model(&v->model, s, err));

    service *offered = &v->service;
    offered->model = v->model;
    offered->started = time(NULL);
    offered->log = &v->log;
    offered->reserved = &v->reserved;
    if (!(offered->stores = stores_new(keys_count(&offered->keys))))
        return wf_fail_memory(err, "starting the server");
    offered->template_variables = v->prompter.variables;
    offered->generates =
        weft_model_pooling(v->model) == WEFT_POOL_DEFAULT && !weft_model_score_count(v->model);
    WF_TRY(offer_embeddings(offered, s, err));
    if (offered->generates) WF_TRY(offer_generation(v, err));
    WF_TRY(start_engine(v, err));

    note("serving %s: a context of %zu tokens, %zu requests at once | %s, %zu threads", offered->name,
         offered->n_context, offered->n_parallel, wf_model_isa(v->model), wf_engine_threads(v->engine));
    if (!v->listener.is_loopback && offered->keys.listed.n == 0)
        note("anyone who can reach %s may use the model; --api-key prevents that", v->listener.url);
    return server_run(offered, &v->listener, &v->options, err);
}

weft_status run_server(const settings *s, weft_error *err) {
    serving v = {.settings = s, .listener.socket = -1, .log = SERVER_LOG(note)};
    const weft_status status = serve(&v, err);
    scheduler_free(v.service.scheduler);
    stores_free(v.service.stores);
    keys_free(&v.service.keys);
    wf_disk_cache_free(v.disk);
    weft_engine_free(v.engine);
    sampling_choice_free(&v.sampling);
    prompter_close(&v.prompter);
    constraint_choice_free(&v.constraint);
    weft_model_free(v.draft_model);
    weft_model_free(v.model);
    listener_close(&v.listener);
    server_options_free(&v.options);
    free(v.name);
    return status;
}
