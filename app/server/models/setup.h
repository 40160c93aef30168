// What the command tells the server of its models.
#pragma once

#include "engine/footprint.h"
#include "server/models/models.h"

// Each may run on any thread.
typedef struct {
    // An object with an entry for each name. An entry has a `path` and a `source`, and may have `aliases`,
    // `details` and `load-on-startup`.
    weft_status (*list)(json_t **out, void *user, weft_error *err);
    // A service with no engine, whose weights are still in the file. Close it after a failure too.
    weft_status (*open)(service **out, void *user, const char *name, const json_t *entry,
                        const atomic_bool *stop, weft_error *err);
    // These two follow in turn. The second loads the weights and starts the engine.
    weft_status (*plan)(service *s, wf_footprint *out, weft_error *err);
    weft_status (*load)(service *s, weft_progress_fn progress, void *progress_user, weft_error *err);
    // Either may be NULL. `heir` is about to be loaded, and may take over memory.
    void (*close)(service *s, service *heir);
    void *user;
} model_provider;

typedef struct {
    model_provider provider;
    struct server_log *log;
    size_t budget;     // in bytes
    size_t max_loaded; // SIZE_MAX is no limit
    bool is_single;    // the server was started for one model, which any name finds
    bool autoloads, allows_downloads;
} models_options;

// Lists the models, and loads those that start with the server. Free it after a failure too.
weft_status models_new(model_set **out, const models_options *options, weft_error *err);
// Those that are offered.
size_t models_count(const model_set *all);
bool models_offer(model_set *all, const char *name);
const models_options *models_setup(const model_set *all);
// Ends downloads and streams of events, and any load whose client has gone.
void models_stop(model_set *all);
// No call may have a model. Both accept NULL.
void models_free(model_set *all);

// Whether they differ at most in case, which Ollama and Hugging Face both ignore, and in a tag ":latest".
bool names_alike(const char *a, const char *b);
