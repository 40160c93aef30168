#include "server/routes.h"

#include "server/api/foreign.h"
#include "server/http/body.h"
#include "server/http/json_memory.h"
#include "server/models/models.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <string.h>

static const route *const LISTS[] = {
    STATUS_ROUTES, OPENAI_ROUTES, RESPONSES_ROUTES, ANTHROPIC_ROUTES,
    LLAMA_ROUTES,  ROUTER_ROUTES, OLLAMA_ROUTES,    PAGE_ROUTES,
};

// NULL if `pattern` does not match.
static const char *tail_of(const char *pattern, const char *path) {
    const size_t n = strcspn(pattern, "*");
    if (strncmp(pattern, path, n) != 0) return NULL;
    return (pattern[n] == '*') == (path[n] != '\0') ? path + n : NULL;
}

// Sets `*out` to any route with that path, and is true if it has the method too.
static bool search(const route **out, const char **tail, const char *method, const char *path,
                   const char *left_out) {
    const size_t n = strlen(left_out);
    for (size_t i = 0; i < WF_COUNT(LISTS); i++)
        for (const route *r = LISTS[i]; r->path; r++) {
            if (strncmp(r->path, left_out, n) != 0 || !(*tail = tail_of(r->path + n, path))) continue;
            *out = r;
            if (strcmp(r->method, method) == 0) return true;
        }
    return false;
}

bool find_route(const route **out, const char **tail, const char *method, const char *path, api_error *f) {
    *out = NULL;
    const char *served = strcmp(method, "HEAD") == 0 ? "GET" : method;
    if (search(out, tail, served, path, "") || (!*out && search(out, tail, served, path, "/v1"))) return true;
    if (*out)
        return fail(f, STATUS_BAD_METHOD, NULL, "%.200s takes %s, not %s", path, (*out)->method, method);
    return fail(f, STATUS_NOT_FOUND, NULL, "there is nothing at %.200s", path);
}

static bool read_body(const route *r, call *c, const char *body, size_t n_bytes) {
    if (strcmp(r->method, "POST") != 0 || r->flags & ROUTE_NO_BODY) return true;
    TRY(parse_body(&c->body, body, n_bytes, &c->memory, &c->error));
    return !(r->flags & ROUTE_PROMPT) || adopt_foreign(body_of(c));
}

bool query_of(call *c, wf_field *out) {
    struct evkeyvalq pairs;
    if (!c->parameters && *c->query) {
        if (evhttp_parse_query_str(c->query, &pairs) != 0)
            return refuse(&c->error.cause, NULL, "the query must be NAME=VALUE pairs, joined by &");
        c->parameters = json_object();
        for (const struct evkeyval *pair = pairs.tqh_first; pair; pair = pair->next.tqe_next)
            json_object_set_new(c->parameters, pair->key, wf_json_text(pair->value));
        evhttp_clear_headers(&pairs);
        if (!c->parameters || json_memory_ran_out()) return fail_memory(&c->error.cause);
    }
    *out = wf_field_root(c->parameters, &c->error.cause);
    return true;
}

static bool take_named_model(const route *r, call *c) {
    const char *name;
    offered_model *model;
    return !(r->flags & ROUTE_MODEL) || c->service ||
           (read_model_name(c, &name) && choose_model(c, name, &model) && take_model(c, model));
}

bool run_route(const route *r, call *c, const char *body, size_t n_bytes) {
    json_memory_watch();
    c->service = c->server->pinned;
    const bool is_answered = read_body(r, c, body, n_bytes) && take_named_model(r, c) && r->handle(c);
    if (!is_answered && c->service && c->error.cause.n_context &&
        c->error.cause.n_context < weft_model_context_size(c->service->model))
        error_advise(&c->error, ", or start the server with a larger -c");
    release_model(c);
    json_decref(c->body);
    json_decref(c->parameters);
    c->body = c->parameters = NULL;
    // A handler cannot always tell a lack of memory from bad JSON.
    if (json_memory_ran_out() && !is_answered) return fail_memory(&c->error.cause);
    return is_answered;
}

const error_style *route_errors(const route *r) { return r && r->errors ? r->errors : &OPENAI_ERRORS; }
