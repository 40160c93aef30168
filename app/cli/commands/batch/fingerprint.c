#include "cli/commands/batch/fingerprint.h"

#include "base/size.h"
#include "cli/terminal/input.h"
#include "engine/inspect.h"
#include "engine/prompts/digest.h"
#include "format/json/json.h"
#include "server/models/models.h"

#include <stdlib.h>
#include <string.h>

static uint64_t with_text(uint64_t digest, const char *text) {
    return wf_digest(digest, text ? text : "", text ? strlen(text) + 1 : 0);
}

static weft_status add_texts(uint64_t *digest, const settings *s, weft_error *err) {
    const text_or_file texts[] = {s->chat_template,
                                  {s->grammar, false},
                                  {s->grammar_file, true},
                                  {s->json_schema, false},
                                  {s->json_schema_file, true},
                                  {s->serve.preset_file, true},
                                  {weft_version(), false},
                                  {getenv("SOURCE_DATE_EPOCH"), false}};
    for (size_t i = 0; i < WF_COUNT(texts); i++) {
        input_text text = {0};
        const weft_status status = texts[i].value ? read_text_or_file(&text, texts[i], false, err) : WEFT_OK;
        *digest = with_text(*digest, text.bytes);
        free(text.bytes);
        WF_TRY(status);
    }
    return WEFT_OK;
}

static uint64_t with_numbers(uint64_t digest, const settings *s) {
    const uint64_t whole[] = {s->n_context,
                              s->key_type,
                              s->value_type,
                              s->rope.scaling,
                              s->rope.original_context,
                              s->serve.reasoning_format,
                              s->serve.embeds,
                              s->embed.pooling,
                              s->embed.norm,
                              s->embed.truncate};
    const double real[] = {s->rope.base.value,      s->rope.factor.value,    s->rope.extrapolation.value,
                           s->rope.magnitude.value, s->rope.beta_fast.value, s->rope.beta_slow.value};
    return wf_digest(wf_digest(digest, whole, sizeof whole), real, sizeof real);
}

weft_status fingerprints_open(fingerprints *f, const settings *s, const server_state *server,
                              weft_error *err) {
    *f = (fingerprints){s, server, exchange_new_local(), with_numbers(0, s), json_object()};
    if (!f->exchange || !f->of_models) return wf_fail_memory(err, "starting the batch");
    return add_texts(&f->of_settings, s, err);
}

// A model that cannot be opened fails its own lines, and adds nothing.
static weft_status digest_model(uint64_t *out, call *c, const model_status *model, weft_error *err) {
    const bool is_open = inspect_model(c, model->model);
    const weft_status status =
        is_open ? wf_digest_files(out, wf_model_path(c->service->model), NULL) : c->error.cause.status;
    *out = with_text(with_text(status == WEFT_OK ? *out : 0, model->name),
                     is_open ? c->service->defaults : NULL);
    release_model(c);
    return status == WEFT_NO_MEMORY ? wf_fail_memory(err, "reading the model") : WEFT_OK;
}

static weft_status compute(uint64_t *out, fingerprints *f, const batch_line *line, bool rereads,
                           weft_error *err) {
    call c = {.server = f->server, .exchange = f->exchange};
    model_status model;
    *out = f->of_settings;
    if (line->problem || !find_model(&c, json_string_value(line->model), &model)) return WEFT_OK;
    const json_t *known = rereads ? NULL : json_object_get(f->of_models, model.name);
    uint64_t digest = (uint64_t)json_integer_value(known);
    if (!known) {
        WF_TRY(digest_model(&digest, &c, &model, err));
        if (json_object_set_new_nocheck(f->of_models, model.name, json_integer((json_int_t)digest)) != 0)
            return wf_fail_memory(err, "reading the model");
    }
    *out = wf_digest(*out, &digest, sizeof digest);
    return WEFT_OK;
}

weft_status fingerprint_line(fingerprints *f, batch_line *line, weft_error *err) {
    return compute(&line->fingerprint, f, line, false, err);
}

weft_status fingerprint_check(fingerprints *f, const batch_line *line, weft_error *err) {
    uint64_t now;
    WF_TRY(compute(&now, f, line, true, err));
    if (now == line->fingerprint) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "the model of line %zu has changed or gone since the batch began",
                   line->number);
}

void fingerprints_close(fingerprints *f) {
    exchange_free(f->exchange);
    json_decref(f->of_models);
}
