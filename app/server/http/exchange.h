// The way back to one client, for the thread that handles its request. Nothing here blocks, and after the
// client has gone, or memory has run out, it all does nothing.
#pragma once

#include "server/error.h"

#include <stdatomic.h>

typedef struct exchange exchange;

// A whole reply, which is sent when the handler returns. Both texts of a header must be static.
void exchange_add_header(exchange *x, const char *name, const char *value);
void exchange_reply(exchange *x, int status, const char *content_type, const char *bytes, size_t n_bytes);
// Takes over `body`. NULL stands for a failed allocation.
void exchange_reply_json(exchange *x, int status, json_t *body);

// Or server-sent events. The headers go at once, and a comment follows whenever the stream has been silent
// for a few seconds. `name` may be NULL.
void exchange_start_events(exchange *x);
// The same with a line of JSON for each event, no names, and nothing during a silence.
void exchange_start_lines(exchange *x);
void exchange_event_text(exchange *x, const char *name, const char *line);
// Takes over `data`. NULL stands for a failed allocation, and cuts the connection.
void exchange_event(exchange *x, const char *name, json_t *data);

// Reports an error as a reply, or as an event if those have begun.
void exchange_fail(exchange *x, const error_style *style, const api_error *f);
// Its first step, which gives the log the status. Returns whether events have begun.
bool exchange_note_error(exchange *x, int status);

// Turns true when the client has gone. Any thread may read it until the handler returns.
const atomic_bool *exchange_gone(const exchange *x);
// The request is then cancelled. NULL takes it back, which must be done before it is freed.
void exchange_watch(exchange *x, weft_request *request);
// Asks the handler to stop. What it then says is still sent.
void exchange_cancel(exchange *x);

// An exchange with no client, for a caller that runs handlers itself. It takes no events. NULL if memory runs
// out, which exchange_free accepts.
exchange *exchange_new_local(void);
// Takes out the reply, after which another handler may use the exchange.
weft_status exchange_take_json(json_t **out, exchange *x, weft_error *err);
void exchange_free(exchange *x);
