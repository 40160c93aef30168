// Makes one model's service from its settings.
#pragma once

#include "cli/commands/serve/presets.h"
#include "server/models/setup.h"

// What the models of a server have in common.
typedef struct {
    presets presets;
    struct server_log *log;
    weft_threads *threads;
    size_t budget; // in bytes; SIZE_MAX if there is none
    double share;  // for a model's cache, of what its weights leave of that
} model_host;

// The one model of `s`, loaded over all ranks, with threads of its own. Close it after a failure too.
weft_status service_open_pinned(service **out, const char *name, const settings *s, struct server_log *log,
                                weft_error *err);

// The steps of a model_provider.
weft_status service_open(service **out, const model_host *host, const char *name, const json_t *entry,
                         const atomic_bool *stop, weft_error *err);
weft_status service_plan(service *s, wf_footprint *out, weft_error *err);
weft_status service_load(service *s, weft_progress_fn progress, void *progress_user, weft_error *err);
void service_close(service *s, service *heir);
