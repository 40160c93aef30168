// Models by name: finds owner/repo[:quant] in the Hugging Face cache, and downloads what is missing.
#pragma once

#include "weft.h"

// `label` is a file's name, with sizes in bytes, or "quantising". It is also called while nothing arrives, so
// `done` may repeat; `total` is 0 while waiting for the list of files or for another process. Returning false
// cancels with WEFT_CANCELLED; a later call resumes the download.
typedef bool (*hub_progress_fn)(void *user, const char *label, uint64_t done, uint64_t total);

enum { HUB_MTP = 1, HUB_EAGLE3 = 2, HUB_DFLASH = 4, HUB_ANY_HEAD = 7 }; // the first is preferred

typedef struct {
    const char *file;         // a GGUF file of the repo, in place of the one that the tag chooses
    bool refresh;             // ask the hub for a newer revision, even if the model is cached
    bool cached_only;         // fail rather than download or quantise
    unsigned heads;           // kinds of draft head, one of which comes with a model that is downloaded
    size_t n_threads;         // for quantising. 0: the default
    hub_progress_fn progress; // may be NULL
    void *progress_user;
    weft_notice_fn notice; // told of a long wait or a failed head, with `progress_user`. May be NULL
} hub_options;

// Whether `text` means owner/repo[:quant], and not a path. With a folder named models at hand, models/tpyo is
// a mistyped path, of which the hub need not hear. A name that ends in .gguf counts only with a tag.
bool hub_is_spec(const char *text);
// Sets `*path` to a GGUF file, the first part of a split one, or a Hugging Face folder. Release it with free.
// A malformed `spec` is WEFT_BAD_ARGUMENT. `options` may be NULL.
weft_status hub_resolve(char **path, const char *spec, const hub_options *options, weft_error *err);
// Sets `*path` to the side file of one of the options' `heads`, or to NULL if there is none. It comes from
// the repo `spec`, or if that is NULL, from the repo of a cached `model` that has no head loaded. Unless the
// user `asked` for a head, one is downloaded only from `spec`, and only if that has no other model in the
// cache to draft with.
weft_status hub_resolve_head(char **path, const weft_model *model, const char *spec, bool asked,
                             const hub_options *options, weft_error *err);
