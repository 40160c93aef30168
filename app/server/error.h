// Why a request failed, in a form that each API can put into its own shape.
#pragma once

#include "base/size.h"
#include "format/json/fields.h"
#include "text/held_text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    STATUS_OK = 200,
    STATUS_NO_CONTENT = 204,
    STATUS_FOUND = 302,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_TIMEOUT = 408,
    STATUS_TOO_LARGE = 413,
    STATUS_TOO_MANY = 429,
    STATUS_CLIENT_GONE = 499, // only ever logged
    STATUS_INTERNAL = 500,
    STATUS_NOT_IMPLEMENTED = 501,
    STATUS_UNAVAILABLE = 503,
};

typedef struct {
    wf_field_error cause;
    int status;       // 0 if it follows from the cause
    const char *code; // for programs, such as "invalid_api_key"; may be NULL
    size_t n_events;  // that came before it, in a stream that numbers them
} api_error;

int error_status(const api_error *e);
const char *error_code(const api_error *e);
// Adds to the message.
void error_advise(api_error *e, const char *advice);
// Fills an error that has a status of its own. `field` may be NULL. The second yields false.
#define error_set(e, http_status, field, ...)                                                                \
    ((e)->status = (http_status), wf_field_fail(&(e)->cause, WEFT_BAD_ARGUMENT, field, __VA_ARGS__))
#define fail(...) (error_set(__VA_ARGS__), false)

// How an API reports an error: as a body, or as an event once a stream has begun.
typedef struct {
    json_t *(*describe)(const api_error *f);
    const char *event_name; // may be NULL
} error_style;

extern const error_style OPENAI_ERRORS;
