#include "base/thread.h"
#include "server/log.h"
#include "server/models/internal.h"

#include <stdlib.h>
#include <string.h>

static weft_status load_at_start(model_set *all, weft_error *err) {
    for (offered_model *m = all->first; m; m = m->next) {
        if (!all->options.is_single && !json_object_get(m->entry, "load-on-startup")) continue;
        const weft_status status = loader_take(all, m, NULL, err);
        if (status == WEFT_OK) loader_release(all, m);
        if (all->options.is_single) return status;
        if (status != WEFT_OK) all->options.log->print("cannot load %s: %s", m->name, err->message);
    }
    return WEFT_OK;
}

weft_status models_new(model_set **out, const models_options *options, weft_error *err) {
    model_set *all = *out = malloc(sizeof *all);
    if (!all) return wf_fail_memory(err, "starting the server");
    *all = (model_set){.options = *options,
                       .events = MODEL_EVENTS,
                       .catalog_lock = PTHREAD_MUTEX_INITIALIZER,
                       .inspection_lock = PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER,
                       .download_lock = PTHREAD_MUTEX_INITIALIZER};
    WF_TRY(catalog_refresh(all, err));
    const int code = wf_start_thread(&all->keeper, loader_keeper, all);
    if (code != 0) return wf_fail(err, WEFT_NO_MEMORY, "cannot start a thread: %s", strerror(code));
    all->has_keeper = true;
    return load_at_start(all, err);
}

size_t models_count(const model_set *all) {
    size_t n = 0;
    for (const offered_model *m = all->first; m; m = m->next) n += m->is_offered;
    return n;
}

bool models_offer(model_set *all, const char *name) { return catalog_find(all, name); }

const models_options *models_setup(const model_set *all) { return &all->options; }

void models_stop(model_set *all) {
    if (all) all->is_stopping = true;
}

void models_free(model_set *all) {
    if (!all) return;
    models_stop(all);
    download_free(all->download);
    pthread_mutex_lock(&all->lock);
    all->is_ending = true;
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->lock);
    if (all->has_keeper) pthread_join(all->keeper, NULL);
    catalog_free(all);
    model_events_free(&all->events);
    pthread_mutex_destroy(&all->download_lock);
    pthread_mutex_destroy(&all->catalog_lock);
    pthread_mutex_destroy(&all->inspection_lock);
    pthread_mutex_destroy(&all->lock);
    pthread_cond_destroy(&all->changed);
    free(all);
}
