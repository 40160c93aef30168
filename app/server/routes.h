// Which function answers which request. A handler has a thread of its own, and may block.
#pragma once

#include "server/http/exchange.h"
#include "server/service.h"

// How a call has its model; see models/models.h.
typedef struct {
    struct offered_model *model;
    enum { HOLD_NONE, HOLD_USE, HOLD_VIEW, HOLD_FILE } kind;
} model_hold;

typedef struct {
    const server_state *server;
    const service *service; // NULL until a model is taken, unless the server has a pinned one
    model_hold held;
    exchange *exchange;
    size_t key;         // which of the server's keys made the request; 0 if it has none
    json_t *body;       // an object for a POST, which the handler may change; otherwise NULL
    const char *tail;   // what a route's * stood for, decoded
    const char *query;  // after the ?, as it was sent; may be empty
    json_t *parameters; // the same, once query_of has read it
    int64_t time;       // the clock of chat templates, as in weft_conversation
    reservation memory; // until the reply is out
    api_error error;    // reported for a handler that returns false
} call;

static inline wf_field body_of(call *c) { return wf_field_root(c->body, &c->error.cause); }
// The query, as an object of strings.
bool query_of(call *c, wf_field *out);

enum {
    ROUTE_PUBLIC = 1,   // needs no key
    ROUTE_INSTANT = 2,  // never blocks, so it runs on the loop's thread, however long the queue is
    ROUTE_PAGE = 4,     // absent under --no-webui
    ROUTE_PROMPT = 8,   // its body holds a prompt, and goes through adopt_foreign
    ROUTE_NO_BODY = 16, // a POST whose body is not read
    ROUTE_METRICS = 32, // --metrics-key opens it too
    ROUTE_MODEL = 64,   // the model that it names is loaded and taken first
    ROUTE_LISTS = 128,  // it describes models, and is instant unless that may need their files
};

typedef struct {
    const char *method; // "GET", which serves HEAD too, "POST" or "DELETE"
    // May end in *. One that starts with /v1 also answers without that, unless another route has that path.
    const char *path;
    bool (*handle)(call *c);
    unsigned flags;
    const error_style *errors; // NULL is OPENAI_ERRORS
} route;

// Each list ends with a route that has no path.
extern const route STATUS_ROUTES[];
extern const route OPENAI_ROUTES[];
extern const route PAGE_ROUTES[];
extern const route RESPONSES_ROUTES[], ANTHROPIC_ROUTES[], LLAMA_ROUTES[], ROUTER_ROUTES[], OLLAMA_ROUTES[];
// Programs look for Ollama's greeting at the root of its usual port. NULL for any other request, and for a
// browser's. The two headers may be NULL.
const route *ollama_probe(const char *path, const char *host, const char *accepted);

// Sets `*out` to the route for a request, and `*tail` to the part of `path` that its * stands for. After a
// failure `*out` is a route with that path, or NULL.
bool find_route(const route **out, const char **tail, const char *method, const char *path, api_error *f);
// Parses a POST's body, and runs the handler. It fails with the call's error.
bool run_route(const route *r, call *c, const char *body, size_t n_bytes);
// The route's way to report an error. `r` may be NULL.
const error_style *route_errors(const route *r);
