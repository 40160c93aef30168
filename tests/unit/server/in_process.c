#include "in_process.h"

#include "server/api/store.h"
#include "server/http/json_memory.h"
#include "tools/embedding_norm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void insist(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    abort();
}

// The exchange

struct exchange {
    local_reply *reply;
    atomic_bool gone;
};

static void keep(exchange *x, const char *bytes, size_t n_bytes) {
    x->reply->is_dropped |= !bytes;
    if (!x->reply->is_dropped)
        insist(wf_held_add(&x->reply->text, bytes, n_bytes, NULL) == WEFT_OK, "out of memory");
}

void exchange_add_header(exchange *x, const char *name, const char *value) {
    (void)x, (void)name, (void)value;
}

void exchange_reply(exchange *x, int status, const char *content_type, const char *bytes, size_t n_bytes) {
    (void)content_type;
    insist(x->reply->status == 0, "a request has two replies");
    x->reply->status = status;
    keep(x, bytes, n_bytes);
}

void exchange_start_events(exchange *x) {
    exchange_reply(x, STATUS_OK, NULL, "", 0);
    x->reply->is_stream = true;
}

void exchange_start_lines(exchange *x) { exchange_start_events(x); }

void exchange_event_text(exchange *x, const char *name, const char *line) {
    (void)name;
    insist(x->reply->is_stream && !x->reply->is_done, "an event is outside a stream");
    if (line && strcmp(line, "[DONE]") == 0) {
        x->reply->is_done = true;
        return;
    }
    keep(x, line, line ? strlen(line) : 0);
    keep(x, "\n", 1);
}

bool exchange_note_error(exchange *x, int status) {
    if (x->reply->is_stream) x->reply->status = status;
    return x->reply->is_stream;
}

const atomic_bool *exchange_gone(const exchange *x) { return &x->gone; }
void exchange_watch(exchange *x, weft_request *request) { (void)x, (void)request; }

// The server

static _Thread_local size_t n_until_failure;

static void *allocate(size_t n_bytes) {
    return n_until_failure && --n_until_failure == 0 ? NULL : malloc(n_bytes);
}

static void print_nothing(const char *format, ...) { (void)format; }

void local_server_open(local_server *s, const char *path, const char *chat_template, size_t n_context) {
    json_memory_install(allocate);
    *s = (local_server){.log = SERVER_LOG(print_nothing)};
    const weft_model_options loading = {.size = sizeof loading, .n_threads = 1};
    const weft_engine_options running = {
        .size = sizeof running, .n_threads = 1, .n_context = n_context, .n_parallel = 2};
    weft_error err;
    insist(weft_model_open(&s->model, path, &loading, &err) == WEFT_OK, err.message);
    insist(weft_engine_new(&s->engine, s->model, &running, &err) == WEFT_OK, err.message);
    (void)weft_template_new(&s->chat_template, s->model, chat_template, NULL);
    s->service = (service){.model = s->model,
                           .name = "tiny",
                           .path = path,
                           .n_context = weft_engine_context_size(s->engine),
                           .engine = s->engine,
                           .generates = weft_model_pooling(s->model) == WEFT_POOL_DEFAULT &&
                                        !weft_model_score_count(s->model),
                           .chat_template = s->chat_template,
                           .defaults = "{\"temperature\": 0, \"seed\": \"0\", \"max_tokens\": 32}",
                           .max_tokens = 32,
                           .embedding_norm = WF_NORM_EUCLIDEAN,
                           .n_parallel = 2,
                           .log = &s->log};
    s->state = (server_state){
        .pinned = &s->service, .log = &s->log, .stores = stores_new(1), .reserved = &s->reserved};
    insist(s->state.stores, "out of memory");
}

void local_server_close(local_server *s) {
    stores_free(s->state.stores);
    weft_template_free(s->chat_template);
    weft_engine_free(s->engine);
    weft_model_free(s->model);
}

bool local_request(local_reply *out, local_server *s, const char *method, const char *path, const char *body,
                   size_t n_bytes, size_t failing) {
    *out = (local_reply){0};
    exchange x = {.reply = out};
    call c = {.server = &s->state, .exchange = &x, .query = "", .memory.all = &s->reserved};
    char *copy = malloc(wf_max(n_bytes, 1)); // with no terminator, as libevent gives it
    insist(copy, "out of memory");
    memcpy(copy, body, n_bytes);
    n_until_failure = failing;
    const bool is_answered =
        find_route(&out->route, &c.tail, method, path, &c.error) && run_route(out->route, &c, copy, n_bytes);
    const bool has_failed = failing && n_until_failure == 0;
    n_until_failure = 0;
    if (!is_answered) exchange_fail(&x, route_errors(out->route), &c.error);
    reservation_end(&c.memory);
    free(copy);
    return has_failed;
}
