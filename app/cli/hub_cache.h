// The models that the Hugging Face cache holds, under the names that -hf takes.
#pragma once

#include "weft.h"

// A model's size counts each of its files once, over all cached revisions.
typedef void (*hub_model_fn)(const char *name, uint64_t n_bytes);

// Repo by repo, in order of name.
weft_status hub_cache_list(hub_model_fn each, weft_error *err);
// Removes owner/repo:quant, or all of owner/repo, and reports the models that went, and then every other
// file by its path in the cache. It follows no link to a folder.
weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_error *err);
