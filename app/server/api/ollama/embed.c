// /api/embed, and the older /api/embeddings for one text.
#include "server/api/embeddings.h"
#include "server/api/ollama/ollama.h"

static bool check_texts(wf_field input, bool takes_several) {
    if (!input.json || json_is_string(input.json)) return true;
    if (!takes_several || !json_is_array(input.json))
        return refuse_type(input, takes_several ? "a string or an array of strings" : "a string");
    for (size_t i = 0; i < json_array_size(input.json); i++)
        if (!json_is_string(json_array_get(input.json, i)))
            return refuse_type(wf_field_item(input, i), "a string");
    return true;
}

// Without a text, it only loads or unloads the model.
static bool embed(embeddings *r, ollama_model *model, call *c, const char *name) {
    const wf_field body = body_of(c), input = wf_field_member(body, name);
    const bool is_empty = !json_string_length(input.json) && !json_array_size(input.json);
    TRY(check_texts(input, strcmp(name, "input") == 0) && ollama_take(model, c, is_empty));
    if (is_empty) return true;
    notice_unknown(c->service, body, EMBEDDING_FIELDS, NAMES("model", name, "options", "keep_alive"));
    if (c->service->pooling == WEFT_POOL_NONE)
        return refuse(body.error, NULL,
                      "--pooling none gives a row for each token, which only /embedding serves");
    const json_t *dimensions = json_object_get(c->body, "dimensions");
    if (json_is_number(dimensions) && json_number_value(dimensions) == 0)
        json_object_del(c->body, "dimensions");
    return embeddings_embed(r, c, input);
}

bool ollama_embed(call *c) {
    embeddings r = {0};
    ollama_model model;
    const bool is_embedded = embed(&r, &model, c, "input");
    if (is_embedded) {
        json_t *rows = json_array();
        for (size_t i = 0; i < r.n_texts; i++) rows = json_appended(rows, embeddings_row(&r, i));
        json_t *all = json_pack("{s:o, s:o, s:I}", "model", wf_json_text(model.name), "embeddings", rows,
                                "prompt_eval_count", (json_int_t)r.n_tokens);
        exchange_reply_json(c->exchange, STATUS_OK, json_joined(all, ollama_durations(&model)));
    }
    embeddings_free(&r);
    return is_embedded;
}

bool ollama_embeddings(call *c) {
    embeddings r = {0};
    const bool is_embedded = embed(&r, &(ollama_model){0}, c, "prompt");
    if (is_embedded)
        exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:o}", "embedding", embeddings_row(&r, 0)));
    embeddings_free(&r);
    return is_embedded;
}
