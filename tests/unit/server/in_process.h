// The server's handlers and scheduler without HTTP. A stand-in for exchange.c keeps what a client would get.
#pragma once

#include "server/log.h"
#include "server/routes.h"

typedef struct {
    server_state state;
    service service;
    weft_model *model;
    weft_engine *engine;
    weft_template *chat_template;
    server_log log;
    atomic_size_t reserved;
} local_server;

typedef struct {
    int status;              // of the reply, or of the error that ended its events
    bool is_dropped;         // as a connection would be
    bool is_stream, is_done; // the second after [DONE]
    wf_held_text text;       // the body, or each event's data on a line. The caller frees its bytes
    const route *route;
} local_reply;

// Ends the process on failure. `chat_template` is NULL for the model's own, if it has one.
void local_server_open(local_server *s, const char *path, const char *chat_template, size_t n_context);
void local_server_close(local_server *s);

// jansson's allocation number `failing` of this request fails, counting from 1; 0 is none. Returns whether
// the request came that far.
bool local_request(local_reply *out, local_server *s, const char *method, const char *path, const char *body,
                   size_t n_bytes, size_t failing);
