// A handler leaves its output under a lock, and wakes the loop. Only the loop touches libevent's request.
#include "server/http/exchange_loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEADERS = 8, MAX_READ_AHEAD = 1 << 16 };
static const struct timeval SILENCE = {.tv_sec = 3};

typedef struct {
    struct {
        const char *name, *value;
    } headers[MAX_HEADERS];
    size_t n_headers;
    int status, fault_status;
    bool is_stream, is_finished, is_broken;
    bool has_bare_lines; // a stream that is not of server-sent events
} outline;

struct exchange {
    pthread_mutex_t lock;
    outline said;
    struct evbuffer *output;
    struct event *wake;
    atomic_bool gone;
    weft_request *running; // may be NULL

    // The loop's own.
    exchange_owner owner;
    struct evhttp_request *request;
    struct evhttp_connection *connection; // NULL once it has closed
    connection *held;
    struct evbuffer *outgoing;
    struct event *silence;
    bool has_started, is_handled;
};

// The handler's side

void exchange_add_header(exchange *x, const char *name, const char *value) {
    pthread_mutex_lock(&x->lock);
    outline *o = &x->said;
    if (o->n_headers == MAX_HEADERS) {
        o->is_broken = true;
    } else {
        o->headers[o->n_headers].name = name;
        o->headers[o->n_headers++].value = value;
    }
    pthread_mutex_unlock(&x->lock);
}

void exchange_reply(exchange *x, int status, const char *content_type, const char *bytes, size_t n_bytes) {
    if (content_type) exchange_add_header(x, "Content-Type", content_type);
    pthread_mutex_lock(&x->lock);
    x->said.status = status;
    x->said.is_broken |= !bytes || evbuffer_add(x->output, bytes, n_bytes) != 0;
    pthread_mutex_unlock(&x->lock);
}

static void start_stream(exchange *x, bool has_bare_lines) {
    exchange_add_header(x, "Content-Type",
                        has_bare_lines ? "application/x-ndjson" : "text/event-stream; charset=utf-8");
    exchange_add_header(x, "Cache-Control", "no-cache");
    exchange_add_header(x, "X-Accel-Buffering", "no"); // for nginx
    pthread_mutex_lock(&x->lock);
    x->said.status = STATUS_OK;
    x->said.is_stream = true;
    x->said.has_bare_lines = has_bare_lines;
    pthread_mutex_unlock(&x->lock);
    event_active(x->wake, 0, 0);
}

void exchange_start_events(exchange *x) { start_stream(x, false); }
void exchange_start_lines(exchange *x) { start_stream(x, true); }

void exchange_event_text(exchange *x, const char *name, const char *line) {
    pthread_mutex_lock(&x->lock);
    x->said.is_broken |=
        !line || (name && evbuffer_add_printf(x->output, "event: %s\n", name) < 0) ||
        evbuffer_add_printf(x->output, x->said.has_bare_lines ? "%s\n" : "data: %s\n\n", line) < 0;
    pthread_mutex_unlock(&x->lock);
    event_active(x->wake, 0, 0);
}

bool exchange_note_error(exchange *x, int status) {
    pthread_mutex_lock(&x->lock);
    const bool is_stream = x->said.is_stream;
    x->said.fault_status = status;
    pthread_mutex_unlock(&x->lock);
    return is_stream;
}

const atomic_bool *exchange_gone(const exchange *x) { return &x->gone; }

void exchange_watch(exchange *x, weft_request *request) {
    pthread_mutex_lock(&x->lock);
    x->running = request;
    if (request && atomic_load(&x->gone)) weft_request_cancel(request);
    pthread_mutex_unlock(&x->lock);
}

void exchange_finish(exchange *x) {
    pthread_mutex_lock(&x->lock);
    x->said.is_finished = true;
    event_active(x->wake, 0, 0); // under the lock, since the loop may free the exchange right after
    pthread_mutex_unlock(&x->lock);
}

// Without a client

exchange *exchange_new_local(void) {
    exchange *x = malloc(sizeof *x);
    if (x) *x = (exchange){.lock = PTHREAD_MUTEX_INITIALIZER, .output = evbuffer_new()};
    if (x && x->output) return x;
    exchange_free(x);
    return NULL;
}

weft_status exchange_take_json(json_t **out, exchange *x, weft_error *err) {
    const size_t n_bytes = evbuffer_get_length(x->output);
    const char *bytes = x->said.is_broken ? NULL : (const char *)evbuffer_pullup(x->output, -1);
    const weft_status status = bytes ? wf_json_parse(out, bytes, n_bytes, WF_JSON_LARGE, "the reply", err)
                                     : wf_fail_memory(err, "keeping the reply");
    evbuffer_drain(x->output, n_bytes);
    x->said = (outline){0};
    return status;
}

// The loop's side

void exchange_free(exchange *x) {
    if (!x) return;
    if (x->wake) event_free(x->wake);
    if (x->silence) event_free(x->silence);
    if (x->output) evbuffer_free(x->output);
    if (x->outgoing) evbuffer_free(x->outgoing);
    pthread_mutex_destroy(&x->lock);
    free(x);
}

static void end(exchange *x) {
    const exchange_owner owner = x->owner;
    exchange_free(x);
    owner.ended(owner.user);
}

static struct bufferevent *socket_of(const exchange *x) {
    return evhttp_connection_get_bufferevent(x->connection);
}

size_t exchange_unsent(const exchange *x) {
    const size_t n_buffered = x->connection ? evbuffer_get_length(bufferevent_get_output(socket_of(x))) : 0;
    return n_buffered + evbuffer_get_length(x->outgoing);
}

void exchange_cancel(exchange *x) {
    atomic_store(&x->gone, true);
    pthread_mutex_lock(&x->lock);
    if (x->running) weft_request_cancel(x->running);
    pthread_mutex_unlock(&x->lock);
}

// libevent then finds the connection closed, and cleans up as for any other.
void exchange_cut(exchange *x) {
    exchange_cancel(x);
    if (x->connection) shutdown(bufferevent_getfd(socket_of(x)), SHUT_RDWR);
}

// libevent frees a request that has been answered, and leaves any other to us.
static void on_closed(void *user) {
    exchange *x = user;
    x->connection = NULL;
    exchange_cancel(x);
    if (x->is_handled) end(x);
}

static void on_sent(struct evhttp_request *request, void *user) {
    (void)request;
    exchange *x = user;
    const struct timeval idle = {.tv_sec = x->owner.idle_seconds};
    connection_resume(x->held);
    bufferevent_setwatermark(socket_of(x), EV_READ, 0, 0);
    bufferevent_set_timeouts(socket_of(x), &idle, &idle);
    end(x);
}

static void put_headers(exchange *x, const outline *o) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(x->request);
    for (size_t i = 0; i < o->n_headers; i++)
        if (evhttp_add_header(headers, o->headers[i].name, o->headers[i].value) != 0) exchange_cut(x);
}

static const char *reason(int status) { return status == STATUS_TOO_MANY ? "Too Many Requests" : NULL; }

static void send_start(exchange *x, const outline *o) {
    put_headers(x, o);
    evhttp_send_reply_start(x->request, o->status, NULL);
    x->has_started = true;
}

static void send_events(exchange *x) {
    if (evbuffer_get_length(bufferevent_get_output(socket_of(x))) > MAX_HELD_BYTES)
        exchange_cut(x);
    else
        evhttp_send_reply_chunk(x->request, x->outgoing);
}

// It may free the exchange.
static void send_last(exchange *x, const outline *o) {
    x->is_handled = true;
    evtimer_del(x->silence);
    if (!x->connection) {
        evhttp_request_free(x->request);
        end(x);
    } else if (x->has_started) {
        evhttp_send_reply_end(x->request);
    } else {
        put_headers(x, o);
        const bool wants_body = evhttp_request_get_command(x->request) != EVHTTP_REQ_HEAD;
        evhttp_send_reply(x->request, o->status, reason(o->status), wants_body ? x->outgoing : NULL);
    }
}

static void on_wake(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    exchange *x = user;
    pthread_mutex_lock(&x->lock);
    const outline o = x->said;
    evbuffer_add_buffer(x->outgoing, x->output);
    pthread_mutex_unlock(&x->lock);

    if (o.is_broken) exchange_cut(x);
    if (o.is_stream && x->connection && !x->has_started) send_start(x, &o);
    if (o.is_stream && x->connection) send_events(x);
    if (o.is_stream && !o.has_bare_lines) evtimer_add(x->silence, &SILENCE);
    if (o.is_stream) evbuffer_drain(x->outgoing, evbuffer_get_length(x->outgoing));
    if (!o.is_finished) return;
    event_del(x->wake); // it may have been woken again meanwhile
    x->owner.handled(x->owner.user, o.fault_status ? o.fault_status : o.status);
    send_last(x, &o);
}

static void on_silence(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    exchange *x = user;
    static const char COMMENT[] = ": waiting\n\n";
    if (!x->connection) return;
    evbuffer_add(x->outgoing, COMMENT, strlen(COMMENT));
    send_events(x);
    evtimer_add(x->silence, &SILENCE);
}

// libevent stops reading during a request, and so would miss a client that leaves. Its own reader must not
// see what a client pipelines meanwhile, and a client that only waits is not idle.
static void watch_client(exchange *x) {
    struct bufferevent *socket = socket_of(x);
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *user;
    bufferevent_getcb(socket, NULL, &on_write, &on_event, &user);
    bufferevent_setcb(socket, NULL, on_write, on_event, user);
    bufferevent_setwatermark(socket, EV_READ, 0, MAX_READ_AHEAD);
    bufferevent_set_timeouts(socket, NULL, &(struct timeval){.tv_sec = x->owner.idle_seconds});
    bufferevent_enable(socket, EV_READ);
    setsockopt(bufferevent_getfd(socket), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    evhttp_request_set_on_complete_cb(x->request, on_sent, x);
}

exchange *exchange_new(struct evhttp_request *request, exchange_owner owner) {
    exchange *x = malloc(sizeof *x);
    if (!x) return NULL;
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    struct event_base *base = evhttp_connection_get_base(http);
    *x = (exchange){.lock = PTHREAD_MUTEX_INITIALIZER,
                    .said.status = STATUS_INTERNAL,
                    .output = evbuffer_new(),
                    .wake = event_new(base, -1, 0, on_wake, x),
                    .owner = owner,
                    .request = request,
                    .connection = http,
                    .outgoing = evbuffer_new(),
                    .silence = evtimer_new(base, on_silence, x)};
    if (!x->output || !x->wake || !x->outgoing || !x->silence ||
        !(x->held = connection_hold(owner.connections, http, on_closed, x))) {
        exchange_free(x);
        return NULL;
    }
    watch_client(x);
    return x;
}
