#include "server/model_watch.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/wait.h"
#include "engine/inspect.h"
#include "engine/prompts/digest.h"
#include "format/watch.h"
#include "server/log.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHECK_MS = 200, START_MS = 1000 };

struct model_watch {
    const service *service;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool has_checksums, is_stopping;
};

static void set(model_watch *w, atomic_bool *flag) {
    pthread_mutex_lock(&w->lock);
    *flag = true;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
}

// Returns the flag.
static bool await(model_watch *w, const atomic_bool *flag, long milliseconds) {
    const double end = wf_seconds() + (double)milliseconds / 1000;
    pthread_mutex_lock(&w->lock);
    for (double left; !*flag && (left = end - wf_seconds()) > 0;) wf_wait_for(&w->changed, &w->lock, left);
    pthread_mutex_unlock(&w->lock);
    return *flag;
}

static void *watch(void *user) {
    model_watch *w = user;
    const weft_model *model = w->service->model;
    wf_source_remember(wf_model_source(model), wf_digest, &w->is_stopping);
    set(w, &w->has_checksums);
    while (!await(w, &w->is_stopping, CHECK_MS)) {
        if (wf_model_check(model, NULL) == WEFT_OK) continue;
        w->service->log->print("stopping: the model's file has changed");
        kill(getpid(), SIGTERM);
        break;
    }
    return NULL;
}

weft_status model_watch_start(model_watch **out, const service *s, weft_error *err) {
    *out = NULL;
    if (!s || !wf_model_reads_files(s->model)) return WEFT_OK;
    model_watch *w = malloc(sizeof *w);
    if (!w) return wf_fail_memory(err, "starting the server");
    *w = (model_watch){.service = s, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    const int code = wf_start_thread(&w->thread, watch, w);
    if (code != 0) {
        free(w);
        return wf_fail(err, WEFT_NO_MEMORY, "cannot start a thread: %s", strerror(code));
    }
    await(w, &w->has_checksums, START_MS); // a large model is served meanwhile
    *out = w;
    return WEFT_OK;
}

void model_watch_stop(model_watch *w) {
    if (!w) return;
    set(w, &w->is_stopping);
    pthread_join(w->thread, NULL);
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->lock);
    free(w);
}
