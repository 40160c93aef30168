// /health, and /metrics under the names that llama-server's dashboards read.
#include "server/api/status.h"

#include "server/api/reply.h"
#include "server/models/models.h"
#include "text/held_text.h"
#include "text/utf8.h"

#include <stdlib.h>

void look_as(const call *c, wf_scheduler_state *state, wf_running_task *running) {
    const api_keys *keys = &c->server->keys;
    const bool sees_all = c->key == ALL_KEYS || keys_count(keys) == 1;
    const uint64_t scope = sees_all ? 0 : keys_scope(keys, c->key);
    wf_engine_look(c->service->engine, sees_all ? NULL : &scope, state, running);
}

static bool get_health(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:s}", "status", "ok"));
    return true;
}

enum { N_METRICS = 17, NAME_BYTES = 300 };

// With several models, each value has a label.
static void write_label(char label[2 * NAME_BYTES + 16], const call *c) {
    *label = '\0';
    if (!has_several_models(c)) return;
    label = stpcpy(label, "{model=\"");
    const char *name = c->service->name;
    for (size_t i = 0, n = wf_utf8_valid_prefix(name, strnlen(name, NAME_BYTES)); i < n; i++) {
        if (strchr("\"\\\n", name[i])) *label++ = '\\';
        *label++ = (char)(name[i] == '\n' ? 'n' : name[i]);
    }
    stpcpy(label, "\"}");
}

// The lines of one metric must stand together, so each has a text of its own.
static bool add_metrics(call *c, void *texts) {
    wf_scheduler_state s;
    look_as(c, &s, NULL);
    static const char COUNTER[] = "counter", GAUGE[] = "gauge";
    const double n_context = (double)c->service->n_context;
    // clang-format off
    const struct { const char *name, *type; double value; const char *help; } metrics[N_METRICS] = {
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
    char label[2 * NAME_BYTES + 16], lines[sizeof label + 300];
    write_label(label, c);
    for (size_t i = 0; i < N_METRICS; i++) {
        wf_held_text *text = (wf_held_text *)texts + i;
        const char *name = metrics[i].name;
        int n = text->n_bytes ? 0
                              : snprintf(lines, sizeof lines, "# HELP %s %s\n# TYPE %s %s\n", name,
                                         metrics[i].help, name, metrics[i].type);
        n += snprintf(lines + n, sizeof lines - (size_t)n, "%s%s %.15g\n", name, label, metrics[i].value);
        if (wf_held_add(text, lines, (size_t)n, NULL) != WEFT_OK) return fail_memory(&c->error.cause);
    }
    return true;
}

static bool get_metrics(call *c) {
    wf_held_text texts[N_METRICS] = {0}, *all = &texts[0];
    bool is_whole = visit_loaded(c, add_metrics, texts);
    for (size_t i = 1; i < N_METRICS; i++) {
        if (is_whole && texts[i].n_bytes &&
            wf_held_add(all, texts[i].bytes, texts[i].n_bytes, NULL) != WEFT_OK)
            is_whole = fail_memory(&c->error.cause);
        free(texts[i].bytes);
    }
    if (is_whole)
        exchange_reply(c->exchange, STATUS_OK, "text/plain; version=0.0.4", all->n_bytes ? all->bytes : "",
                       all->n_bytes);
    free(all->bytes);
    return is_whole;
}

const route STATUS_ROUTES[] = {
    {.method = "GET", .path = "/v1/health", .handle = get_health, .flags = ROUTE_PUBLIC | ROUTE_INSTANT},
    {.method = "GET", .path = "/metrics", .handle = get_metrics, .flags = ROUTE_INSTANT | ROUTE_METRICS},
    {0},
};
