#include "server/http/dispatch.h"

#include "base/clock.h"
#include "base/thread.h"
#include "format/file.h"
#include "server/http/body.h"
#include "server/http/exchange_loop.h"
#include "server/log.h"
#include "server/routes.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    dispatcher *dispatcher;
    struct request *next;
    const char *method;
    char *path, *tail, *query;
    struct evbuffer *body;
    const route *route;
    call call;
    double started;
    pthread_t thread;
    bool has_thread, has_failed, is_handled;
} request;

// Answering

static void report_error(request *r) {
    if (error_status(&r->call.error) == STATUS_CLIENT_GONE && atomic_load(&r->dispatcher->is_giving_up))
        error_set(&r->call.error, STATUS_UNAVAILABLE, NULL, "the server shut down before this request ended");
    r->has_failed = true;
    exchange_fail(r->call.exchange, route_errors(r->route), &r->call.error);
}

static bool run_handler(request *r) {
    const size_t n_bytes = evbuffer_get_length(r->body);
    char *bytes = (char *)evbuffer_pullup(r->body, -1);
    return n_bytes && !bytes ? fail_memory(&r->call.error.cause)
                             : run_route(r->route, &r->call, bytes, n_bytes);
}

static void *answer(void *user) {
    request *r = user;
    if (!run_handler(r)) report_error(r);
    evbuffer_drain(r->body, SIZE_MAX);
    exchange_finish(r->call.exchange);
    return NULL;
}

static bool answer_on_thread(request *r) {
    dispatcher *d = r->dispatcher;
    if (d->n_threads >= d->max_threads)
        return fail(&r->call.error, STATUS_TOO_MANY, NULL,
                    "the server already has %zu requests; try again later, or raise --max-queue",
                    d->n_threads);
    const int code = wf_start_thread(&r->thread, answer, r);
    if (code != 0)
        return fail(&r->call.error, STATUS_UNAVAILABLE, NULL, "cannot start a thread: %s", strerror(code));
    r->has_thread = true;
    d->n_threads++;
    return true;
}

static void on_handled(void *user, int status) {
    request *r = user;
    r->is_handled = true;
    // All that is left of the request is the text of its reply.
    reservation *memory = &r->call.memory;
    unreserve(memory, memory->n_bytes - wf_min(memory->n_bytes, exchange_unsent(r->call.exchange)), 1);
    if (r->has_thread) {
        pthread_join(r->thread, NULL);
        r->dispatcher->n_threads--;
    }
    if ((r->has_thread && !(r->route->flags & ROUTE_LISTS)) || r->has_failed) // monitors would fill the log
        log_request(r->dispatcher->server->log, r->method, r->path, status,
                    r->has_failed ? &r->call.error : NULL, wf_seconds() - r->started);
}

static void request_free(request *r) {
    if (r->body) evbuffer_free(r->body);
    reservation_end(&r->call.memory);
    free(r->path);
    free(r->tail);
    free(r->query);
    free(r);
}

static void on_ended(void *user) {
    request *r = user, **link = &r->dispatcher->requests;
    dispatcher *d = r->dispatcher;
    while (*link != r) link = &(*link)->next;
    *link = r->next;
    request_free(r);
    if (d->is_draining && !d->requests) event_base_loopexit(d->base, NULL);
}

// Admitting

static const char *header(struct evhttp_request *http, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(http), name);
}

static void add_header(struct evhttp_request *http, const char *name, const char *value) {
    if (value) evhttp_add_header(evhttp_request_get_output_headers(http), name, value);
}

// NULL if the path lies outside --api-prefix.
static const char *within_prefix(const dispatcher *d, const char *path) {
    const size_t n = strlen(d->options->prefix);
    return strncmp(path, d->options->prefix, n) == 0 && path[n] == '/' ? path + n : NULL;
}

static bool choose_route(request *r, struct evhttp_request *http) {
    const server_options *o = r->dispatcher->options;
    api_error *f = &r->call.error;
    const char *path = within_prefix(r->dispatcher, r->path), *tail;
    if (!path)
        return fail(f, STATUS_NOT_FOUND, NULL, "there is nothing at %.200s; paths start with %s/", r->path,
                    o->prefix);
    if (!find_route(&r->route, &tail, r->method, path, f)) {
        if (r->route) add_header(http, "Allow", r->route->method);
        return false;
    }
    const route *probe = ollama_probe(path, header(http, "Host"), header(http, "Accept"));
    if (probe) r->route = probe;
    if (r->route->flags & ROUTE_PAGE && !o->has_page)
        return fail(f, STATUS_NOT_FOUND, NULL, "the chat page is turned off by --no-webui");
    r->call.tail = r->tail = evhttp_uridecode(tail, 0, NULL);
    return r->tail || fail_memory(&f->cause);
}

// Sets `*origin` if that may read the reply.
static bool admit_site(const char **origin, const dispatcher *d, const struct evkeyvalq *headers,
                       api_error *f) {
    const char *host = evhttp_find_header(headers, "Host"), *given = evhttp_find_header(headers, "Origin");
    TRY(check_host(&d->options->guards, host, f) && check_origin(&d->options->guards, given, host, f));
    *origin = given;
    return true;
}

// `r` may be NULL.
static bool admit_key(size_t *key, const dispatcher *d, const route *r, const struct evkeyvalq *headers,
                      api_error *f) {
    TRY(keys_find(key, &d->server->keys, evhttp_find_header(headers, "Authorization"),
                  evhttp_find_header(headers, "X-Api-Key"), f));
    return *key != ALL_KEYS || (r && r->flags & ROUTE_METRICS) ||
           fail(f, STATUS_FORBIDDEN, NULL, "this key opens only /metrics");
}

// No public route takes a body, so each needs a key here.
bool dispatcher_admit_head(void *user, const request_head *head, refusal *out) {
    const dispatcher *d = user;
    const char *method = head->method ? head->method : "", *path = within_prefix(d, head->path), *tail;
    const route *found = NULL;
    if (path) (void)find_route(&found, &tail, method, path, &out->error);
    out->style = found ? route_errors(found) : NULL;
    size_t key;
    if (admit_site(&out->origin, d, &head->headers, &out->error) &&
        admit_key(&key, d, NULL, &head->headers, &out->error))
        return true;
    log_request(d->server->log, found ? found->method : "?", found ? found->path : "?",
                error_status(&out->error), &out->error, 0);
    return false;
}

static void answer_empty(request *r, int status) {
    exchange_reply(r->call.exchange, status, NULL, "", 0);
    exchange_finish(r->call.exchange);
}

static bool answer_preflight(request *r, struct evhttp_request *http) {
    add_header(http, "Access-Control-Allow-Methods", "GET, POST, DELETE");
    add_header(http, "Access-Control-Allow-Headers", header(http, "Access-Control-Request-Headers"));
    add_header(http, "Access-Control-Max-Age", "600");
    answer_empty(r, STATUS_NO_CONTENT);
    return true;
}

// The page's links are relative, so its address must end in a slash.
static bool redirect_to_page(request *r, struct evhttp_request *http) {
    char location[WF_PATH_BYTES];
    snprintf(location, sizeof location, "%s/", r->path);
    add_header(http, "Location", location);
    answer_empty(r, STATUS_FOUND);
    return true;
}

static bool start(request *r, struct evhttp_request *http) {
    const dispatcher *d = r->dispatcher;
    api_error *f = &r->call.error;
    const bool has_route = choose_route(r, http); // first, so that each refusal has its API's shape
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(http);
    const char *origin;
    TRY(admit_site(&origin, d, headers, f));
    add_header(http, "Access-Control-Allow-Origin", origin);
    if (strcmp(r->method, "OPTIONS") == 0) return answer_preflight(r, http);
    if (strcmp(r->path, d->options->prefix) == 0) return redirect_to_page(r, http);
    TRY(has_route);
    if (!(r->route->flags & ROUTE_PUBLIC)) TRY(admit_key(&r->call.key, d, r->route, headers, f));
    if (d->is_draining) {
        add_header(http, "Connection", "close");
        return fail(f, STATUS_UNAVAILABLE, NULL, "the server is shutting down");
    }
    struct evbuffer *body = evhttp_request_get_input_buffer(http);
    if (evbuffer_get_length(body) > MAX_BODY_BYTES)
        return fail(f, STATUS_TOO_LARGE, NULL, "the request's body has %zu bytes, and the most is %d",
                    evbuffer_get_length(body), MAX_BODY_BYTES);
    if (strcmp(r->method, "POST") == 0 && evbuffer_add_buffer(r->body, body) != 0)
        return fail_memory(&f->cause);
    if (!(r->route->flags & (d->server->pinned ? ROUTE_INSTANT | ROUTE_LISTS : ROUTE_INSTANT)))
        return answer_on_thread(r);
    answer(r);
    return true;
}

static const char *method_name(enum evhttp_cmd_type method) {
    switch (method) {
    case EVHTTP_REQ_GET: return "GET";
    case EVHTTP_REQ_HEAD: return "HEAD";
    case EVHTTP_REQ_POST: return "POST";
    case EVHTTP_REQ_DELETE: return "DELETE";
    case EVHTTP_REQ_OPTIONS: return "OPTIONS";
    case EVHTTP_REQ_PUT: return "PUT";
    default: return "PATCH";
    }
}

static char *copy(const char *text) { return strdup(text ? text : ""); }

// The handler's thread needs its own copy of all that it reads.
static request *request_new(dispatcher *d, struct evhttp_request *http) {
    request *r = malloc(sizeof *r);
    if (!r) return NULL;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(http);
    *r = (request){.dispatcher = d,
                   .method = method_name(evhttp_request_get_command(http)),
                   .path = copy(evhttp_uri_get_path(uri)),
                   .query = copy(evhttp_uri_get_query(uri)),
                   .body = evbuffer_new(),
                   .started = wf_seconds()};
    r->call = (call){.server = d->server, .query = r->query, .memory.all = d->server->reserved};
    const exchange_owner owner = {on_handled, on_ended, r, &d->connections, d->options->idle_seconds};
    if (r->path && r->query && r->body && (r->call.exchange = exchange_new(http, owner))) return r;
    request_free(r);
    return NULL;
}

void dispatch(struct evhttp_request *http, void *user) {
    dispatcher *d = user;
    request *r = request_new(d, http);
    if (!r) {
        evhttp_send_error(http, STATUS_INTERNAL, "Out of Memory"); // and closes the connection
        return;
    }
    r->next = d->requests;
    d->requests = r;
    add_header(http, "Vary", "Origin");
    add_header(http, "X-Content-Type-Options", "nosniff");
    const bool has_started = start(r, http);
    // A body that no handler takes has no claim, and must not wait for the client to read the reply.
    evbuffer_drain(evhttp_request_get_input_buffer(http), SIZE_MAX);
    if (has_started) return;
    evbuffer_drain(r->body, SIZE_MAX);
    report_error(r);
    exchange_finish(r->call.exchange);
}

void dispatcher_give_up(dispatcher *d) {
    atomic_store(&d->is_giving_up, true);
    for (request *r = d->requests; r; r = r->next) exchange_cancel(r->call.exchange);
}

void dispatcher_cut_readers(dispatcher *d) {
    for (request *r = d->requests; r; r = r->next)
        if (r->is_handled) exchange_cut(r->call.exchange);
}
