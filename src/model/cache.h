// What sequences remember, in pages that they can share. Keys and values are in pages of WF_CHUNK positions:
//
//   page: [layer][key head] of { keys [key_size][WF_CHUNK], values [WF_CHUNK][value stride] }
//
// Q8_0 keys and values lie as kernel/quant_cache.h says.
// Layers with a window have pages of their own, which can go once the window has passed them.
#pragma once

#include "base/size.h"
#include "model/network.h"

typedef struct wf_page_pool wf_page_pool;

typedef struct wf_page {
    uint8_t *memory; // aligned to 64 bytes
    size_t n_owners;
    size_t number; // in its pool, from 1
    wf_page_pool *pool;
    struct wf_page *next; // among the free ones; or of a record, that of the next position
} wf_page;

// Pages of one size. Their memory comes from the system when it is first needed, and is then reused.
struct wf_page_pool {
    size_t page_bytes;
    size_t n_used, n_free;
    wf_page *free;
    size_t kind;
    wf_team *followed_by; // ranks that keep a twin of each page; may be NULL
};

// WF_CHUNK positions of one sequence. Any page but `whole` may be NULL.
typedef struct {
    wf_page *whole, *windowed; // keys and values
    wf_page *embeddings;       // [WF_CHUNK][width], for the positions that were given so
    wf_page *state;            // of the recurrent layers, after the last position
    bool is_checkpoint;        // the sequence keeps what it needs to go on from the end of this span
    bool is_long;              // it is evaluated as part of a long text: see wf_is_long
} wf_span;

// A recurrent state is too large to copy for each draft. So a draft's row leaves the state alone, and only
// records its inputs in a page. These are the records of drafts that came true, which a state still lacks.
typedef struct {
    wf_page *first;
    size_t count;
} wf_records;

typedef struct {
    wf_type key_type, value_type;
    size_t n_tokens; // the most that it holds
    wf_page_pool whole, windowed, embeddings, states, records;
} wf_cache;

enum {
    WF_WHOLE_PAGES,
    WF_WINDOWED_PAGES,
    WF_EMBEDDING_PAGES,
    WF_STATE_PAGES,
    WF_RECORD_PAGES,
    WF_PAGE_KINDS
};

static inline wf_page_pool *wf_cache_pool(wf_cache *c, size_t kind) {
    return (wf_page_pool *[]){&c->whole, &c->windowed, &c->embeddings, &c->states, &c->records}[kind];
}

// `cache` starts zeroed. This takes no memory.
void wf_cache_init(wf_cache *cache, const wf_network *net, size_t n_tokens, wf_type key_type,
                   wf_type value_type);
// Release every page first.
void wf_cache_free(wf_cache *cache);

// Values are padded to a whole number of vectors.
static inline size_t wf_value_stride(size_t value_size) { return wf_round_up(value_size, WF_PARTIALS); }

// What some key heads take.
static inline wf_cached wf_cached_heads(size_t n_heads, size_t key_size, size_t value_size) {
    return (wf_cached){n_heads * key_size, n_heads * wf_value_stride(value_size),
                       n_heads * wf_div_up(key_size, WF_GROUP), n_heads};
}

// The bytes of a page that hold `n` for each position.
size_t wf_cached_key_bytes(const wf_cache *cache, wf_cached n);
size_t wf_cached_bytes(const wf_cache *cache, wf_cached n);

// Release every page first.
void wf_page_pool_free(wf_page_pool *pool);
// Makes sure of `n_pages` free pages.
weft_status wf_page_reserve(wf_page_pool *pool, size_t n_pages, weft_error *err);
// Makes `*page` one that nobody else owns: a free page in place of NULL, with any contents, and a copy in
// place of a shared one. Both need a reserved page.
void wf_page_own(wf_page **page, wf_page_pool *pool);
// Outside a pass, a page changes through these, or is published after the change, so that its twins follow.
void wf_page_copy(const wf_page *page, const wf_page *from);
void wf_page_zero(const wf_page *page);
void wf_page_publish(const wf_page *page);
static inline bool wf_page_is_own(const wf_page *page) { return page && page->n_owners == 1; }
// These two accept NULL. A release leaves NULL.
wf_page *wf_page_share(wf_page *page);
void wf_page_release(wf_page **page);
wf_records wf_records_share(wf_records records);
void wf_records_release(wf_records *records);
