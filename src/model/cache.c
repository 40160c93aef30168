#include "model/cache.h"

#include "base/memory.h"
#include "kernel/quant_cache.h"

#include <stdlib.h>
#include <string.h>

size_t wf_cached_key_bytes(const wf_cache *c, wf_cached n) {
    if (c->key_type != WF_Q8_0) return wf_type_bytes(c->key_type, WF_CHUNK * n.keys);
    return n.key_groups * (WF_CHUNK / WF_BAND) * sizeof(wf_key_block);
}

size_t wf_cached_bytes(const wf_cache *c, wf_cached n) {
    if (c->value_type != WF_Q8_0)
        return wf_cached_key_bytes(c, n) + wf_type_bytes(c->value_type, WF_CHUNK * n.values);
    return wf_cached_key_bytes(c, n) + n.value_groups * sizeof(wf_quant_values) +
           n.values / WF_BAND * sizeof(wf_value_block);
}

void wf_cache_init(wf_cache *c, const wf_network *net, size_t n_tokens, wf_type key_type,
                   wf_type value_type) {
    c->key_type = key_type;
    c->value_type = value_type;
    c->n_tokens = n_tokens;
    c->whole.page_bytes = wf_cached_bytes(c, net->needs.whole);
    c->windowed.page_bytes = wf_cached_bytes(c, net->needs.windowed);
    c->embeddings.page_bytes = WF_CHUNK * net->shape.width * sizeof(float);
    c->states.page_bytes = net->needs.state * sizeof(float);
    c->records.page_bytes = net->needs.record * sizeof(float);
    for (size_t kind = 0; kind < WF_PAGE_KINDS; kind++) wf_cache_pool(c, kind)->kind = kind;
}

void wf_page_pool_free(wf_page_pool *pool) {
    for (wf_page *page = pool->free, *next; page; page = next) {
        next = page->next;
        wf_pages_free(page->memory, pool->page_bytes);
        free(page);
    }
}

void wf_cache_free(wf_cache *c) {
    for (size_t kind = 0; kind < WF_PAGE_KINDS; kind++) wf_page_pool_free(wf_cache_pool(c, kind));
}

// A stack, so that the pages which are already in memory are used first.
static void put_back(wf_page *page) {
    page->next = page->pool->free;
    page->pool->free = page;
    page->pool->n_free++;
}

weft_status wf_page_reserve(wf_page_pool *pool, size_t n_pages, weft_error *err) {
    while (pool->n_free < n_pages) {
        wf_page *page = malloc(sizeof *page);
        uint8_t *memory = page ? wf_pages_new(pool->page_bytes) : NULL;
        if (!memory) {
            free(page);
            return wf_fail_memory(err, "growing the cache");
        }
        *page = (wf_page){.memory = memory, .number = pool->n_used + pool->n_free + 1, .pool = pool};
        put_back(page);
    }
    return WEFT_OK;
}

// Returns the team that hears of the change, or NULL.
static wf_team *order_change(const wf_page *page, wf_order order) {
    wf_team *team = page->pool->followed_by;
    if (!team) return NULL;
    wf_order_put(team, order);
    wf_order_put(team, page->pool->kind);
    wf_order_put(team, page->number);
    return team;
}

void wf_page_copy(const wf_page *page, const wf_page *from) {
    wf_team *team = order_change(page, WF_ORDER_COPY_PAGE);
    if (team) wf_order_put(team, from->number);
    memcpy(page->memory, from->memory, page->pool->page_bytes);
}

void wf_page_zero(const wf_page *page) {
    order_change(page, WF_ORDER_ZERO_PAGE);
    memset(page->memory, 0, page->pool->page_bytes);
}

void wf_page_publish(const wf_page *page) {
    wf_team *team = order_change(page, WF_ORDER_FILL_PAGE);
    if (!team) return;
    wf_order_send(team);
    team->broadcast(team->user, page->memory, page->pool->page_bytes);
}

void wf_page_own(wf_page **page, wf_page_pool *pool) {
    if (wf_page_is_own(*page)) return;
    wf_page *own = pool->free;
    pool->free = own->next;
    pool->n_free--;
    pool->n_used++;
    own->n_owners = 1;
    if (*page) wf_page_copy(own, *page);
    wf_page_release(page);
    *page = own;
}

wf_page *wf_page_share(wf_page *page) {
    if (page) page->n_owners++;
    return page;
}

void wf_page_release(wf_page **page) {
    if (*page && --(*page)->n_owners == 0) {
        (*page)->pool->n_used--;
        put_back(*page);
    }
    *page = NULL;
}

wf_records wf_records_share(wf_records records) {
    wf_page *page = records.first;
    for (size_t i = 0; i < records.count; i++, page = page->next) wf_page_share(page);
    return records;
}

void wf_records_release(wf_records *records) {
    for (; records->count > 0; records->count--) {
        wf_page *page = records->first;
        records->first = page->next;
        wf_page_release(&page);
    }
}
