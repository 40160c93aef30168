// API keys. Cached prompts, stored responses and counters belong to the key that made them.
#pragma once

#include "server/http/guards.h"

// Starts zeroed. With no key listed none is needed, and every request counts as the first key's.
typedef struct {
    word_list listed;
    char *for_metrics; // opens only /metrics, with the totals of all keys; may be NULL
} api_keys;

#define ALL_KEYS SIZE_MAX

// Adds the keys between the commas of `text`.
weft_status keys_add(api_keys *keys, const char *text, weft_error *err);
// Adds those of a file's text, which it changes. A line that could be meant in two ways is refused.
weft_status keys_add_file(api_keys *keys, char *text, const char *path, weft_error *err);
weft_status keys_set_metrics(api_keys *keys, const char *text, weft_error *err);
void keys_free(api_keys *keys);

static inline size_t keys_count(const api_keys *keys) { return wf_max(keys->listed.n, 1); }
// Gives the index of the key in either header, which may be NULL, or ALL_KEYS for the key of the metrics.
bool keys_find(size_t *key, const api_keys *keys, const char *authorization, const char *x_api_key,
               api_error *f);
// Which prompts a request may reuse. It depends on the key's text, so it holds after a restart with other
// keys.
uint64_t keys_scope(const api_keys *keys, size_t key);
