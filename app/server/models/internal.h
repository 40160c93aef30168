// The objects behind models.h, for this folder's files.
#pragma once

#include "server/models/events.h"
#include "server/models/setup.h"

#include <sys/stat.h>

struct offered_model {
    offered_model *_Atomic next; // entries are only ever added, so the list can be walked without a lock
    json_t *entry;
    const char *path;
    atomic_bool is_offered;

    // Under the catalogue's lock.
    struct stat surveyed; // the file's state at that time
    weft_status survey_status;
    wf_survey survey;

    // Under the loader's lock.
    service *service;          // NULL unless it is loaded
    size_t n_users, n_viewers; // a viewer runs nothing, and is soon done
    bool is_busy;              // one thread is loading or unloading it, and others keep away
    bool is_active;            // it has users or is about to, and so its cache may grow to the full size
    bool has_failed, is_sleeping;
    wf_footprint footprint; // zero until it has been planned
    size_t n_bytes;         // of the budget
    size_t n_context;
    uint64_t activation; // counts from 1
    double last_used;
    double idle_seconds; // after which it unloads
    bool would_sleep;    // that time is the server's, and not a request's
    char name[];
};

struct model_set {
    models_options options;
    model_events events;
    offered_model *_Atomic first;
    pthread_mutex_t catalog_lock;
    pthread_mutex_t inspection_lock; // the budget does not count a model that is only looked at

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct waiter *waiters; // oldest first
    uint64_t n_activations;
    pthread_t keeper;
    bool has_keeper, is_ending;
    atomic_bool is_stopping;

    pthread_mutex_t download_lock;
    struct download *download; // the latest in the background, or NULL
};

// Reads the sources again.
weft_status catalog_refresh(model_set *all, weft_error *err);
// NULL if there is none of that name.
offered_model *catalog_find(model_set *all, const char *name);
// Fills in what the model's file says. False if weft could never run that kind of model.
bool catalog_describe(model_set *all, offered_model *m, model_status *out);
void catalog_free(model_set *all);

// Waits for the download in the background to stop.
void download_free(struct download *d);

// Makes the caller a user of the loaded model. It gives up once `*gone`, which may be NULL, turns true.
weft_status loader_take(model_set *all, offered_model *m, const atomic_bool *gone, weft_error *err);
void loader_release(model_set *all, offered_model *m);
// NULL unless the model is loaded. It never waits, and does not count as a use.
const service *loader_view(model_set *all, offered_model *m);
void loader_end_view(model_set *all, offered_model *m);
void loader_keep(model_set *all, offered_model *m, double seconds);
// Fills in the state.
void loader_describe(model_set *all, const offered_model *m, model_status *out);
// The thread that unloads what has been idle for too long. `user` is the set.
void *loader_keeper(void *user);
// Has the keeper look at the models again.
void loader_wake(model_set *all);
