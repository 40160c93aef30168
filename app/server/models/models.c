// A call's way to the models. A server with one model that never unloads has no catalogue and no loader.
#include "engine/inspect.h"
#include "server/log.h"
#include "server/models/internal.h"
#include "tools/describe.h"

#include <stdlib.h>
#include <string.h>

static model_status describe_pinned(const service *s) {
    wf_description d;
    wf_describe(&d, wf_model_source(s->model));
    return (model_status){.name = s->name,
                          .path = wf_model_path(s->model),
                          .source = "preset",
                          .kind = wf_kind_of(s->model),
                          .n_own_context = weft_model_context_size(s->model),
                          .file_bytes = d.all.n_bytes,
                          .modified = s->started,
                          .state = MODEL_LOADED,
                          .memory_bytes = d.all.n_bytes,
                          .n_context = s->n_context};
}

// All but what the file says.
static model_status describe(model_set *all, offered_model *m) {
    model_status status = {.model = m,
                           .name = m->name,
                           .path = m->path,
                           .source = json_string_value(json_object_get(m->entry, "source")),
                           .aliases = json_object_get(m->entry, "aliases"),
                           .details = json_object_get(m->entry, "details")};
    loader_describe(all, m, &status);
    return status;
}

// If a source cannot be read, what it offered before stays.
static void refresh(call *c) {
    weft_error err;
    model_set *all = c->server->models;
    if (has_several_models(c) && catalog_refresh(all, &err) != WEFT_OK)
        notice_once(c->server->log, "%s", err.message);
}

bool list_models(call *c, model_status **out, size_t *n) {
    model_set *all = c->server->models;
    if (all) refresh(c);
    const size_t most = all ? models_count(all) : 1;
    *n = 0;
    if (!(*out = calloc(most + 1, sizeof **out))) return fail_memory(&c->error.cause);
    if (!all) (*out)[(*n)++] = describe_pinned(c->server->pinned);
    for (offered_model *m = all ? all->first : NULL; m && *n < most; m = m->next) {
        model_status *status = &(*out)[*n];
        *status = describe(all, m);
        // Other programs keep their own kinds of model in the same cache.
        *n += m->is_offered && (catalog_describe(all, m, status) || strcmp(status->source, "cache") != 0) &&
              status->kind != WF_DRAFTS;
    }
    return true;
}

// Names

static void add_names(api_error *e, const model_set *all) {
    enum { MOST_BYTES = 700 };
    const size_t n_models = models_count(all);
    char names[MOST_BYTES + 40] = "";
    size_t n_bytes = 0, n_listed = 0;
    for (const offered_model *m = all->first; m; m = m->next)
        if (m->is_offered && n_bytes + strlen(m->name) + 2 < MOST_BYTES)
            n_bytes += (size_t)snprintf(names + n_bytes, MOST_BYTES - n_bytes, "%s%s", n_listed++ ? ", " : "",
                                        m->name);
    if (n_listed < n_models)
        snprintf(names + n_bytes, sizeof names - n_bytes, " and %zu more", n_models - n_listed);
    error_advise(e, n_models ? "; this server has "
                             : "; this server has no models yet, and `weft pull` gets one");
    error_advise(e, names);
}

static offered_model *look_up(model_set *all, const char *name) {
    if (!all->options.is_single && name) return catalog_find(all, name);
    offered_model *m = models_count(all) == 1 ? all->first : NULL;
    while (m && !m->is_offered) m = m->next;
    return m;
}

static bool refuse_name(call *c, const char *name) {
    if (name)
        error_set(&c->error, STATUS_NOT_FOUND, "model", "'%.200s' was not found", name);
    else
        error_set(&c->error, STATUS_BAD_REQUEST, "model", "is required");
    c->error.code = name ? "model_not_found" : NULL;
    add_names(&c->error, c->server->models);
    return false;
}

bool has_several_models(const call *c) { return c->server->models && !c->server->models->options.is_single; }

bool choose_model(call *c, const char *name, offered_model **out) {
    model_set *all = c->server->models;
    if (name && !*name) name = NULL;
    *out = all ? look_up(all, name) : NULL;
    if (!all || (*out && describe(all, *out).state == MODEL_LOADED)) return true;
    refresh(c); // its file may be new, or gone, or another by now
    return (*out = look_up(all, name)) || refuse_name(c, name);
}

bool find_model(call *c, const char *name, model_status *out) {
    offered_model *m;
    TRY(choose_model(c, name, &m));
    *out = m ? describe(c->server->models, m) : describe_pinned(c->server->pinned);
    if (m) catalog_describe(c->server->models, m, out);
    return true;
}

bool read_model_name(call *c, const char **name) {
    *name = NULL;
    wf_field query;
    if (c->body) return wf_read_string(wf_field_member(body_of(c), "model"), name);
    return query_of(c, &query) && wf_read_string(wf_field_member(query, "model"), name);
}

// Taking

// No client is to blame for a model's file, but one may have asked for what this server cannot do.
static bool fail_load(call *c, const offered_model *m, const weft_error *err) {
    if (err->status == WEFT_CANCELLED) return fail_error(&c->error.cause, NULL, err);
    c->error.code = "model_not_loaded";
    return fail(&c->error,
                err->status == WEFT_NO_MEMORY     ? STATUS_UNAVAILABLE
                : err->status == WEFT_UNSUPPORTED ? STATUS_BAD_REQUEST
                                                  : STATUS_INTERNAL,
                NULL, "cannot load %.100s: %s", m->name, err->message);
}

bool load_model(call *c, offered_model *m) {
    release_model(c);
    if (!m) return true;
    weft_error err;
    if (loader_take(c->server->models, m, exchange_gone(c->exchange), &err) != WEFT_OK)
        return fail_load(c, m, &err);
    c->held = (model_hold){m, HOLD_USE};
    c->service = m->service;
    return true;
}

bool take_model(call *c, offered_model *m) {
    if (!m) return load_model(c, m);
    model_set *all = c->server->models;
    wf_field query;
    TRY(query_of(c, &query));
    const wf_field asked = wf_field_member(query, "autoload");
    const bool autoloads =
        asked.json ? wf_field_is(asked, "true") || wf_field_is(asked, "1") : all->options.autoloads;
    if (autoloads || all->options.is_single || describe(all, m).state != MODEL_UNLOADED)
        return load_model(c, m);
    return refuse(&c->error.cause, "model", "'%.200s' is not loaded; POST /models/load loads it", m->name);
}

bool view_model(call *c, offered_model *m) {
    release_model(c);
    if (m && (c->service = loader_view(c->server->models, m))) c->held = (model_hold){m, HOLD_VIEW};
    return c->service;
}

bool inspect_model(call *c, offered_model *m) {
    if (view_model(c, m)) return true;
    model_set *all = c->server->models;
    const model_provider *p = &all->options.provider;
    service *s = NULL;
    weft_error err;
    pthread_mutex_lock(&all->inspection_lock);
    const weft_status status = p->open(&s, p->user, m->name, m->entry, exchange_gone(c->exchange), &err);
    c->held = (model_hold){m, HOLD_FILE};
    c->service = s;
    if (status != WEFT_OK) {
        release_model(c);
        return fail_load(c, m, &err);
    }
    const size_t n_context = describe(all, m).n_context;
    if (n_context) s->n_context = n_context;
    return true;
}

void release_model(call *c) {
    model_set *all = c->server->models;
    switch (c->held.kind) {
    case HOLD_NONE: break;
    case HOLD_USE: loader_release(all, c->held.model); break;
    case HOLD_VIEW: loader_end_view(all, c->held.model); break;
    case HOLD_FILE:
        all->options.provider.close((service *)c->service, NULL);
        pthread_mutex_unlock(&all->inspection_lock);
        break;
    }
    c->held = (model_hold){0};
    c->service = c->server->pinned;
}

void keep_model(call *c, offered_model *m, double seconds) {
    if (has_several_models(c)) loader_keep(c->server->models, m, seconds);
}

bool visit_loaded(call *c, bool (*visit)(call *c, void *user), void *user) {
    model_set *all = c->server->models;
    if (!all) return visit(c, user);
    const char *name;
    TRY(read_model_name(c, &name));
    const offered_model *only = name ? look_up(all, name) : NULL;
    if (name && !only) return refuse_name(c, name);
    for (offered_model *m = all->first; m; m = m->next)
        if (m->is_offered && (!only || m == only) && view_model(c, m)) TRY(visit(c, user));
    return true;
}

void send_model_events(call *c) {
    stream_events(&c->server->models->events, c->exchange, &c->server->models->is_stopping);
}
