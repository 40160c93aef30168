#include "fault.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void fault_set(fault *f, int status, const char *field, const char *format, ...) {
    fault made = {.status = status}; // the arguments may point into `f`
    snprintf(made.field, sizeof made.field, "%s", field ? field : "");
    const int n = *made.field ? snprintf(made.message, sizeof made.message, "%s: ", made.field) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message + n, sizeof made.message - (size_t)n, format, arguments);
    va_end(arguments);
    *f = made;
}

void fault_from_error(fault *f, const char *field, const weft_error *err) {
    const bool is_full = err->status == WEFT_CONTEXT_FULL;
    if (is_full || err->status == WEFT_BAD_ARGUMENT || err->status == WEFT_UNSUPPORTED)
        fault_set(f, STATUS_BAD_REQUEST, field, "%s", err->message);
    else
        fault_set(f, err->status == WEFT_CANCELLED ? STATUS_CLIENT_GONE : STATUS_INTERNAL, NULL, "%s",
                  err->message);
    if (is_full) f->code = "context_length_exceeded";
}

// Agents look for these words, and then compact their history.
void fault_from_context(fault *f, const char *field, size_t n_prompt, size_t n_context) {
    fault_set(
        f, STATUS_BAD_REQUEST, field,
        "the request (%zu tokens) exceeds the available context size (%zu tokens); shorten it, or start "
        "the server with a larger -c",
        n_prompt, n_context);
    f->code = "context_length_exceeded";
    f->n_prompt = n_prompt;
    f->n_context = n_context;
}

json_t *json_from_bytes(const char *bytes, size_t n_bytes) {
    if (n_bytes == 0) return json_string("");
    if (wf_utf8_valid_prefix(bytes, n_bytes) == n_bytes) return json_stringn_nocheck(bytes, n_bytes);
    static const char REPLACEMENT[3] = {'\xEF', '\xBF', '\xBD'};
    char *text = malloc(sizeof REPLACEMENT * n_bytes);
    if (!text) return NULL;
    size_t n = 0;
    for (size_t at = 0; at < n_bytes;) {
        const size_t length = wf_utf8_length(bytes + at, n_bytes - at);
        memcpy(text + n, length ? bytes + at : REPLACEMENT, length ? length : sizeof REPLACEMENT);
        n += length ? length : sizeof REPLACEMENT;
        at += length ? length : 1;
    }
    json_t *string = json_stringn_nocheck(text, n);
    free(text);
    return string;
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

static json_t *describe_for_openai(const fault *f) {
    json_t *error =
        json_pack("{s:o, s:s, s:o, s:s?}", "message", json_from_bytes(f->message, strlen(f->message)), "type",
                  openai_type(f->status), "param",
                  *f->field ? json_from_bytes(f->field, strlen(f->field)) : json_null(), "code", f->code);
    if (f->n_context) {
        json_object_set_new(error, "n_prompt_tokens", json_integer((json_int_t)f->n_prompt));
        json_object_set_new(error, "n_ctx", json_integer((json_int_t)f->n_context));
    }
    return json_pack("{s:o}", "error", error);
}

const fault_style OPENAI_FAULTS = {.describe = describe_for_openai};
