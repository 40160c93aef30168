// What the Python binding needs beyond weft.h.
#pragma once

#include "hub/hub.h"

// A weft_progress_fn that cancels once another thread has set the bool at `user`. It is in C so that it never
// waits for the GIL.
WEFT_API bool weft_python_go_on(void *user, uint64_t done, uint64_t total);
// hub_is_spec and hub_resolve. Release `*path` with weft_free.
WEFT_API bool weft_python_is_repo(const char *name);
WEFT_API weft_status weft_python_download(char **path, const char *name, unsigned heads, size_t n_threads,
                                          hub_progress_fn progress, weft_error *err);
// hub_resolve_head
WEFT_API weft_status weft_python_find_head(char **path, const weft_model *model, const char *spec,
                                           unsigned heads, bool asked, hub_progress_fn progress,
                                           weft_error *err);
