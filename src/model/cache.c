#include "model/cache.h"

#include "base/memory.h"
#include "base/size.h"

#include <stdlib.h>
#include <string.h>

weft_status wf_cache_init(wf_cache *c, const wf_shape *shape, size_t n_tokens, wf_type key_type,
                          wf_type value_type, weft_error *err) {
    c->key_type = key_type;
    c->value_type = value_type;
    c->value_stride = wf_round_up(shape->value_size, WF_PARTIALS);
    c->keys_bytes = wf_type_bytes(key_type, WF_CHUNK * shape->key_size);
    c->head_bytes = c->keys_bytes + wf_type_bytes(value_type, WF_CHUNK * c->value_stride);
    c->layer_bytes = shape->n_kv_heads * c->head_bytes;
    c->page_bytes = shape->n_layers * c->layer_bytes;
    c->n_pages = wf_div_up(n_tokens, WF_CHUNK);
    size_t n_bytes;
    if (c->n_pages <= UINT32_MAX && wf_checked_mul(&n_bytes, c->n_pages, c->page_bytes))
        c->memory = wf_pages_new(n_bytes);
    if (c->memory) {
        c->n_owners = calloc(c->n_pages, sizeof *c->n_owners);
        c->free_pages = calloc(c->n_pages, sizeof *c->free_pages);
    }
    if (!c->n_owners || !c->free_pages)
        return wf_fail(err, WEFT_NO_MEMORY,
                       "no memory for the cache of %zu tokens (%.0f MiB); choose a smaller context (-c)",
                       n_tokens, (double)c->n_pages * (double)c->page_bytes / (1 << 20));
    // A stack, so that the pages which are already in memory are used first.
    for (; c->n_free < c->n_pages; c->n_free++)
        c->free_pages[c->n_free] = (wf_page)(c->n_pages - 1 - c->n_free);
    return WEFT_OK;
}

void wf_cache_free(wf_cache *c) {
    wf_pages_free(c->memory, c->n_pages * c->page_bytes);
    free(c->n_owners);
    free(c->free_pages);
}

wf_page wf_cache_take(wf_cache *c) {
    const wf_page page = c->free_pages[--c->n_free];
    c->n_owners[page] = 1;
    return page;
}

wf_page wf_cache_unshare(wf_cache *c, wf_page page) {
    const wf_page copy = wf_cache_take(c);
    memcpy(wf_cache_head(c, copy, 0, 0), wf_cache_head(c, page, 0, 0), c->page_bytes);
    wf_cache_release(c, page);
    return copy;
}

void wf_cache_share(wf_cache *c, wf_page page) { c->n_owners[page]++; }

void wf_cache_release(wf_cache *c, wf_page page) {
    if (--c->n_owners[page] == 0) c->free_pages[c->n_free++] = page;
}
