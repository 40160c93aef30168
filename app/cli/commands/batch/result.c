#include "cli/commands/batch/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static json_t *own_id(const batch_line *line, const char *prefix) {
    char id[ID_SIZE];
    snprintf(id, sizeof id, "%s%016" PRIx64, prefix, line->digest);
    return json_string(id);
}

// Replaces the random id, and drops what tells how the work happened to be scheduled. A call's id already
// follows from the prompt and the seed.
static bool make_repeatable(json_t *reply, const batch_line *line) {
    if (!json_object_get(reply, "choices")) return true;
    json_object_del(reply, "timings");
    json_object_del(json_object_get(reply, "usage"), "prompt_tokens_details");
    const char *prefix = strstr(line->url, "/chat/") ? "chatcmpl-" : "cmpl-";
    return json_object_set_new(reply, "id", own_id(line, prefix)) == 0;
}

static bool run_request(json_t **reply, const batch_line *line, call *c) {
    const route *r;
    weft_error err;
    TRY(find_route(&r, &c->tail, "POST", line->url, &c->error) &&
        run_route(r, c, line->body, line->n_body_bytes));
    if (exchange_take_json(reply, c->exchange, &err) != WEFT_OK)
        return fail_error(&c->error.cause, NULL, &err);
    return make_repeatable(*reply, line) || fail_memory(&c->error.cause);
}

static json_t *respond(int *status, const batch_line *line, call *c) {
    json_t *reply = NULL;
    *status = run_request(&reply, line, c) ? STATUS_OK : error_status(&c->error);
    reservation_end(&c->memory);
    if (*status != STATUS_OK) {
        json_decref(reply);
        reply = OPENAI_ERRORS.describe(&c->error);
    }
    return json_pack("{s:i, s:o, s:o}", "status_code", *status, "request_id", own_id(line, "req_"), "body",
                     reply);
}

static json_t *describe_error(const batch_line *line, int status, const api_error *e) {
    if (status == STATUS_OK) return json_null();
    char message[sizeof e->cause.message + 32];
    snprintf(message, sizeof message, "line %zu: %s", line->number, e->cause.message);
    const char *code = e->cause.status == WEFT_CONTEXT_FULL ? "context_length_exceeded"
                       : e->code                            ? e->code
                       : status >= STATUS_INTERNAL          ? "server_error"
                                                            : "invalid_request";
    return json_pack("{s:s, s:o}", "code", code, "message", wf_json_text(message));
}

#define ID_FORMAT(conversion) "{\"id\":\"batch_req_%016" conversion "\""
static const char SUCCESS_END[] = "\"error\":null}\n";

char *line_answer(int *status, const batch_line *line, int64_t started, call *c) {
    *status = STATUS_BAD_REQUEST;
    if (line->problem) error_set(&c->error, *status, NULL, "%s", line->problem);
    json_t *response = line->problem ? json_null() : respond(status, line, c);
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, line->fingerprint);
    // clang-format off
    json_t *result = json_pack("{s:o, s:I, s:s, s:I, s:O?, s:o*, s:o, s:o}",
        "id", own_id(line, "batch_req_"),
        "line", (json_int_t)line->number,
        "fingerprint", fingerprint,
        "created_at", (json_int_t)started,
        "custom_id", line->custom_id,
        "seed", line->seed < 0 ? NULL : json_integer(line->seed),
        "response", response,
        "error", describe_error(line, *status, &c->error));
    // clang-format on
    const bool is_whole = line->seed < 0 || json_object_get(result, "seed");
    char *text = is_whole ? wf_json_dump(result, JSON_COMPACT) : NULL;
    json_decref(result);
    const size_t n = text ? strlen(text) : 0;
    char *ended = text ? realloc(text, n + 2) : NULL;
    if (ended)
        memcpy(ended + n, "\n", 2);
    else
        free(text);
    return ended;
}

bool result_read(result_head *out, const char *text, size_t n_bytes) {
    // NOLINTNEXTLINE(cert-err34-c): a number that overflows matches no line
    const int n_read = sscanf(
        text, ID_FORMAT(SCNx64) ",\"line\":%zu,\"fingerprint\":\"%16" SCNx64 "\",\"created_at\":%" SCNd64,
        &out->digest, &out->number, &out->fingerprint, &out->started);
    if (n_read != 4 || strlen(text) != n_bytes || strcmp(text + n_bytes - 2, "}\n") != 0) return false;
    out->has_failed = strcmp(text + n_bytes - strlen(SUCCESS_END), SUCCESS_END) != 0;
    return true;
}

bool result_is_torn(const char *text, const batch_line *line) {
    char start[2 * ID_SIZE];
    snprintf(start, sizeof start, ID_FORMAT(PRIx64), line->digest);
    return strncmp(text, start, wf_min(strlen(text), strlen(start))) == 0;
}
