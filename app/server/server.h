// The HTTP server.
#pragma once

#include "server/http/guards.h"
#include "server/http/listener.h"
#include "server/service.h"

enum { DRAIN_SECONDS = 30 };

typedef struct {
    guards guards;
    char *prefix; // of every path, with no slash at its end; may be empty
    bool has_page;
    size_t max_queue; // requests, beyond those that can run together
    int idle_seconds;
} server_options;

// Serves until SIGTERM or SIGINT, and then closes the listener and lets the requests end. A change to
// a pinned model's file stops it in the same way, and is a failure.
weft_status server_run(const server_state *state, listener *l, const server_options *options,
                       weft_error *err);
