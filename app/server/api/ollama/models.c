// /api/tags, /api/ps and /api/show.
#include "chat/template/template.h"
#include "engine/inspect.h"
#include "format/entry.h"
#include "format/file.h"
#include "server/api/llama/llama.h"
#include "server/api/ollama/ollama.h"
#include "tools/describe.h"
#include "tools/quantize/quantize.h"

#include <math.h>
#include <sys/stat.h>

// Lists

static json_t *describe_size(uint64_t n_parameters) {
    const double n = (double)n_parameters;
    if (n >= 1e9) return json_sprintf("%.1fB", n / 1e9);
    return n >= 1e6 ? json_sprintf("%.2fM", n / 1e6) : json_sprintf("%.0fK", n / 1e3);
}

// The mix that the file names, or else its main type.
static const char *quantization_of(const wf_source *source, const wf_description *d) {
    int64_t id = -1;
    (void)wf_metadata_int(wf_source_metadata(source), "general.file_type", &id, NULL);
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)id);
    const char *mix = wf_quantize_type_name(digits);
    return mix ? mix : d->by_type[0].type;
}

// `source` is NULL for a file that does not open.
static json_t *describe_details(const char *path, const wf_source *source) {
    wf_description d = {0};
    if (source) wf_describe(&d, source);
    struct stat info;
    const bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    const char *family = d.architecture ? d.architecture : "";
    return json_pack("{s:s, s:s, s:o, s:[o], s:o, s:s}", "parent_model", "", "format",
                     is_folder ? "safetensors" : "gguf", "family", wf_json_text(family), "families",
                     wf_json_text(family), "parameter_size", describe_size(d.all.n_values),
                     "quantization_level", d.n_types ? quantization_of(source, &d) : "");
}

static json_t *describe_model(const model_status *m) {
    char name[WF_PATH_BYTES];
    snprintf(name, sizeof name, "%s%s", m->name, strchr(m->name, ':') ? "" : ":latest");
    wf_source *source = NULL;
    (void)wf_source_open(&source, m->path, NULL);
    json_t *details = describe_details(m->path, source);
    wf_source_free(source);
    return json_pack("{s:o, s:o, s:o, s:o}", "name", wf_json_text(name), "model", wf_json_text(name),
                     "digest", ollama_digest("", name, m->file_bytes ^ (uint64_t)m->modified << 32),
                     "details", details);
}

static json_t *describe_file(const model_status *m) {
    return json_pack("{s:o, s:I}", "modified_at", ollama_time((double)m->modified), "size",
                     (json_int_t)m->file_bytes);
}

static json_t *describe_memory(const model_status *m) {
    return json_pack("{s:I, s:i, s:o, s:I}", "size", (json_int_t)m->memory_bytes, "size_vram", 0,
                     "expires_at", ollama_time(m->expires ? (double)m->expires : INFINITY), "context_length",
                     (json_int_t)m->n_context);
}

static bool list(call *c, bool only_loaded) {
    model_status *all;
    size_t n;
    TRY(list_models(c, &all, &n));
    json_t *listed = json_array();
    for (const model_status *m = all; m < all + n; m++)
        if (!only_loaded || m->state == MODEL_LOADED)
            listed = json_appended(
                listed, json_joined(describe_model(m), only_loaded ? describe_memory(m) : describe_file(m)));
    free(all);
    exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:o}", "models", listed));
    return true;
}

bool ollama_tags(call *c) { return list(c, false); }
bool ollama_ps(call *c) { return list(c, true); }

// One model

static json_t *describe_real(double value) { return isfinite(value) ? json_real(value) : json_null(); }

static json_t *describe_value(const wf_metadata *m, const wf_entry *e, size_t index) {
    int64_t integer = 0;
    switch (e->kind) {
    case WF_VALUE_STRING: {
        const wf_string *text = (const wf_string *)e->values + index;
        return wf_json_bytes(text->bytes, text->n_bytes);
    }
    case WF_VALUE_F32: return describe_real(((const float *)e->values)[index]);
    case WF_VALUE_F64: return describe_real(((const double *)e->values)[index]);
    case WF_VALUE_BOOL: return json_boolean(((const uint8_t *)e->values)[index]);
    default:
        return wf_metadata_int_at(m, e->key, index, e->n_values, &integer, NULL) == WEFT_OK
                   ? json_integer(integer)
                   : json_null();
    }
}

// Takes over `value`. A file's keys may hold any bytes.
static json_t *with_key(json_t *info, const char *key, json_t *value) {
    json_t *name = wf_json_text(key);
    info = json_with(info, json_string_value(name), value);
    json_decref(name);
    return info;
}

static bool describe_metadata(json_t **out, call *c, bool is_verbose) {
    const wf_source *source = wf_model_source(c->service->model);
    const wf_metadata *m = wf_source_metadata(source);
    for (size_t k = 0; is_verbose && k < wf_metadata_count(m); k++)
        TRY(reserve_memory(&c->memory, wf_metadata_entry(m, k)->n_values, NUMBER_COST, "verbose", &c->error));
    json_t *info = json_object();
    for (size_t k = 0; k < wf_metadata_count(m); k++) {
        const wf_entry *e = wf_metadata_entry(m, k);
        if (wf_name_starts_with(e->key, "tokenizer.chat_template")) continue;
        json_t *value = !e->is_array ? describe_value(m, e, 0) : is_verbose ? json_array() : json_null();
        for (size_t i = 0; e->is_array && is_verbose && i < e->n_values; i++)
            value = json_appended(value, describe_value(m, e, i));
        info = with_key(info, e->key, value);
    }
    wf_description d;
    wf_describe(&d, source);
    // Editors size their prompts by this, so it is what the server takes.
    char key[WF_PATH_BYTES];
    snprintf(key, sizeof key, "%s.context_length", d.architecture ? d.architecture : "");
    info = with_key(info, key, json_integer((json_int_t)c->service->n_context));
    *out = json_with(info, "general.parameter_count", json_integer((json_int_t)d.all.n_values));
    return true;
}

static json_t *describe_tensors(const wf_source *source) {
    json_t *all = json_array();
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        const wf_tensor *t = wf_source_tensor(source, i);
        json_t *shape = json_array();
        for (size_t d = 0; d < t->n_dims; d++)
            shape = json_appended(shape, json_integer((json_int_t)t->dims[d]));
        all = json_appended(all, json_pack("{s:o, s:s, s:o}", "name", wf_json_text(t->name), "type",
                                           wf_type_name(t->type), "shape", shape));
    }
    return all;
}

// Any template takes tools here.
static json_t *describe_capabilities(const service *s, const char *template_source) {
    if (!s->generates) return json_pack("[s]", weft_model_score_count(s->model) ? "rerank" : "embedding");
    bool thinks = false;
    for (const char *const *sign = NAMES("think>", "[THINK]", "thinking", "reasoning_"); *sign; sign++)
        thinks |= strstr(template_source, *sign) != NULL;
    return json_pack("[s, s*, s*, s*]", "completion", s->chat_template ? "tools" : NULL,
                     llama_can_infill(s->model) ? "insert" : NULL, thinks ? "thinking" : NULL);
}

// A line for each value, as in a Modelfile.
static json_t *describe_parameters(json_t *params) {
    wf_held_text lines = {0};
    bool fits = true;
    for (void *at = json_object_iter(params); at; at = json_object_iter_next(params, at)) {
        const json_t *value = json_object_iter_value(at);
        for (size_t i = 0; fits && i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            char name[64];
            snprintf(name, sizeof name, "%s%-30.60s ", lines.n_bytes ? "\n" : "", json_object_iter_key(at));
            char *text = wf_json_dump(json_is_array(value) ? json_array_get(value, i) : value,
                                      JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(7));
            fits = text && wf_held_add(&lines, name, strlen(name), NULL) == WEFT_OK &&
                   wf_held_add(&lines, text, strlen(text), NULL) == WEFT_OK;
            free(text);
        }
    }
    json_t *all = fits ? wf_json_bytes(lines.bytes ? lines.bytes : "", lines.n_bytes) : NULL;
    free(lines.bytes);
    return all;
}

bool ollama_show(call *c) {
    const char *name = NULL;
    bool is_verbose = false;
    model_status found;
    json_t *info;
    TRY(wf_read_string(ollama_model_field(c), &name));
    TRY(wf_read_bool(wf_field_member(body_of(c), "verbose"), &is_verbose));
    TRY(ollama_find(&found, c, name) && inspect_model(c, found.model) &&
        describe_metadata(&info, c, is_verbose));
    const service *s = c->service;
    const wf_source *source = wf_model_source(s->model);
    const char *template_source = s->chat_template ? wf_template_source(s->chat_template) : "";
    json_t *shown = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "modelfile", "", "parameters",
                              describe_parameters(json_object_get(s->details, "params")), "template",
                              wf_json_text(template_source), "details", describe_details(s->path, source),
                              "model_info", info, "tensors", describe_tensors(source), "capabilities",
                              describe_capabilities(s, template_source), "modified_at",
                              ollama_time((double)found.modified));
    for (const char *const *layer = NAMES("system", "messages", "license"); *layer; layer++)
        if (json_object_get(s->details, *layer))
            shown = json_with(shown, *layer, json_deep_copy(json_object_get(s->details, *layer)));
    exchange_reply_json(c->exchange, STATUS_OK, shown);
    return true;
}
