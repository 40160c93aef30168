// Takes each request past the guards to its handler.
#pragma once

#include "server/http/connections.h"
#include "server/server.h"

#include <event2/http.h>
#include <stdatomic.h>

// All but `is_giving_up` belongs to the loop's thread.
typedef struct {
    const server_state *server;
    const server_options *options;
    struct event_base *base;
    connections connections;
    struct request *requests; // until their replies are out
    size_t n_threads, max_threads;
    bool is_draining; // new requests are refused, and the loop ends with the last of the others
    atomic_bool is_giving_up;
} dispatcher;

// A callback for evhttp, whose `user` is the dispatcher.
void dispatch(struct evhttp_request *http, void *user);
// The same, for the connections.
bool dispatcher_admit_head(void *user, const request_head *head, refusal *out);
// Makes every handler stop, and tell its client why.
void dispatcher_give_up(dispatcher *d);
// Drops the clients whose replies are complete but not taken.
void dispatcher_cut_readers(dispatcher *d);
