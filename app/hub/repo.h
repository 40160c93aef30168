// One request for a model: what was asked for, and where the environment says that the hub and the cache are.
#pragma once

#include "hub/hub.h"

#include "base/error.h"

#include <limits.h>

typedef struct {
    char name[200]; // owner/repo
    char tag[128];  // may be empty
    char endpoint[1024];
    char token[4096];                             // may be empty
    char folder[PATH_MAX], lock_folder[PATH_MAX]; // this repo's, in the cache
    double stall_seconds;
    bool offline, withholds_token;
    hub_options options;
} hub_repo;

// Sets `name` and `tag` only.
bool hub_parse_spec(hub_repo *repo, const char *spec);
weft_status hub_find_cache(char out[PATH_MAX], weft_error *err);
// Sets those and the folders: enough to look into the cache.
weft_status hub_repo_locate(hub_repo *repo, const char *spec, weft_error *err);
weft_status hub_repo_init(hub_repo *repo, const char *spec, const hub_options *options, weft_error *err);
// Fails if the caller cancels.
weft_status hub_report(const hub_repo *repo, const char *label, uint64_t done, uint64_t total,
                       weft_error *err);
// Formats a path or an address, and fails rather than cut it short.
weft_status hub_format(char out[PATH_MAX], weft_error *err, const char *format, ...) WF_PRINTF(3);
// Ignores case.
bool hub_ends_with(const char *text, const char *suffix);
