// Evaluated prompts on disk. It is only a cache: whatever is absent, stale or damaged is computed again.
#pragma once

#include "engine/prompts/prefixes.h"

#include <time.h>

typedef struct wf_disk_cache wf_disk_cache;

// Reads the whole model once, to tell it from others. The engine must have no sequence yet. `notice`, which
// may be NULL, is told when writes begin to fail, on a thread of the cache's own.
weft_status wf_disk_cache_open(wf_disk_cache **out, weft_engine *engine, const char *folder,
                               uint64_t max_bytes, weft_notice_fn notice, void *user, weft_error *err);
// Waits for the writes that are queued.
void wf_disk_cache_free(wf_disk_cache *cache);

// Extends `s`, which holds a prefix of `tokens` and has nothing pending, by as many of them as the disk has.
void wf_disk_cache_load(wf_disk_cache *cache, weft_sequence *s, const weft_token *tokens, size_t n_tokens);

// How far a sequence has been saved. Starts zeroed.
typedef struct {
    size_t n_spans;
    bool is_long; // with LongRoPE's long factors
    uint64_t key;
    struct timespec time;
} wf_saved;

// Queues what `s` has evaluated since the last call, and never waits for a write. What a full queue cannot
// take is left for the next call.
void wf_disk_cache_save(wf_disk_cache *cache, weft_sequence *s, size_t n_prompt, wf_saved *saved);
