// An attention layer's settings and weights.
#include "model/layers/attention.h"
#include "model/loading/loader.h"

#include <math.h>

// Far above any real model, and low enough that a page's size cannot overflow.
static const size_t MOST_CACHED = (size_t)1 << 32;

wf_attention wf_describe_attention(wf_loader *ld, const wf_rope *rope) {
    wf_attention a = {.layer = ld->layer,
                      .input_width = ld->net->shape.width,
                      .is_in_head = ld->net->drafting.target != NULL};
    a.n_heads = wf_load_layer_size(ld, "attention.head_count", WF_REQUIRED);
    a.n_kv_heads = wf_load_layer_size(ld, "attention.head_count_kv", (int64_t)a.n_heads);
    a.key_size = wf_load_head_size(ld, "attention.key_length");
    a.value_size = wf_load_head_size(ld, "attention.value_length");
    a.scale = (float)wf_load_number(ld, "attention.scale", 0);
    if (rope && wf_load_layer_flag(ld, "attention.rope_pattern", true)) a.rope = rope;
    return a;
}

size_t wf_load_window(wf_loader *ld, size_t period) {
    static const char PATTERN[] = "attention.sliding_window_pattern";
    const size_t window = wf_load_size(ld, "attention.sliding_window", 0);
    if (wf_load_is_array(ld, PATTERN)) return wf_load_layer_flag(ld, PATTERN, false) ? window : 0;
    period = wf_load_size(ld, PATTERN, (int64_t)period);
    return period == 0 || (ld->layer + 1) % period != 0 ? window : 0;
}

void wf_load_head_norms(wf_loader *ld, wf_attention *a) {
    a->q_norm = wf_load_rms_norm_of(ld, "attn_q_norm", a->key_size);
    if (!a->borrowed) a->k_norm = wf_load_rms_norm_of(ld, "attn_k_norm", a->key_size);
}

static void check_shape(wf_loader *ld, const wf_attention *a) {
    if (a->n_heads % a->n_kv_heads != 0)
        wf_load_fail(
            ld, WEFT_BAD_MODEL,
            "the %zu heads (attention.head_count) cannot share %zu key heads (attention.head_count_kv)",
            a->n_heads, a->n_kv_heads);
    if (a->rope && a->rope->n_dims > a->key_size)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "RoPE cannot turn %zu values (rope.dimension_count) of a head of %zu", a->rope->n_dims,
                     a->key_size);
    const wf_attention *b = a->borrowed;
    if (b && (b->n_kv_heads != a->n_kv_heads || b->key_size != a->key_size ||
              b->value_size != a->value_size || b->window != a->window))
        wf_load_fail(ld, WEFT_BAD_MODEL, "layer %zu shares the keys of layer %zu, which has another shape",
                     a->layer, b->layer);
}

static void load_matrices(wf_loader *ld, wf_attention *a) {
    static const char *const NAMES[] = {"attn_q", "attn_k", "attn_v"};
    const size_t width = ld->net->shape.width;
    const size_t n_rows[] = {a->n_heads * wf_query_stride(a), a->n_kv_heads * a->key_size,
                             a->n_kv_heads * a->value_size};
    a->n_parts = a->borrowed ? 1 : a->keys_as_values ? 2 : 3;
    for (size_t i = 0; i < a->n_parts; i++) a->qkv_width += n_rows[i];
    if (!wf_load_has(ld, "attn_q") && !wf_load_has(ld, "attn_k")) {
        // A layer that borrows its keys and values may still have rows for them, which nothing reads.
        const size_t n_stored = a->borrowed ? n_rows[0] + n_rows[1] + n_rows[2] : a->qkv_width;
        a->n_parts = 1;
        a->parts[0] = wf_load_first_rows(ld, "attn_qkv", a->qkv_width, n_stored, a->input_width);
    } else {
        for (size_t i = 0; i < a->n_parts; i++)
            a->parts[i] = wf_load_matrix(ld, NAMES[i], n_rows[i], a->input_width);
    }
    a->output = wf_load_matrix(ld, "attn_output", width, a->n_heads * a->value_size);
}

static void reserve_cache(wf_needs *needs, wf_attention *a) {
    wf_cached *total = wf_has_window_pages(a) ? &needs->windowed : &needs->whole;
    // No later pass reads an encoder's keys, so all such layers use one place.
    if (!a->bidirectional || a->is_in_head) a->cached_before = *total;
    const wf_cached before = a->cached_before,
                    own = wf_cached_heads(a->n_kv_heads, a->key_size, a->value_size);
    wf_raise(&total->keys, before.keys + own.keys);
    wf_raise(&total->values, before.values + own.values);
    wf_raise(&total->key_groups, before.key_groups + own.key_groups);
    wf_raise(&total->value_groups, before.value_groups + own.value_groups);
    wf_raise(&needs->window, a->window);
    needs->last_storing_layer = a->layer;
}

void wf_reserve_attention(wf_needs *needs, wf_attention *a) {
    if (a->borrowed)
        a->cached_before = a->borrowed->cached_before;
    else
        reserve_cache(needs, a);
    wf_raise(&needs->qkv, a->qkv_width);
    wf_raise(&needs->attended, a->n_heads * a->value_size);
    wf_raise(&needs->n_heads, a->n_heads);
    wf_raise(&needs->key_size, a->key_size);
    wf_raise(&needs->value_size, a->value_size);
}

void wf_load_attention(wf_loader *ld, wf_attention *a) {
    check_shape(ld, a);
    load_matrices(ld, a);
    if (a->scale == 0) a->scale = 1 / sqrtf((float)a->key_size);
    wf_needs *needs = &ld->net->needs;
    wf_reserve_attention(needs, a);
    const wf_cached *total = wf_has_window_pages(a) ? &needs->windowed : &needs->whole;
    if (total->keys + total->values > MOST_CACHED)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "a token's keys and values take over %zu numbers", MOST_CACHED);
}
