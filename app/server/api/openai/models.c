// /v1/models, with the members that the clients of OpenAI, Anthropic and llama-server need.
#include "server/models/models.h"
#include "engine/inspect.h"
#include "server/api/openai/openai.h"
#include "tools/describe.h"

#include <stdlib.h>
#include <time.h>

static json_t *describe_for_anthropic(const model_status *m) {
    const time_t created = (time_t)m->modified;
    struct tm parts;
    char date[32] = "";
    if (gmtime_r(&created, &parts)) strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
    const json_int_t n_context = (json_int_t)(m->n_context ? m->n_context : m->n_own_context);
    return json_pack("{s:s, s:o, s:s, s:s, s:I, s:I}", "type", "model", "display_name", wf_json_text(m->name),
                     "created_at", date, "lifecycle", "active", "max_input_tokens", n_context, "max_tokens",
                     n_context);
}

static json_t *describe_for_router(const model_status *m) {
    static const char *const KINDS[] = {NULL, "chat", "embedding", "rerank"};
    json_t *status = json_pack("{s:s}", "value", MODEL_STATES[m->state]);
    if (m->has_failed && m->state == MODEL_UNLOADED) status = json_with(status, "failed", json_true());
    return json_pack("{s:o, s:s?, s:s, s:o, s:I, s:{s:[s], s:[s]}}", "status", status, "kind", KINDS[m->kind],
                     "source", m->source, "aliases",
                     m->aliases ? json_incref((json_t *)m->aliases) : json_array(), "context_length",
                     (json_int_t)m->n_own_context, "architecture", "input_modalities", "text",
                     "output_modalities", "text");
}

static json_t *describe_shape(const service *s) {
    wf_description d;
    wf_describe(&d, wf_model_source(s->model));
    // clang-format off
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}",
        "n_ctx", (json_int_t)s->n_context,
        "n_ctx_train", (json_int_t)weft_model_context_size(s->model),
        "n_vocab", (json_int_t)weft_model_vocab_size(s->model),
        "n_embd", (json_int_t)weft_model_width(s->model),
        "n_params", (json_int_t)d.all.n_values,
        "size", (json_int_t)d.all.n_bytes);
    // clang-format on
}

static json_t *describe_model(call *c, const model_status *m) {
    json_t *model = json_pack("{s:o, s:s, s:I, s:s}", "id", wf_json_text(m->name), "object", "model",
                              "created", (json_int_t)m->modified, "owned_by", "weft");
    if (view_model(c, m->model)) model = json_with(model, "meta", describe_shape(c->service));
    if (m->model) model = json_joined(model, describe_for_router(m));
    return json_joined(model, describe_for_anthropic(m));
}

bool handle_models(call *c) {
    model_status *models;
    size_t n;
    TRY(list_models(c, &models, &n));
    json_t *data = json_array();
    for (size_t i = 0; i < n; i++) data = json_appended(data, describe_model(c, &models[i]));
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:s, s:o, s:b, s:o, s:o}", "object", "list", "data", data, "has_more", 0,
                                  "first_id", n ? wf_json_text(models[0].name) : json_null(), "last_id",
                                  n ? wf_json_text(models[n - 1].name) : json_null()));
    free(models);
    return true;
}

bool handle_model(call *c) {
    model_status model;
    TRY(find_model(c, c->tail, &model));
    exchange_reply_json(c->exchange, STATUS_OK, describe_model(c, &model));
    return true;
}
