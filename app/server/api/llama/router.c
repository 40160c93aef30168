// The routes by which llama-server's clients load, unload, download and remove models.
#include "server/api/openai/openai.h"
#include "server/models/models.h"

static bool succeed(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:b}", "success", true));
    return true;
}

static bool has_several(call *c) {
    return has_several_models(c) ||
           refuse(&c->error.cause, NULL, "this server was started for one model, which it keeps");
}

static bool find_named(call *c, model_status *out) {
    const char *name;
    return read_model_name(c, &name) && find_model(c, name, out);
}

// It answers once the model is loaded, so that a failure reaches the client.
static bool load(call *c) {
    model_status m;
    return find_named(c, &m) && load_model(c, m.model) && succeed(c);
}

static bool unload(call *c) {
    const char *name;
    model_status m;
    TRY(has_several(c) && read_model_name(c, &name));
    if (stop_download(c, name)) return succeed(c);
    TRY(find_model(c, name, &m));
    if (m.state == MODEL_LOADING) TRY(load_model(c, m.model));
    keep_model(c, m.model, 0);
    return succeed(c);
}

static bool download(call *c) {
    const char *spec;
    return wf_require_field(wf_field_member(body_of(c), "model")) && read_model_name(c, &spec) &&
           start_download(c, spec) && succeed(c);
}

static bool remove_download(call *c) {
    const char *name;
    model_status m;
    TRY(read_model_name(c, &name));
    if (!name || !*name) return refuse(&c->error.cause, "model", "is required in the query");
    return find_model(c, name, &m) && remove_model(c, &m) && succeed(c);
}

static bool stream_changes(call *c) {
    TRY(c->server->models || has_several(c));
    send_model_events(c);
    return true;
}

const route ROUTER_ROUTES[] = {
    {.method = "POST", .path = "/models/load", .handle = load},
    {.method = "POST", .path = "/models/unload", .handle = unload},
    {.method = "GET", .path = "/models/sse", .handle = stream_changes},
    {.method = "GET", .path = "/models", .handle = handle_models, .flags = ROUTE_LISTS},
    {.method = "POST", .path = "/models", .handle = download},
    {.method = "DELETE", .path = "/models", .handle = remove_download},
    {0},
};
