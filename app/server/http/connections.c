#include "server/http/connections.h"

#include "server/http/body.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

// A client that is refused while it sends would miss the reply if the connection closed at once.
static const struct timeval LINGER = {.tv_sec = 5};

typedef enum { ACCEPTED, WAITING, RECEIVING, HELD, REFUSED, CUT } connection_state;

struct connection {
    connections *list;
    connection *next;
    connection_state state;
    struct bufferevent *socket; // a reference of its own
    struct event *timer, *admission;
    // The request that is arriving.
    size_t n_received;
    request_head head;
    bool is_admitted;
    reservation claim;
    void (*on_closed)(void *user);
    void *user;
};

static void unlink_connection(connection *c) {
    connection **link = &c->list->all;
    while (*link != c) link = &(*link)->next;
    *link = c->next;
}

static void link_first(connection *c) {
    c->next = c->list->all;
    c->list->all = c;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *user);

static void connection_free(connection *c) {
    unlink_connection(c);
    c->list->n_open -= c->state != CUT;
    reservation_end(&c->claim);
    head_clear(&c->head);
    event_free(c->timer);
    event_free(c->admission);
    evbuffer_remove_cb(bufferevent_get_input(c->socket), on_input, c);
    bufferevent_decref(c->socket);
    free(c);
}

static void on_close(struct evhttp_connection *http, void *user) {
    (void)http;
    connection *c = user;
    if (c->state == HELD) c->on_closed(c->user);
    connection_free(c);
}

// Refusing

static void discard_input(struct bufferevent *socket, void *user) {
    (void)user;
    evbuffer_drain(bufferevent_get_input(socket), SIZE_MAX);
}

// libevent's reader then sees nothing more but the connection's end, and cleans up as for any other.
static void stop_reading(connection *c, connection_state state) {
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *http;
    bufferevent_getcb(c->socket, NULL, &on_write, &on_event, &http);
    bufferevent_setcb(c->socket, discard_input, on_write, on_event, http);
    c->state = state;
}

static void cut(connection *c) {
    stop_reading(c, CUT);
    c->list->n_open--;
    evtimer_del(c->timer);
    shutdown(bufferevent_getfd(c->socket), SHUT_RDWR);
}

// Without a style, the error has the members of each API's.
static char *describe(const refusal *r) {
    json_t *error = (r->style ? r->style : &OPENAI_ERRORS)->describe(&r->error);
    const bool is_made = error && (r->style || json_object_set_new(error, "type", json_string("error")) == 0);
    char *body = is_made ? wf_json_dump(error, JSON_COMPACT) : NULL;
    json_decref(error);
    return body;
}

// libevent cannot answer a request that is not whole.
static void refuse_early(connection *c, const refusal *r) {
    char *body = describe(r);
    const int socket = bufferevent_getfd(c->socket), status = error_status(&r->error);
    if (body)
        dprintf(socket,
                "HTTP/1.1 %d Refused\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                "Connection: close\r\nVary: Origin\r\nX-Content-Type-Options: nosniff\r\n%s%s%s%s\r\n%s",
                status, strlen(body), status == STATUS_UNAVAILABLE ? "Retry-After: 5\r\n" : "",
                r->origin ? "Access-Control-Allow-Origin: " : "", r->origin ? r->origin : "",
                r->origin ? "\r\n" : "", body);
    free(body);
    shutdown(socket, SHUT_WR);
    stop_reading(c, REFUSED);
    // What libevent has taken out of the buffer, such as chunks, stays until the connection closes.
    if (evbuffer_get_length(bufferevent_get_input(c->socket)) + MAX_HEADER_BYTES >= c->n_received)
        reservation_end(&c->claim);
    evtimer_add(c->timer, &LINGER);
}

// Receiving

// It runs after libevent has read the same bytes, so a request without a body has been dispatched by now.
static void on_admission(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    connection *c = user;
    if (c->state != RECEIVING || !c->head.is_whole) return;
    refusal r = {0};
    c->is_admitted = c->list->admit(c->list->user, &c->head, &r);
    if (!c->is_admitted) refuse_early(c, &r);
    head_clear(&c->head);
}

// Only an admitted request claims memory, so strangers cannot take it from others.
static bool take_bytes(connection *c, size_t n_bytes, api_error *f) {
    c->n_received += n_bytes;
    if (c->n_received > MAX_RECEIVED_BYTES)
        return fail(f, STATUS_TOO_LARGE, NULL, "the request's body has more than %d bytes", MAX_BODY_BYTES);
    if (c->is_admitted) return reserve_memory(&c->claim, n_bytes, ARRIVING_BYTE_COST, NULL, f);
    if (!head_read(&c->head, bufferevent_get_input(c->socket), n_bytes)) return fail_memory(&f->cause);
    if (c->head.is_whole) event_active(c->admission, 0, 0);
    return true;
}

static void receive(connection *c, size_t n_bytes) {
    if (n_bytes == 0 || (c->state != WAITING && c->state != RECEIVING)) return;
    if (c->state == WAITING) evtimer_add(c->timer, &(struct timeval){.tv_sec = c->list->arrival_seconds});
    c->state = RECEIVING;
    refusal r = {0};
    if (!take_bytes(c, n_bytes, &r.error)) refuse_early(c, &r);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *user) {
    (void)input;
    receive(user, change->n_added);
}

// A new client takes the place of the one that has waited longest, which may be itself. One that is sending
// an admitted body goes only if no other can.
static void make_room(const connection *newest) {
    const connections *list = newest->list;
    if (list->n_open <= list->max_open) return;
    connection *idle = NULL, *sending = NULL;
    for (connection *c = list->all; c; c = c->next) {
        if (c->state == RECEIVING && c->is_admitted)
            sending = c;
        else if (c->state == WAITING || c->state == RECEIVING || c->state == REFUSED)
            idle = c;
    }
    if (idle) cut(idle == newest && sending ? sending : idle);
}

// libevent makes its own connection only after connections_accept, and passes it to the socket's callbacks.
static void adopt(connection *c) {
    void *http;
    bufferevent_getcb(c->socket, NULL, NULL, NULL, &http);
    if (!http) {
        connection_free(c);
        return;
    }
    evhttp_connection_set_closecb(http, on_close, c);
    c->state = WAITING;
    make_room(c);
}

static void on_timer(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    connection *c = user;
    if (c->state == ACCEPTED) {
        adopt(c);
    } else if (c->state == RECEIVING) {
        refusal r = {0};
        error_set(&r.error, STATUS_TIMEOUT, NULL, "the request took more than %d s to arrive (--timeout)",
                  c->list->arrival_seconds);
        refuse_early(c, &r);
    } else {
        cut(c);
    }
}

// On NULL libevent makes a socket of its own, whose request is then refused.
struct bufferevent *connections_accept(struct event_base *base, void *user) {
    connections *list = user;
    connection *c = malloc(sizeof *c);
    if (!c) return NULL;
    *c = (connection){.list = list,
                      .socket = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE),
                      .timer = evtimer_new(base, on_timer, c),
                      .admission = event_new(base, -1, 0, on_admission, c),
                      .claim.all = list->reserved};
    if (!c->socket || !c->timer || !c->admission ||
        !evbuffer_add_cb(bufferevent_get_input(c->socket), on_input, c)) {
        if (c->socket) bufferevent_free(c->socket);
        if (c->timer) event_free(c->timer);
        if (c->admission) event_free(c->admission);
        free(c);
        return NULL;
    }
    bufferevent_incref(c->socket);
    link_first(c);
    list->n_open++;
    event_active(c->timer, EV_TIMEOUT, 0); // before the loop next looks at its sockets
    return c->socket;
}

void connections_free(connections *list) {
    for (connection *c = list->all, *next; c; c = next) {
        next = c->next;
        connection_free(c);
    }
}

connection *connection_hold(connections *list, struct evhttp_connection *http, void (*on_closed)(void *user),
                            void *user) {
    const struct bufferevent *socket = evhttp_connection_get_bufferevent(http);
    connection *c = list->all;
    while (c && c->socket != socket) c = c->next;
    if (!c) return NULL;
    c->list->n_open += c->state == CUT; // its request was in the buffer already
    c->state = HELD;
    c->on_closed = on_closed;
    c->user = user;
    c->n_received = 0;
    c->is_admitted = false;
    head_clear(&c->head);
    reservation_end(&c->claim);
    evtimer_del(c->timer);
    return c;
}

void connection_resume(connection *c) {
    unlink_connection(c);
    link_first(c);
    c->state = WAITING;
    // The client may have begun its next request.
    struct evbuffer *input = bufferevent_get_input(c->socket);
    if (evbuffer_get_length(input) == 0) return;
    c->state = RECEIVING;
    (void)head_read(&c->head, input, evbuffer_get_length(input)); // it is judged if more bytes come
    evtimer_add(c->timer, &(struct timeval){.tv_sec = c->list->arrival_seconds});
}
