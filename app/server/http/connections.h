// Bounds what clients can hold before their requests are whole: connections, memory and time. libevent has a
// limit only on silence. All of it belongs to the loop's thread.
#pragma once

#include "server/http/head.h"
#include "server/http/reservation.h"

#include <event2/http.h>

typedef struct connection connection;

typedef struct {
    api_error error;
    const error_style *style; // NULL if the route is not known
    const char *origin;       // that may read the reply, or NULL
} refusal;

typedef struct {
    // Judges a request whose body is still to come.
    bool (*admit)(void *user, const request_head *head, refusal *out);
    void *user;
    atomic_size_t *reserved;
    size_t max_open;
    int arrival_seconds; // from a request's first byte to its last

    connection *all; // those that have waited longest for a request come last
    size_t n_open;
} connections;

// A callback for evhttp_set_bevcb, whose `user` is the connections.
struct bufferevent *connections_accept(struct event_base *base, void *user);
// Follows evhttp_free.
void connections_free(connections *list);

// Takes a connection whose request is whole off the clock. `on_closed` is called if it closes before
// connection_resume. NULL if memory ran out when it was accepted.
connection *connection_hold(connections *list, struct evhttp_connection *http, void (*on_closed)(void *user),
                            void *user);
void connection_resume(connection *c);
