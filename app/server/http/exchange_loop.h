// An exchange, as the thread of the event loop sees it.
#pragma once

#include "server/http/connections.h"
#include "server/http/exchange.h"

#include <event2/http.h>

enum { MAX_HELD_BYTES = 8 << 20 }; // of a stream, for a client that does not read

typedef struct {
    void (*handled)(void *user, int status); // after exchange_finish; the status is as the log should show it
    void (*ended)(void *user); // after that, once the reply is out or lost. The exchange is freed
    void *user;
    connections *connections;
    int idle_seconds;
} exchange_owner;

// NULL if memory runs out.
exchange *exchange_new(struct evhttp_request *request, exchange_owner owner);
// The handler's last call, from its own thread.
void exchange_finish(exchange *x);
// The bytes of a whole reply that wait to be sent, once the handler has finished.
size_t exchange_unsent(const exchange *x);
// Drops the connection.
void exchange_cut(exchange *x);
