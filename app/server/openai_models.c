// /v1/models. Every name stands for the one model.
#include "openai.h"

static json_t *describe_model(const service *s) {
    wf_description d;
    wf_describe(&d, wf_model_source(s->model));
    // clang-format off
    return json_pack("{s:o, s:s, s:I, s:s, s:{s:I, s:I, s:I, s:I, s:I, s:I}}",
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
}

bool handle_models(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:s, s:[o]}", "object", "list", "data", describe_model(c->service)));
    return true;
}

bool handle_model(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK, describe_model(c->service));
    return true;
}
