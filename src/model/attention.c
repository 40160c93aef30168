// Causal attention over the paged cache. A page is one chunk, and a query folds its chunks left to right, so
// its result does not depend on what else is in the pass.
#include "base/size.h"
#include "model/layers.h"

#include <math.h>
#include <string.h>

enum { STORED_TOGETHER = 32 }; // rows in an item: their F16 keys fill a cache line

typedef struct {
    wf_pass *pass;
    size_t layer;
    size_t group;      // query heads for each key head
    size_t n_per_head; // items
} attention;

// Storing

static void store_key(const wf_pass *p, uint8_t *keys, size_t slot, const float *key, uint16_t *halves) {
    const size_t n = p->net->shape.key_size;
    if (p->cache->key_type == WF_F32) {
        for (size_t d = 0; d < n; d++) ((float *)keys)[d * WF_CHUNK + slot] = key[d];
        return;
    }
    p->ops->to_f16.run(halves, key, n);
    for (size_t d = 0; d < n; d++) ((uint16_t *)keys)[d * WF_CHUNK + slot] = halves[d];
}

static void store_value(const wf_pass *p, uint8_t *values, size_t slot, const float *value) {
    const size_t n = p->net->shape.value_size, at = slot * p->cache->value_stride;
    if (p->cache->value_type == WF_F32)
        memcpy((float *)values + at, value, n * sizeof *value);
    else
        p->ops->to_f16.run((uint16_t *)values + at, value, n);
}

static void rotate(const wf_pass *p, float *head, size_t row) {
    const size_t n = p->net->rope.n_dims;
    const float *cosines = p->rope_tables + row * 2 * n;
    if (n) p->ops->rope.run(head, head, cosines, cosines + n, n);
}

static void store_item(void *context, size_t item, size_t thread) {
    const attention *a = context;
    const wf_pass *p = a->pass;
    const wf_shape *s = &p->net->shape;
    const size_t head = item / a->n_per_head, first = item % a->n_per_head * STORED_TOGETHER;
    for (size_t r = first; r < wf_min(first + STORED_TOGETHER, p->n_rows); r++) {
        float *queries = p->qkv + r * p->qkv_width, *keys = queries + s->n_heads * s->key_size;
        float *key = keys + head * s->key_size, *values = keys + s->n_kv_heads * s->key_size;
        for (size_t h = head * a->group; h < (head + 1) * a->group; h++)
            rotate(p, queries + h * s->key_size, r);
        rotate(p, key, r);
        const wf_row *row = &p->rows[r];
        uint8_t *cached = wf_cache_head(p->cache, row->pages[row->position / WF_CHUNK], a->layer, head);
        store_key(p, cached, row->position % WF_CHUNK, key, (uint16_t *)p->scratch[thread].queries);
        store_value(p, cached + p->cache->keys_bytes, row->position % WF_CHUNK,
                    values + head * s->value_size);
    }
}

static void keep_rows_that_want_logits(wf_pass *p) {
    const size_t width = p->net->shape.width;
    size_t n = 0;
    for (size_t r = 0; r < p->n_rows; r++) {
        if (!p->rows[r].wants_logits) continue;
        if (n < r) {
            p->rows[n] = p->rows[r];
            memcpy(p->x + n * width, p->x + r * width, width * sizeof(float));
            memcpy(p->qkv + n * p->qkv_width, p->qkv + r * p->qkv_width, p->qkv_width * sizeof(float));
        }
        n++;
    }
    p->n_rows = n;
}

// Attending

static size_t find_runs(wf_pass *p, size_t group) {
    size_t n_runs = 0;
    for (size_t row = 0, end = 0; row < p->n_rows; row = end) {
        while (end < p->n_rows && p->rows[end].pages == p->rows[row].pages) end++;
        for (size_t first = row * group; first < end * group; first += WF_CHUNK_QUERIES)
            p->runs[n_runs++] = (wf_query_run){first, wf_min(WF_CHUNK_QUERIES, end * group - first)};
    }
    return n_runs;
}

static wf_attention_state state_from(const wf_attention_state *s, size_t query, size_t value_stride) {
    return (wf_attention_state){s->max + query, s->sum + query, s->values + query * value_stride};
}

// Leaves in scratch->total the attention of `n` queries, which are in scratch->queries.
static void fold_chunks(const attention *a, const wf_scratch *scratch, const wf_page *pages, size_t head,
                        const size_t *positions, size_t n) {
    const wf_pass *p = a->pass;
    const wf_cache *cache = p->cache;
    uint8_t n_visible[WF_CHUNK_QUERIES];
    wf_chunk chunk = {.key_type = cache->key_type,
                      .value_type = cache->value_type,
                      .key_size = p->net->shape.key_size,
                      .value_size = cache->value_stride,
                      .n_visible = n_visible};
    for (size_t start = 0, first = 0;; start += WF_CHUNK) {
        while (first < n && positions[first] < start) first++;
        if (first == n) return;
        for (size_t q = first; q < n; q++)
            n_visible[q - first] = (uint8_t)wf_min(positions[q] - start + 1, WF_CHUNK);
        const uint8_t *cached = wf_cache_head(cache, pages[start / WF_CHUNK], a->layer, head);
        chunk.keys = cached;
        chunk.values = cached + cache->keys_bytes;
        chunk.queries = scratch->queries + first * chunk.key_size;
        chunk.n_queries = n - first;
        p->ops->attend.run(start == 0 ? &scratch->total : &scratch->chunk, &chunk);
        const wf_attention_state total = state_from(&scratch->total, first, chunk.value_size);
        if (start > 0) p->ops->fold.run(&total, &scratch->chunk, chunk.n_queries, chunk.value_size);
    }
}

static void scale_row(float *restrict out, const float *restrict x, size_t n, float scale) {
    for (size_t i = 0; i < n; i++) out[i] = x[i] * scale;
}

static void attend_item(void *context, size_t item, size_t thread) {
    const attention *a = context;
    const wf_pass *p = a->pass;
    const wf_shape *s = &p->net->shape;
    const wf_scratch *scratch = &p->scratch[thread];
    const wf_query_run run = p->runs[item % a->n_per_head];
    const size_t kv_head = item / a->n_per_head;
    const float scale = 1 / sqrtf((float)s->key_size);
    size_t positions[WF_CHUNK_QUERIES];
    float *outputs[WF_CHUNK_QUERIES];
    for (size_t q = 0; q < run.count; q++) {
        const size_t row = (run.first + q) / a->group, head = kv_head * a->group + (run.first + q) % a->group;
        scale_row(scratch->queries + q * s->key_size, p->qkv + row * p->qkv_width + head * s->key_size,
                  s->key_size, scale);
        positions[q] = p->rows[row].position;
        outputs[q] = p->attended + (row * s->n_heads + head) * s->value_size;
    }
    fold_chunks(a, scratch, p->rows[run.first / a->group].pages, kv_head, positions, run.count);
    for (size_t q = 0; q < run.count; q++)
        scale_row(outputs[q], scratch->total.values + q * p->cache->value_stride, s->value_size,
                  1 / scratch->total.sum[q]);
}

void wf_attention(wf_pass *p, size_t layer) {
    const wf_shape *s = &p->net->shape;
    attention a = {p, layer, s->n_heads / s->n_kv_heads, wf_div_up(p->n_rows, STORED_TOGETHER)};
    const size_t row_bytes = p->qkv_width * sizeof(float) + p->cache->layer_bytes / WF_CHUNK;
    wf_profile_entry store = {.op = "cache_store",
                              .kernel = p->cache->key_type == WF_F16 ? p->ops->to_f16.name : "copy",
                              .bytes = (double)(p->n_rows * row_bytes)};
    if (p->net->rope.n_dims) {
        store.op = "rope+cache_store";
        store.kernel = p->ops->rope.name;
    }
    wf_pass_run(p, store_item, &a, s->n_kv_heads * a.n_per_head, &store);

    if (layer + 1 == s->n_layers) keep_rows_that_want_logits(p);
    wf_profile_entry attend = {.op = "attention", .kernel = p->ops->attend.name};
    for (size_t r = 0; p->profile && r < p->n_rows; r++)
        attend.macs += (double)((p->rows[r].position + 1) * s->n_heads * (s->key_size + s->value_size));
    a.n_per_head = find_runs(p, a.group);
    wf_pass_run(p, attend_item, &a, s->n_kv_heads * a.n_per_head, &attend);
}
