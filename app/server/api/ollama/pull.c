// Ollama's names for models on Hugging Face, and /api/pull, which downloads only those.
#include "base/clock.h"
#include "format/file.h"
#include "hub/hub.h"
#include "server/api/ollama/ollama.h"

// The hub's name, for hf.co/owner/repo[:quant].
static void to_spec(char spec[WF_PATH_BYTES], const char *name) {
    for (const char *const *host = NAMES("hf.co/", "huggingface.co/"); *host; host++)
        if (wf_name_starts_with(name, *host)) name += strlen(*host);
    const size_t n_bytes = strlen(name) - (wf_name_ends_with(name, ":latest") ? strlen(":latest") : 0);
    snprintf(spec, WF_PATH_BYTES, "%.*s", (int)wf_min(n_bytes, WF_PATH_BYTES - 1), name);
}

// A download is listed with its quant, which a client may leave out. So it is found by its file.
static bool find_download(model_status *out, call *c, const char *name) {
    char spec[WF_PATH_BYTES], *path = NULL;
    to_spec(spec, name);
    model_status *all = NULL;
    size_t n = 0, i = 0;
    if (hub_is_spec(spec) && hub_resolve(&path, spec, &(hub_options){.cached_only = true}, NULL) == WEFT_OK &&
        list_models(c, &all, &n))
        while (i < n && !wf_same_file(all[i].path, path)) i++;
    if (i < n) *out = all[i];
    free(all);
    free(path);
    return i < n;
}

bool ollama_find(model_status *out, call *c, const char *name) {
    if (find_model(c, name, out)) return true;
    TRY(name && find_download(out, c, name));
    c->error = (api_error){0};
    return true;
}

typedef struct {
    exchange *exchange;
    bool streams;
    double reported; // 0 until the stream has begun, so that an early refusal has its status
} pull;

// Takes over `line`.
static void send_line(pull *p, json_t *line) {
    if (p->reported == 0) exchange_start_lines(p->exchange);
    p->reported = wf_seconds();
    exchange_event(p->exchange, NULL, line);
}

static bool report(void *user, const char *label, uint64_t done, uint64_t total) {
    pull *p = user;
    char status[256];
    snprintf(status, sizeof status, "%s%s", strcmp(label, "quantising") == 0 ? "" : "pulling ", label);
    if (p->streams && total && (done == total || wf_seconds() - p->reported > 0.2))
        send_line(p, json_pack("{s:o, s:o, s:I, s:I}", "status", wf_json_text(status), "digest",
                               ollama_digest("sha256:", label, total), "total", (json_int_t)total,
                               "completed", (json_int_t)done));
    return true;
}

bool ollama_pull(call *c) {
    const wf_field given = ollama_model_field(c);
    pull p = {.exchange = c->exchange, .streams = true};
    const char *name = "";
    TRY(wf_require_field(given) && wf_read_string(given, &name));
    TRY(wf_read_bool(wf_field_member(body_of(c), "stream"), &p.streams));
    if (!ollama_find(&(model_status){0}, c, name)) {
        if (error_status(&c->error) != STATUS_NOT_FOUND) return false;
        c->error = (api_error){0};
        char spec[WF_PATH_BYTES];
        to_spec(spec, name);
        if (!strchr(spec, '/'))
            return fail(
                &c->error, STATUS_NOT_FOUND, given.path,
                "weft does not download from Ollama's library. Run `ollama pull %.200s`, after which weft "
                "finds it, or name a model on Hugging Face as hf.co/OWNER/REPO:QUANT",
                name);
        TRY(download_model(c, spec, report, &p));
    }
    json_t *success = json_pack("{s:s}", "status", "success");
    if (p.streams)
        send_line(&p, success);
    else
        exchange_reply_json(c->exchange, STATUS_OK, success);
    return true;
}
