// The models that the Hugging Face cache holds, under the names that -hf takes.
#pragma once

#include "weft.h"

// A model's size counts each of its files once, over all cached revisions.
typedef void (*hub_model_fn)(void *user, const char *name, uint64_t n_bytes);

// Repo by repo, in order of name.
weft_status hub_cache_list(hub_model_fn each, void *user, weft_error *err);
// Removes what the list has as owner/repo:quant, or all that it has of owner/repo, and reports each model
// with the bytes that were freed. `notice` is told of what stays. It follows no link to a folder.
weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_notice_fn notice, void *user,
                             weft_error *err);
