// Why a request failed, in a form that each API can put into its own shape.
#pragma once

#include "tools/tools.h"

#include <jansson.h>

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
    STATUS_UNAVAILABLE = 503,
};

typedef struct {
    int status;
    const char *code;           // for programs, such as "context_length_exceeded"; may be NULL
    char field[128];            // of the request, such as "messages[2].content"; may be empty
    char message[1200];         // UTF-8
    size_t n_prompt, n_context; // when a prompt does not fit
    size_t n_events;            // that came before it, in a stream that numbers them
} api_error;

// `field` may be NULL. The message starts with it.
void error_set(api_error *f, int status, const char *field, const char *format, ...) WF_PRINTF(4);
// The library's error, as the client's error or the server's.
void error_from_error(api_error *f, const char *field, const weft_error *err);
void error_from_context(api_error *f, const char *field, size_t n_prompt, size_t n_context);
// Adds to the message.
void error_advise(api_error *f, const char *advice);

// These fill an error and yield false. They are macros, so that analysers see the value.
#define fail(f, status, field, ...) (error_set(f, status, field, __VA_ARGS__), false)
#define refuse(f, field, ...) fail(f, STATUS_BAD_REQUEST, field, __VA_ARGS__)
#define fail_memory(f) fail(f, STATUS_INTERNAL, NULL, "the server is out of memory")
#define fail_error(f, field, err) (error_from_error(f, field, err), false)
#define fail_context(f, field, n_prompt, n_context) (error_from_context(f, field, n_prompt, n_context), false)

// Returns a failure to the caller.
#define TRY(succeeds)                                                                                        \
    do {                                                                                                     \
        if (!(succeeds)) return false;                                                                       \
    } while (0)

// How an API reports an error: as a body, or as an event once a stream has begun.
typedef struct {
    json_t *(*describe)(const api_error *f);
    const char *event_name; // may be NULL
} error_style;

extern const error_style OPENAI_ERRORS;
