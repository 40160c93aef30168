#include "server/error.h"

#include <stdarg.h>
#include <string.h>

void error_set(api_error *f, int status, const char *field, const char *format, ...) {
    api_error made = {.status = status}; // the arguments may point into `f`
    snprintf(made.field, sizeof made.field, "%s", field ? field : "");
    const int n = *made.field ? snprintf(made.message, sizeof made.message, "%s: ", made.field) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message + n, sizeof made.message - (size_t)n, format, arguments);
    va_end(arguments);
    *f = made;
}

void error_from_error(api_error *f, const char *field, const weft_error *err) {
    const bool is_full = err->status == WEFT_CONTEXT_FULL;
    if (is_full || err->status == WEFT_BAD_ARGUMENT || err->status == WEFT_UNSUPPORTED)
        error_set(f, STATUS_BAD_REQUEST, field, "%s", err->message);
    else
        error_set(f, err->status == WEFT_CANCELLED ? STATUS_CLIENT_GONE : STATUS_INTERNAL, NULL, "%s",
                  err->message);
    if (is_full) f->code = "context_length_exceeded";
}

// Agents look for these words, and then compact their history.
void error_from_context(api_error *f, const char *field, size_t n_prompt, size_t n_context) {
    error_set(f, STATUS_BAD_REQUEST, field,
              "the request (%s%zu tokens) exceeds the available context size (%zu tokens); shorten it",
              n_prompt > wf_counting_limit(n_context) ? "at least " : "", n_prompt, n_context);
    f->code = "context_length_exceeded";
    f->n_prompt = n_prompt;
    f->n_context = n_context;
}

void error_advise(api_error *f, const char *advice) {
    const size_t n = strlen(f->message);
    snprintf(f->message + n, sizeof f->message - n, "%s", advice);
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
    json_t *error = json_pack("{s:o, s:s, s:o, s:s?}", "message", wf_json_text(f->message), "type",
                              openai_type(f->status), "param",
                              *f->field ? wf_json_text(f->field) : json_null(), "code", f->code);
    if (f->n_context) {
        json_object_set_new(error, "n_prompt_tokens", json_integer((json_int_t)f->n_prompt));
        json_object_set_new(error, "n_ctx", json_integer((json_int_t)f->n_context));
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
