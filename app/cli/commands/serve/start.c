// Sets up what the server offers, and runs it.
#include "cli/commands/serve/guards.h"
#include "cli/commands/serve/serve.h"
#include "cli/load.h"
#include "cli/options/constraint.h"
#include "cli/options/request.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"
#include "engine/scheduler/scheduler.h"
#include "server/api/store.h"
#include "server/log.h"
#include "text/utf8.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const settings *settings;
    server_options options;
    listener listener;
    constraint_choice constraint;
    char *defaults;
    weft_template *chat_template;
    weft_model *model, *draft_model;
    char *name;
    server_log log;
    atomic_size_t reserved;
    service service;
} serving;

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
    const weft_status status = open_template(&v->chat_template, v->model, v->settings, &why);
    if (status != WEFT_OK && v->settings->chat_template.value) return wf_fail(err, status, "%s", why.message);
    if (status != WEFT_OK) note("chat is not served: %s", why.message);
    if (status == WEFT_OK) note_missing_reasoning_switch(v->chat_template, v->settings);
    v->service.chat_template = v->chat_template;
    return WEFT_OK;
}

static weft_status offer_generation(serving *v, weft_error *err) {
    WF_TRY(compile_constraint(&v->constraint, v->model, err));
    v->service.grammar = v->constraint.grammar;
    return offer_chat(v, err);
}

static void log_disk_error(void *user, const char *message) { notice_once(user, "--cache-dir: %s", message); }

static weft_status start_engine(serving *v, weft_error *err) {
    service *out = &v->service;
    weft_engine_options o = engine_options(v->settings);
    if (!o.prompt_cache_bytes) o.prompt_cache_bytes = wf_usual_prompt_cache_bytes();
    o.checkpoint_bytes = o.prompt_cache_bytes / 4; // the engine's own budget is for one conversation
    o.notice = log_disk_error;
    o.notice_user = out;
    WF_TRY(out->generates ? open_engine(&out->engine, &v->draft_model, v->model, o, v->settings, err)
                          : new_engine(&out->engine, v->model, &o, err));
    out->n_context = weft_engine_context_size(out->engine);
    return WEFT_OK;
}

static weft_status serve(serving *v, weft_error *err) {
    const settings *s = v->settings;
    WF_TRY(read_server_options(&v->options, s, err));
    WF_TRY(read_keys(&v->service.keys, s, err));
    WF_TRY(read_constraint(&v->constraint, s, err));
    WF_TRY(request_defaults(&v->defaults, s, err));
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
    offered->defaults = v->defaults;
    offered->max_tokens = s->n_predict;
    offered->generates =
        weft_model_pooling(v->model) == WEFT_POOL_DEFAULT && !weft_model_score_count(v->model);
    WF_TRY(offer_embeddings(offered, s, err));
    if (offered->generates) WF_TRY(offer_generation(v, err));
    WF_TRY(start_engine(v, err));

    note("serving %s: a context of %zu tokens, %zu requests at once | %s, %zu threads", offered->name,
         offered->n_context, wf_engine_parallel(offered->engine), wf_model_isa(v->model),
         wf_engine_threads(offered->engine));
    if (!v->listener.is_loopback && offered->keys.listed.n == 0)
        note("anyone who can reach %s may use the model; --api-key prevents that", v->listener.url);
    return server_run(offered, &v->listener, &v->options, err);
}

weft_status run_server(const settings *s, weft_error *err) {
    serving v = {.settings = s, .listener.socket = -1, .log = SERVER_LOG(note)};
    const weft_status status = serve(&v, err);
    stores_free(v.service.stores);
    keys_free(&v.service.keys);
    weft_engine_free(v.service.engine);
    weft_template_free(v.chat_template);
    free(v.defaults);
    constraint_choice_free(&v.constraint);
    weft_model_free(v.draft_model);
    weft_model_free(v.model);
    listener_close(&v.listener);
    server_options_free(&v.options);
    free(v.name);
    return status;
}
