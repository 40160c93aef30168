// The keys and values of all sequences, in pages of WF_CHUNK positions that sequences can share.
//
//   page: [layer][key head] of { keys [key_size][WF_CHUNK], values [WF_CHUNK][value_stride] }
#pragma once

#include "model/network.h"

typedef uint32_t wf_page;

typedef struct {
    wf_type key_type, value_type;
    size_t value_stride; // the value size, padded with zeros to a whole number of vectors
    size_t keys_bytes, head_bytes, layer_bytes, page_bytes;
    size_t n_pages, n_free;
    uint8_t *memory;
    uint32_t *n_owners; // of each page
    wf_page *free_pages;
} wf_cache;

// `cache` starts zeroed; free it after a failure too. A page takes no memory until it is used.
weft_status wf_cache_init(wf_cache *cache, const wf_shape *shape, size_t n_tokens, wf_type key_type,
                          wf_type value_type, weft_error *err);
void wf_cache_free(wf_cache *cache);

// These two need a free page.
wf_page wf_cache_take(wf_cache *cache);
wf_page wf_cache_unshare(wf_cache *cache, wf_page page); // a copy, in exchange for a share of `page`
void wf_cache_share(wf_cache *cache, wf_page page);
void wf_cache_release(wf_cache *cache, wf_page page);

// A head's keys. Its values follow, `keys_bytes` on.
static inline uint8_t *wf_cache_head(const wf_cache *cache, wf_page page, size_t layer, size_t head) {
    return cache->memory + page * cache->page_bytes + layer * cache->layer_bytes + head * cache->head_bytes;
}
