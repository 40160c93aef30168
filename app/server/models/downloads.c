// Downloads and removals that clients ask for.
#include "base/clock.h"
#include "base/thread.h"
#include "format/file.h"
#include "hub/cache.h"
#include "hub/hub.h"
#include "server/log.h"
#include "server/models/internal.h"

#include <stdlib.h>
#include <string.h>

typedef struct download {
    model_set *all;
    const char *spec;
    download_fn progress; // may be NULL
    void *user;
    const atomic_bool *gone;
    double reported;

    pthread_t thread; // in the background
    atomic_bool is_stopped, has_ended;
} download;

static bool is_allowed(call *c) {
    return (c->server->models && c->server->models->options.allows_downloads) ||
           fail(&c->error, STATUS_FORBIDDEN, NULL,
                "this server neither downloads nor removes models; use `weft pull` or `weft rm` on its "
                "machine, "
                "or start it with --models-download");
}

static bool report(void *user, const char *label, uint64_t done, uint64_t total) {
    download *d = user;
    if (total && (done == total || wf_seconds() - d->reported > 0.2)) {
        d->reported = wf_seconds();
        publish_event(
            &d->all->events, d->spec, "download_progress",
            json_pack("{s:{s:I, s:I}}", label, "done", (json_int_t)done, "total", (json_int_t)total));
    }
    return !d->all->is_stopping && !*d->gone && (!d->progress || d->progress(d->user, label, done, total));
}

static weft_status fetch(download *d, weft_error *err) {
    char *path;
    weft_status status = hub_resolve(
        &path, d->spec,
        &(hub_options){.refresh = true, .heads = HUB_ANY_HEAD, .progress = report, .progress_user = d}, err);
    free(path);
    if (status == WEFT_OK) status = catalog_refresh(d->all, err);
    d->has_ended = true;
    publish_event(&d->all->events, d->spec, status == WEFT_OK ? "download_finished" : "download_failed",
                  status == WEFT_OK          ? NULL
                  : status == WEFT_CANCELLED ? json_pack("{s:b}", "stopped", true)
                                             : json_pack("{s:o}", "error", wf_json_text(err->message)));
    return status;
}

bool download_model(call *c, const char *spec, download_fn progress, void *user) {
    TRY(is_allowed(c));
    weft_error err;
    download d = {c->server->models, spec, progress, user, .gone = exchange_gone(c->exchange)};
    return fetch(&d, &err) == WEFT_OK || fail_error(&c->error.cause, "model", &err);
}

// In the background

static void *run_download(void *user) {
    download *d = user;
    weft_error err;
    if (fetch(d, &err) != WEFT_OK) d->all->options.log->print("a download failed: %s", err.message);
    return NULL;
}

void download_free(download *d) {
    if (d) pthread_join(d->thread, NULL);
    free(d);
}

static bool replace_download(call *c, model_set *all, const char *spec) {
    if (all->download && !all->download->has_ended)
        return fail(&c->error, STATUS_TOO_MANY, NULL, "the server is still downloading %.200s",
                    all->download->spec);
    download_free(all->download);
    all->download = NULL;
    download *d = calloc(1, sizeof *d + strlen(spec) + 1);
    if (!d) return fail_memory(&c->error.cause);
    d->all = all;
    d->spec = memcpy(d + 1, spec, strlen(spec) + 1);
    d->gone = &d->is_stopped;
    const int code = wf_start_thread(&d->thread, run_download, d);
    if (code == 0) {
        all->download = d;
        return true;
    }
    free(d);
    return fail(&c->error, STATUS_UNAVAILABLE, NULL, "cannot start a thread: %s", strerror(code));
}

bool start_download(call *c, const char *spec) {
    TRY(is_allowed(c));
    char *path;
    weft_error err;
    if (hub_resolve(&path, spec, &(hub_options){.cached_only = true}, &err) == WEFT_BAD_ARGUMENT)
        return fail_error(&c->error.cause, "model", &err);
    free(path);
    model_set *all = c->server->models;
    pthread_mutex_lock(&all->download_lock);
    const bool has_started = replace_download(c, all, spec);
    pthread_mutex_unlock(&all->download_lock);
    return has_started;
}

bool stop_download(call *c, const char *spec) {
    model_set *all = c->server->models;
    if (!all || !spec) return false;
    pthread_mutex_lock(&all->download_lock);
    download *d = all->download;
    const bool is_running = d && !d->has_ended && names_alike(d->spec, spec);
    if (is_running) d->is_stopped = true;
    pthread_mutex_unlock(&all->download_lock);
    return is_running;
}

// Removal

static void announce_removal(void *all, const char *name, uint64_t n_bytes) {
    (void)n_bytes;
    publish_event(&((model_set *)all)->events, name, "model_remove", NULL);
}

static void ignore_notice(void *user, const char *message) { (void)user, (void)message; }

bool remove_model(call *c, const model_status *model) {
    TRY(is_allowed(c));
    if (strcmp(model->source, "cache") != 0)
        return refuse(&c->error.cause, "model", "'%.200s' is not a download, and cannot be removed",
                      model->name);
    model_set *all = c->server->models;
    char quant[WF_PATH_BYTES];
    snprintf(quant, sizeof quant, "%s:", model->name);
    for (const offered_model *m = all->first; m; m = m->next)
        if (m->is_offered && wf_name_starts_with(m->name, quant))
            return refuse(&c->error.cause, "model", "this would remove '%.200s' too; remove that first",
                          m->name);
    weft_error err;
    return (hub_cache_remove(model->name, announce_removal, ignore_notice, all, &err) == WEFT_OK &&
            catalog_refresh(all, &err) == WEFT_OK) ||
           fail_error(&c->error.cause, "model", &err);
}
