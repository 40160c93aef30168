#include "cli/commands/batch/line.h"

#include "base/size.h"
#include "engine/prompts/digest.h"
#include "format/json/json.h"

#include <stdlib.h>
#include <string.h>

// The first that a bare body has tells its route.
static const struct {
    const char *field, *url;
    bool generates;
} KINDS[] = {{"messages", "/v1/chat/completions", true},
             {"prompt", "/v1/completions", true},
             {"input", "/v1/embeddings", false},
             {"query", "/v1/rerank", false}};

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static weft_status choose_kind(size_t *kind, json_t *line, json_t *body, weft_error *err) {
    const json_t *url = json_object_get(line, "url"), *method = json_object_get(line, "method");
    if (!json_is_object(body))
        return wf_fail(err, WEFT_BAD_ARGUMENT, "%s must be a JSON object",
                       body == line ? "the line" : "'body'");
    if (method && !is_text(method, "POST")) return wf_fail(err, WEFT_BAD_ARGUMENT, "'method' must be POST");
    for (*kind = 0; *kind < WF_COUNT(KINDS); ++*kind)
        if (url ? is_text(url, KINDS[*kind].url) : json_object_get(body, KINDS[*kind].field) != NULL)
            return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "%s",
                   url ? "'url' must be /v1/chat/completions, /v1/completions, /v1/embeddings or /v1/rerank"
                       : "the request has none of 'messages', 'prompt', 'input' and 'query'");
}

// The server would pick one at random, and then a run that is resumed would not be the same.
static bool give_seed(batch_line *out, json_t *body, bool has_default) {
    json_t *seed = json_object_get(body, "seed");
    if (!seed || json_is_null(seed)) seed = json_object_get(body, "random_seed");
    if (!seed || json_is_null(seed) ? has_default : json_number_value(seed) != -1) return true;
    json_object_del(body, "random_seed");
    out->seed = (json_int_t)(out->digest >> 33); // clients keep seeds in an int
    return json_object_set_new(body, "seed", json_integer(out->seed)) == 0;
}

static weft_status read_request(batch_line *out, json_t *line, bool has_seed, weft_error *err) {
    json_t *body = json_object_get(line, "body");
    if (!body) body = line;
    out->custom_id = json_incref(json_object_get(line, "custom_id"));
    size_t kind;
    WF_TRY(choose_kind(&kind, line, body, err));
    out->url = KINDS[kind].url;
    out->model = json_incref(json_object_get(body, "model"));
    static const char *const DROPPED[] = {"custom_id", "method", "url", "stream", "stream_options"};
    for (size_t i = 0; i < WF_COUNT(DROPPED); i++) json_object_del(body, DROPPED[i]);

    json_t *prompt =
        json_pack("[O?, O?]", json_object_get(body, "tools"), json_object_get(body, KINDS[kind].field));
    out->prompt = wf_json_dump(prompt, JSON_COMPACT);
    json_decref(prompt);
    if (!KINDS[kind].generates || give_seed(out, body, has_seed))
        out->body = wf_json_dump(body, JSON_COMPACT);
    if (!out->body || !out->prompt) return wf_fail_memory(err, "reading the input");
    out->n_body_bytes = strlen(out->body);
    out->n_prompt_bytes = strlen(out->prompt);
    return WEFT_OK;
}

weft_status line_parse(batch_line *out, const input_line *read, bool has_seed, weft_error *err) {
    const wf_file_text *text = &read->text;
    *out = (batch_line){
        .number = read->number, .digest = wf_digest(read->ordinal, text->bytes, text->n_bytes), .seed = -1};
    weft_error why = read->error;
    weft_status status = why.status;
    json_t *line = NULL;
    if (status == WEFT_OK) status = wf_json_parse(&line, text->bytes, text->n_bytes, 0, "the line", &why);
    if (status == WEFT_OK) status = read_request(out, line, has_seed, &why);
    json_decref(line);
    static const char FIRST_LINE[] = "line 1, "; // the parser's count would contradict the file's
    char *place = strstr(why.message, FIRST_LINE), *after = place ? place + strlen(FIRST_LINE) : NULL;
    if (place) memmove(place, after, strlen(after) + 1);
    if (status == WEFT_OK || (status != WEFT_NO_MEMORY && (out->problem = strdup(why.message))))
        return WEFT_OK;
    return wf_fail_memory(err, "reading the input");
}

void line_free(batch_line *line) {
    json_decref(line->custom_id);
    json_decref(line->model);
    free(line->problem);
    free(line->body);
    free(line->prompt);
    *line = (batch_line){0};
}
