#include "native.h"

#include "base/error.h"

bool weft_python_go_on(void *user, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    return !*(volatile const bool *)user;
}

bool weft_python_is_repo(const char *name) { return hub_is_spec(name); }

weft_status weft_python_download(char **path, const char *name, unsigned heads, size_t n_threads,
                                 hub_progress_fn progress, weft_error *err) {
    const hub_options options = {.heads = heads, .n_threads = n_threads, .progress = progress};
    const weft_status status = hub_resolve(path, name, &options, err);
    if (status != WEFT_OK)
        wf_error_prefix(err, "'%s' is not a file or folder here, and as a repository", name);
    return status;
}

weft_status weft_python_find_head(char **path, const weft_model *model, const char *spec, unsigned heads,
                                  bool asked, hub_progress_fn progress, weft_error *err) {
    return hub_resolve_head(path, model, spec, asked, &(hub_options){.heads = heads, .progress = progress},
                            err);
}
