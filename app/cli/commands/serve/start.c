// Runs the server.
#include "cli/commands/serve/guards.h"
#include "cli/commands/serve/serve.h"
#include "cli/commands/serve/serving.h"
#include "cli/terminal/terminal.h"

// It listens first, so that a port that is taken shows before a model loads.
static weft_status serve(serving **v, server_options *options, listener *l, const settings *s,
                         weft_error *err) {
    WF_TRY(read_server_options(options, s, err));
    WF_TRY(listener_open(l, s->serve.host, s->serve.port, err));
    options->guards.is_loopback = l->is_loopback;
    WF_TRY(serving_open(v, s, err));
    const server_state *state = serving_state(*v);
    if (!l->is_loopback && state->keys.listed.n == 0)
        note("anyone who can reach %s may use the model%s; --api-key prevents that", l->url,
             state->pinned ? "" : "s");
    return server_run(state, l, options, err);
}

weft_status run_server(const settings *s, weft_error *err) {
    serving *v = NULL;
    server_options options = {0};
    listener l = {.socket = -1};
    const weft_status status = serve(&v, &options, &l, s, err);
    serving_free(v);
    listener_close(&l);
    server_options_free(&options);
    return status;
}
