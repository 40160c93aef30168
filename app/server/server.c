// The event loop, from the first connection to the end of the drain.
#include "engine/inspect.h"
#include "server/http/body.h"
#include "server/http/dispatch.h"
#include "server/http/event_memory.h"
#include "server/model_watch.h"
#include "server/models/setup.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE_CONNECTIONS = 1024 }; // beyond one for each request that may run or wait
enum { SPARE_FILES = 32 };         // for the disk cache, and for connections that are on their way in or out
static const int STOP_SIGNALS[] = {SIGTERM, SIGINT};

typedef struct {
    dispatcher dispatcher;
    listener *listener;
    struct evhttp *http;
    struct evhttp_bound_socket *bound;
    struct event *signals[WF_COUNT(STOP_SIGNALS)], *deadline, *resume;
} server;

// libevent gives a listener's error callback its own pointer, and a process has one server.
static server *running;

// Out of files, accepting would fail again at once, and spin. The pause lets connections close that were cut.
static void on_accept_error(struct evconnlistener *l, void *unused) {
    (void)unused;
    if (errno != EMFILE)
        notice_once(running->dispatcher.server->log, "cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(l);
    evtimer_add(running->resume, &(struct timeval){.tv_usec = 5000});
}

static void on_resume(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    const server *s = user;
    if (s->bound) evconnlistener_enable(evhttp_bound_socket_get_listener(s->bound));
}

static void on_deadline(evutil_socket_t socket, short what, void *user) {
    (void)socket, (void)what;
    server *s = user;
    dispatcher_cut_readers(&s->dispatcher);
    dispatcher_give_up(&s->dispatcher);
    for (size_t i = 0; i < WF_COUNT(s->signals); i++) event_del(s->signals[i]); // one more kills
    evtimer_add(s->deadline, &(struct timeval){.tv_sec = 1});
}

static void on_signal(evutil_socket_t number, short what, void *user) {
    server *s = user;
    dispatcher *d = &s->dispatcher;
    if (d->is_draining) {
        on_deadline(number, what, s);
        return;
    }
    d->is_draining = true;
    models_stop(d->server->models);
    evhttp_del_accept_socket(s->http, s->bound);
    s->bound = NULL;
    listener_close(s->listener);
    if (!d->requests) {
        event_base_loopexit(d->base, NULL);
        return;
    }
    d->server->log->print("stopping: requests have %d s to end; signal again to end them now", DRAIN_SECONDS);
    evtimer_add(s->deadline, &(struct timeval){.tv_sec = DRAIN_SECONDS});
}

// How many more files the process may open, counting up to `most`.
static size_t count_free_files(size_t most) {
    const long limit = sysconf(_SC_OPEN_MAX);
    size_t n_free = 0;
    for (int descriptor = 0; n_free < most && (limit < 0 || descriptor < limit); descriptor++)
        n_free += fcntl(descriptor, F_GETFD) < 0;
    return n_free;
}

// Some connections must stay free of long requests, for /health and for refusals.
static void limit_connections(dispatcher *d) {
    const size_t n_requests = d->server->n_parallel + d->options->max_queue;
    const size_t n_wanted = n_requests + SPARE_CONNECTIONS,
                 n_files = count_free_files(n_wanted + SPARE_FILES);
    const size_t max_open = n_files - wf_min(SPARE_FILES, n_files / 2);
    d->max_threads = max_open == n_wanted ? n_requests : wf_min(n_requests, max_open - max_open / 4);
    if (d->max_threads < n_requests)
        d->server->log->print("the limit on open files (ulimit -n) allows only %zu requests at once",
                              d->max_threads);
    d->connections = (connections){.admit = dispatcher_admit_head,
                                   .user = d,
                                   .reserved = d->server->reserved,
                                   .max_open = max_open,
                                   .arrival_seconds = d->options->idle_seconds};
}

static bool start_http(server *s) {
    dispatcher *d = &s->dispatcher;
    if (!(s->http = evhttp_new(d->base))) return false;
    evhttp_set_allowed_methods(s->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                            EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS | EVHTTP_REQ_PUT |
                                            EVHTTP_REQ_PATCH);
    evhttp_set_default_content_type(s->http, NULL);
    evhttp_set_max_headers_size(s->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(s->http, MAX_RECEIVED_BYTES);
    evhttp_set_flags(s->http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_timeout(s->http, d->options->idle_seconds);
    limit_connections(d);
    evhttp_set_bevcb(s->http, connections_accept, &d->connections);
    evhttp_set_gencb(s->http, dispatch, d);
    struct evconnlistener *l = evconnlistener_new(d->base, NULL, NULL, 0, 0, s->listener->socket);
    if (!l) return false;
    evconnlistener_set_error_cb(l, on_accept_error);
    if (!(s->bound = evhttp_bind_listener(s->http, l))) evconnlistener_free(l);
    return s->bound != NULL;
}

static bool start(server *s) {
    TRY(evthread_use_pthreads() == 0 && evutil_secure_rng_init() == 0);
    struct event_base *base = s->dispatcher.base = event_base_new();
    TRY(base && (s->deadline = evtimer_new(base, on_deadline, s)));
    TRY((s->resume = evtimer_new(base, on_resume, s)));
    for (size_t i = 0; i < WF_COUNT(s->signals); i++) {
        s->signals[i] = evsignal_new(base, STOP_SIGNALS[i], on_signal, s);
        TRY(s->signals[i] && event_add(s->signals[i], NULL) == 0);
    }
    return start_http(s);
}

static void stop(server *s) {
    if (s->http) evhttp_free(s->http);
    connections_free(&s->dispatcher.connections);
    struct event *events[] = {s->signals[0], s->signals[1], s->deadline, s->resume};
    for (size_t i = 0; i < WF_COUNT(events); i++)
        if (events[i]) event_free(events[i]);
    if (s->dispatcher.base) event_base_free(s->dispatcher.base);
    libevent_global_shutdown();
}

// The usual 1,024 is there for select(), which the loop does not use.
static void allow_all_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static weft_status fail_loop(weft_error *err) {
    return wf_fail(err, WEFT_IO, "cannot run the event loop: %s", strerror(errno));
}

weft_status server_run(const server_state *state, listener *l, const server_options *options,
                       weft_error *err) {
    server s = {.dispatcher = {.server = state, .options = options}, .listener = l};
    running = &s;
    allow_all_files();
    event_memory_install(state->log);
    model_watch *watch = NULL;
    weft_status status = start(&s) ? model_watch_start(&watch, state->pinned, err) : fail_loop(err);
    if (status == WEFT_OK) {
        state->log->print("listening on %s%s%s", l->url, options->prefix, *options->prefix ? "/" : "");
        status = event_base_dispatch(s.dispatcher.base) >= 0 ? WEFT_OK : fail_loop(err);
    }
    model_watch_stop(watch);
    if (status == WEFT_OK && state->pinned) status = wf_model_check(state->pinned->model, err);
    stop(&s);
    running = NULL;
    return status;
}
