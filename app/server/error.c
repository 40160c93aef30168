#include "server/error.h"

#include <string.h>

int error_status(const api_error *e) {
    if (e->status) return e->status;
    switch (e->cause.status) {
    case WEFT_BAD_ARGUMENT:
    case WEFT_UNSUPPORTED:
    case WEFT_CONTEXT_FULL: return STATUS_BAD_REQUEST;
    case WEFT_CANCELLED: return STATUS_CLIENT_GONE;
    default: return STATUS_INTERNAL;
    }
}

const char *error_code(const api_error *e) {
    return e->cause.status == WEFT_CONTEXT_FULL ? "context_length_exceeded" : e->code;
}

void error_advise(api_error *e, const char *advice) {
    const size_t n = strlen(e->cause.message);
    snprintf(e->cause.message + n, sizeof e->cause.message - n, "%s", advice);
}

static const char *openai_type(int status) {
    switch (status) {
    case STATUS_UNAUTHORIZED: return "authentication_error";
    case STATUS_FORBIDDEN: return "permission_error";
    case STATUS_NOT_FOUND: return "not_found_error";
    case STATUS_TOO_MANY: return "rate_limit_error";
    default: return status >= STATUS_INTERNAL ? "server_error" : "invalid_request_error";
    }
}

static json_t *describe_for_openai(const api_error *f) {
    json_t *error =
        json_pack("{s:o, s:s, s:o, s:s?}", "message", wf_json_text(f->cause.message), "type",
                  openai_type(error_status(f)), "param",
                  *f->cause.field ? wf_json_text(f->cause.field) : json_null(), "code", error_code(f));
    if (f->cause.n_context) {
        json_object_set_new(error, "n_prompt_tokens", json_integer((json_int_t)f->cause.n_prompt));
        json_object_set_new(error, "n_ctx", json_integer((json_int_t)f->cause.n_context));
    }
    if (f->n_events == 0) return json_pack("{s:o}", "error", error);
    // The Responses API's event has these members, and its clients raise on `error`.
    json_t *event =
        json_pack("{s:s, s:I, s:O, s:O, s:O, s:O}", "type", "error", "sequence_number",
                  (json_int_t)f->n_events, "message", json_object_get(error, "message"), "code",
                  json_object_get(error, "code"), "param", json_object_get(error, "param"), "error", error);
    json_decref(error);
    return event;
}

const error_style OPENAI_ERRORS = {.describe = describe_for_openai};
