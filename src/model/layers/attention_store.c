// From the projections to the cache: each head's norm and rotary positions, and the store.
#include "kernel/quant_cache.h"
#include "model/layers/attention.h"
#include "model/layers/rope.h"

#include <string.h>

enum { STORED_TOGETHER = 32 }; // rows in an item: their F16 keys fill a cache line

typedef struct {
    const wf_pass *pass;
    const wf_attention *attention;
    size_t n_per_head; // items
} storing;

static void store_key(const wf_pass *p, uint8_t *keys, size_t slot, const float *key, size_t n,
                      uint16_t *halves) {
    if (p->cache->key_type == WF_Q8_0) {
        wf_store_quant_key(keys, slot, key, n);
    } else if (p->cache->key_type == WF_F32) {
        for (size_t d = 0; d < n; d++) ((float *)keys)[d * WF_CHUNK + slot] = key[d];
    } else {
        p->ops->to_f16.run(halves, key, n);
        for (size_t d = 0; d < n; d++) ((uint16_t *)keys)[d * WF_CHUNK + slot] = halves[d];
    }
}

static void store_value(const wf_pass *p, uint8_t *values, size_t slot, const float *value, size_t n) {
    const size_t at = slot * wf_value_stride(n);
    if (p->cache->value_type == WF_Q8_0)
        wf_store_quant_value(values, slot, value, n);
    else if (p->cache->value_type == WF_F32)
        memcpy((float *)values + at, value, n * sizeof *value);
    else
        p->ops->to_f16.run((uint16_t *)values + at, value, n);
}

static void norm_and_turn(const wf_pass *p, const wf_attention *a, float *head, const wf_norm *norm,
                          const wf_row *row) {
    wf_norm_row(p->ops, head, head, norm, a->key_size);
    if (a->rope) wf_rope_turn(p, a->rope, head, row);
}

static void store_row(const wf_pass *p, const wf_attention *a, size_t r, size_t head, size_t thread) {
    const wf_row *row = &p->rows[r];
    if (a->borrowed || (row->is_replay && !a->window)) return;
    const wf_head_place place = wf_place_head(p->cache, a, head);
    float *scratch = p->scratch[thread].queries;
    float *keys = p->qkv + r * a->qkv_width + a->n_heads * wf_query_stride(a),
          *key = keys + head * a->key_size;
    const float *value = a->keys_as_values ? key : keys + a->n_kv_heads * a->key_size + head * a->value_size;
    uint8_t *page = wf_head_page(place, &row->spans[row->position / WF_CHUNK]);
    const size_t slot = row->position % WF_CHUNK;
    store_value(p, page + place.values, slot, wf_norm_row(p->ops, scratch, value, &a->v_norm, a->value_size),
                a->value_size);
    norm_and_turn(p, a, key, &a->k_norm, row);
    store_key(p, page + place.keys, slot, key, a->key_size, (uint16_t *)scratch);
}

static void store_item(void *context, size_t item, size_t thread) {
    const storing *job = context;
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const size_t head = item / job->n_per_head, first = item % job->n_per_head * STORED_TOGETHER;
    const size_t group = a->n_heads / a->n_kv_heads;
    for (size_t r = first; r < wf_min(first + STORED_TOGETHER, p->n_rows); r++) {
        for (size_t h = head * group; h < (head + 1) * group; h++)
            norm_and_turn(p, a, p->qkv + r * a->qkv_width + h * wf_query_stride(a), &a->q_norm, &p->rows[r]);
        store_row(p, a, r, head, thread);
    }
}

void wf_store_head(const wf_pass *p, const wf_attention *a, size_t head, size_t thread) {
    store_row(p, a, 0, head, thread);
}

void wf_turn_query(const wf_pass *p, const wf_attention *a, float *query) {
    norm_and_turn(p, a, query, &a->q_norm, p->rows);
}

void wf_store_heads(wf_pass *p, const wf_attention *a) {
    storing job = {p, a, wf_div_up(p->n_rows, STORED_TOGETHER)};
    const size_t head_bytes =
        wf_cached_bytes(p->cache, wf_cached_heads(1, a->key_size, a->value_size)) / WF_CHUNK;
    wf_profile_entry op = {
        .op = "cache_store",
        .kernel = p->cache->key_type == WF_F16   ? p->ops->to_f16.name
                  : p->cache->key_type == WF_F32 ? "copy"
                                                 : "wf_store_quant_key",
        .bytes = (double)(p->n_rows * (a->qkv_width * sizeof(float) + a->n_kv_heads * head_bytes))};
    if (a->rope) {
        op.op = "rope+cache_store";
        op.kernel = a->rope->pairing == WF_HALVES ? p->ops->rope_halves.name : p->ops->rope.name;
    }
    wf_pass_run(p, store_item, &job, a->n_kv_heads * job.n_per_head, &op);
}

void wf_attend_store(wf_pass *p, wf_input in, const wf_attention *a) {
    wf_attention rest = *a;
    const size_t n_skipped = a->n_parts > 1; // the queries, unless one matrix has all
    if (n_skipped) {
        rest.qkv_width -= a->n_heads * wf_query_stride(a);
        rest.n_heads = 0;
    }
    wf_project_parts(p, "attn_kv", p->qkv, in, a->parts + n_skipped, a->n_parts - n_skipped);
    wf_store_heads(p, &rest);
}
