// /health, and /metrics under the names that llama-server's dashboards read.
#include "server/api/status.h"

#include "server/api/reply.h"

void look_as(const call *c, wf_scheduler_state *state, wf_running_task *running) {
    const api_keys *keys = &c->service->keys;
    const bool sees_all = c->key == ALL_KEYS || keys_count(keys) == 1;
    const uint64_t scope = sees_all ? 0 : keys_scope(keys, c->key);
    wf_engine_look(c->service->engine, sees_all ? NULL : &scope, state, running);
}

static bool get_health(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:s}", "status", "ok"));
    return true;
}

static bool get_metrics(call *c) {
    wf_scheduler_state s;
    look_as(c, &s, NULL);
    static const char COUNTER[] = "counter", GAUGE[] = "gauge";
    const double n_context = (double)c->service->n_context;
    // clang-format off
    const struct { const char *name, *type; double value; const char *help; } metrics[] = {
        {"llamacpp:prompt_tokens_total", COUNTER, (double)s.n_prefilled, "Prompt tokens evaluated."},
        {"llamacpp:prompt_tokens_cached_total", COUNTER, (double)s.n_cached, "Prompt tokens found in the cache."},
        {"llamacpp:prompt_seconds_total", COUNTER, s.prefill_seconds, "Time spent on prompts."},
        {"llamacpp:tokens_predicted_total", COUNTER, (double)s.n_generated, "Tokens generated."},
        {"llamacpp:tokens_predicted_seconds_total", COUNTER, s.decode_seconds, "Time spent generating."},
        {"llamacpp:n_decode_total", COUNTER, (double)s.n_batches, "Batches evaluated."},
        {"llamacpp:n_tokens_max", COUNTER, (double)s.longest, "The most tokens that a request has held."},
        {"llamacpp:spec_decode_num_draft_tokens_total", COUNTER, (double)s.n_drafted, "Tokens drafted."},
        {"llamacpp:spec_decode_num_accepted_tokens_total", COUNTER, (double)s.n_accepted, "Drafts accepted."},
        {"weft:preemptions_total", COUNTER, (double)s.n_preempted, "Requests put back for lack of cache."},
        {"llamacpp:prompt_tokens_seconds", GAUGE, ratio((double)s.n_prefilled, s.prefill_seconds), "Mean speed of prompts."},
        {"llamacpp:predicted_tokens_seconds", GAUGE, ratio((double)s.n_generated, s.decode_seconds), "Mean speed of generation."},
        {"llamacpp:n_busy_slots_per_decode", GAUGE, ratio((double)s.n_batched_tasks, (double)s.n_batches), "Mean requests running in a batch."},
        {"llamacpp:requests_processing", GAUGE, (double)s.n_running, "Requests running."},
        {"llamacpp:requests_deferred", GAUGE, (double)s.n_waiting, "Requests waiting."},
        {"llamacpp:kv_cache_tokens", GAUGE, (double)s.n_held, "Size of the KV cache in use, in tokens."},
        {"llamacpp:kv_cache_usage_ratio", GAUGE, ratio((double)wf_min(s.n_held, c->service->n_context), n_context), "The same, as a share."},
    };
    // clang-format on
    enum { MOST_BYTES = 300 }; // of one metric
    char text[WF_COUNT(metrics) * MOST_BYTES];
    size_t n = 0;
    for (size_t i = 0; i < WF_COUNT(metrics); i++)
        n += (size_t)snprintf(text + n, MOST_BYTES, "# HELP %s %s\n# TYPE %s %s\n%s %.15g\n", metrics[i].name,
                              metrics[i].help, metrics[i].name, metrics[i].type, metrics[i].name,
                              metrics[i].value);
    exchange_reply(c->exchange, STATUS_OK, "text/plain; version=0.0.4", text, n);
    return true;
}

const route STATUS_ROUTES[] = {
    {.method = "GET", .path = "/v1/health", .handle = get_health, .flags = ROUTE_PUBLIC | ROUTE_INSTANT},
    {.method = "GET", .path = "/metrics", .handle = get_metrics, .flags = ROUTE_INSTANT | ROUTE_METRICS},
    {0},
};
