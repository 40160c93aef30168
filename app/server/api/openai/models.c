// /v1/models, with the members that OpenAI's and Anthropic's clients need. Every name stands for the one
// model.
#include "engine/inspect.h"
#include "server/api/openai/openai.h"
#include "tools/describe.h"

#include <time.h>

static json_t *describe_for_anthropic(const service *s) {
    const time_t started = (time_t)s->started;
    struct tm parts;
    char date[32] = "";
    if (gmtime_r(&started, &parts)) strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return json_pack("{s:s, s:o, s:s, s:s, s:I, s:I}", "type", "model", "display_name", wf_json_text(s->name),
                     "created_at", date, "lifecycle", "active", "max_input_tokens", (json_int_t)s->n_context,
                     "max_tokens", (json_int_t)s->n_context);
}

static json_t *describe_model(const service *s) {
    wf_description d;
    wf_describe(&d, wf_model_source(s->model));
    // clang-format off
    json_t *model = json_pack("{s:o, s:s, s:I, s:s, s:{s:I, s:I, s:I, s:I, s:I, s:I}}",
        "id", wf_json_text(s->name),
        "object", "model",
        "created", (json_int_t)s->started,
        "owned_by", "weft",
        "meta",
            "n_ctx", (json_int_t)s->n_context,
            "n_ctx_train", (json_int_t)weft_model_context_size(s->model),
            "n_vocab", (json_int_t)weft_model_vocab_size(s->model),
            "n_embd", (json_int_t)weft_model_width(s->model),
            "n_params", (json_int_t)d.all.n_values,
            "size", (json_int_t)d.all.n_bytes);
    // clang-format on
    return json_joined(model, describe_for_anthropic(s));
}

bool handle_models(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:s, s:[o], s:b, s:o, s:o}", "object", "list", "data",
                                  describe_model(c->service), "has_more", 0, "first_id",
                                  wf_json_text(c->service->name), "last_id", wf_json_text(c->service->name)));
    return true;
}

bool handle_model(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK, describe_model(c->service));
    return true;
}
