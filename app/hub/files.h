// Changes to the cache that are safe beside other processes, huggingface_hub's included.
#pragma once

#include "hub/repo.h"

// "cannot VERB 'PATH': " and the reason in errno.
#define hub_fail_errno(err, verb, path)                                                                      \
    wf_fail(err, WEFT_IO, "cannot %s '%s': %s", verb, path, strerror(errno))

// Creates the folders in `path` up to its last slash.
weft_status hub_make_parents(const char *path, weft_error *err);
// Whether `path` leads to a regular file of that size.
bool hub_has_file(const char *path, uint64_t size);
// Both replace `path` in one step.
weft_status hub_put_text(const hub_repo *repo, const char *path, const char *text, weft_error *err);
weft_status hub_put_link(const hub_repo *repo, const char *path, const char *target, weft_error *err);
// Waits for the repo's lock NAME.lock, with progress under `label`. Closing `*fd` releases it.
weft_status hub_lock(int *fd, const hub_repo *repo, const char *name, const char *label, weft_error *err);
weft_status hub_lock_file(int *fd, const hub_repo *repo, const char *path, const char *label,
                          weft_error *err);

// Called for all that is below a folder, and for a folder after its contents. Links are not followed.
typedef weft_status (*hub_visit_fn)(void *user, const char *path, weft_error *err);
weft_status hub_walk(const char *folder, hub_visit_fn visit, void *user, weft_error *err);
weft_status hub_walk_part(const hub_repo *repo, const char *part, hub_visit_fn visit, void *user,
                          weft_error *err);
bool hub_is_link(const char *path);
