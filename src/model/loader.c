#include "model/loader.h"

#include "base/size.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Far above any real model, and low enough that products of two cannot overflow.
enum { LARGEST_SIZE = 1 << 26 };

struct wf_allocation {
    struct wf_allocation *next;
    max_align_t memory[];
};

typedef struct {
    char text[96];
} full_name;

static full_name key_name(const wf_loader *ld, const char *key) {
    full_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", ld->net->architecture->name, key);
    return name;
}

static full_name tensor_name(const wf_loader *ld, const char *stem, const char *suffix) {
    full_name name;
    if (ld->layer == WF_NO_LAYER)
        snprintf(name.text, sizeof name.text, "%s.%s", stem, suffix);
    else
        snprintf(name.text, sizeof name.text, "blk.%zu.%s.%s", ld->layer, stem, suffix);
    return name;
}

void *wf_load_memory(wf_loader *ld, size_t count, size_t size) {
    if (ld->status != WEFT_OK) return NULL;
    struct wf_allocation *a = calloc(1, sizeof *a + count * size);
    if (!a) {
        ld->status = wf_fail_memory(ld->err, "loading the model");
        return NULL;
    }
    a->next = ld->net->allocations;
    ld->net->allocations = a;
    return a->memory;
}

void wf_load_free(wf_network *net) {
    while (net->allocations) {
        struct wf_allocation *a = net->allocations;
        net->allocations = a->next;
        free(a);
    }
}

// Keys

static bool should_read(const wf_loader *ld, const full_name *key, bool required) {
    return ld->status == WEFT_OK && (required || wf_metadata_has(wf_source_metadata(ld->source), key->text));
}

size_t wf_load_size(wf_loader *ld, const char *key, int64_t fallback) {
    const full_name name = key_name(ld, key);
    int64_t value = fallback;
    if (should_read(ld, &name, fallback == WF_REQUIRED)) {
        ld->status = wf_metadata_int(wf_source_metadata(ld->source), name.text, &value, ld->err);
        if (value < (fallback != 0) || value > LARGEST_SIZE)
            wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' is %" PRId64 ", expected 1 to %d", name.text, value,
                         LARGEST_SIZE);
    }
    return ld->status == WEFT_OK ? (size_t)value : 1;
}

double wf_load_number(wf_loader *ld, const char *key, double fallback) {
    const full_name name = key_name(ld, key);
    double value = fallback;
    if (should_read(ld, &name, fallback == WF_REQUIRED)) {
        ld->status = wf_metadata_float(wf_source_metadata(ld->source), name.text, &value, ld->err);
        if (!isfinite(value) || value < 0)
            wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' is %g, expected a finite number that is not negative",
                         name.text, value);
    }
    return ld->status == WEFT_OK ? value : 1;
}

const char *wf_load_text(wf_loader *ld, const char *key, const char *fallback) {
    const full_name name = key_name(ld, key);
    const char *value = fallback;
    if (should_read(ld, &name, false))
        ld->status = wf_metadata_text(wf_source_metadata(ld->source), name.text, &value, ld->err);
    return ld->status == WEFT_OK ? value : fallback;
}

// Tensors

bool wf_load_has(const wf_loader *ld, const char *name) {
    return wf_source_find(ld->source, tensor_name(ld, name, "weight").text) != NULL;
}

static const wf_tensor *take(wf_loader *ld, full_name name, size_t n_rows, size_t n_cols,
                             bool more_rows_fit) {
    if (ld->status != WEFT_OK) return NULL;
    const wf_tensor *t = wf_source_find(ld->source, name.text);
    if (!t) {
        wf_load_fail(ld, WEFT_BAD_MODEL, "tensor '%s' is missing", name.text);
        return NULL;
    }
    if (t->n_cols != n_cols || (more_rows_fit ? t->n_rows < n_rows : t->n_rows != n_rows)) {
        wf_load_fail(ld, WEFT_BAD_MODEL, "tensor '%s' has the shape %zu x %zu, expected %zu x %zu", name.text,
                     t->n_cols, t->n_rows, n_cols, more_rows_fit ? wf_max(n_rows, t->n_rows) : n_rows);
        return NULL;
    }
    return ld->used[ld->n_used++] = t;
}

static const float *take_floats(wf_loader *ld, full_name name, size_t n) {
    const wf_tensor *t = take(ld, name, 1, n, false);
    float *values = wf_load_memory(ld, n, sizeof *values);
    void *scratch = values ? malloc(t->row_bytes) : NULL;
    if (!scratch) {
        wf_load_fail(ld, WEFT_NO_MEMORY, "out of memory loading tensor '%s'", name.text);
        return NULL;
    }
    wf_decode(values, wf_tensor_rows(t, 0, 1, scratch), t->type, n);
    wf_tensor_release(t, 0, 1);
    free(scratch);
    return values;
}

const float *wf_load_vector(wf_loader *ld, const char *name, size_t n) {
    return take_floats(ld, tensor_name(ld, name, "weight"), n);
}

static wf_matrix *take_matrix(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols, bool is_table) {
    const wf_tensor *t = take(ld, tensor_name(ld, name, "weight"), n_rows, n_cols, is_table);
    wf_matrix *m = wf_load_memory(ld, 1, sizeof *m);
    if (!m) return NULL;
    *m = (wf_matrix){.tensor = t,
                     .kernel = ld->net->kernels.matmul[t->type],
                     .n_panels = wf_div_up(t->n_rows, WF_PANEL_ROWS),
                     .panel_bytes = WF_PANEL_ROWS * t->row_bytes,
                     .multiplied = !is_table,
                     .next = ld->net->matrices};
    return ld->net->matrices = m;
}

const wf_matrix *wf_load_matrix(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    wf_matrix *m = take_matrix(ld, name, n_rows, n_cols, false);
    const full_name bias = tensor_name(ld, name, "bias");
    if (m && wf_source_find(ld->source, bias.text)) m->bias = take_floats(ld, bias, n_rows);
    return m;
}

const wf_matrix *wf_load_table(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    return take_matrix(ld, name, n_rows, n_cols, true);
}

wf_norm wf_load_rms_norm(wf_loader *ld, const char *name) {
    const float eps = (float)wf_load_number(ld, "attention.layer_norm_rms_epsilon", WF_REQUIRED);
    return (wf_norm){.kind = WF_RMS_NORM, .gain = wf_load_vector(ld, name, ld->net->shape.width), .eps = eps};
}

wf_norm wf_load_layer_norm(wf_loader *ld, const char *name) {
    wf_norm norm = {.kind = WF_LAYER_NORM,
                    .eps = (float)wf_load_number(ld, "attention.layer_norm_epsilon", WF_REQUIRED)};
    norm.gain = wf_load_vector(ld, name, ld->net->shape.width);
    norm.bias = take_floats(ld, tensor_name(ld, name, "bias"), ld->net->shape.width);
    return norm;
}

void wf_load_transformer(wf_loader *ld) {
    wf_network *net = ld->net;
    wf_shape *s = &net->shape;
    s->n_layers = wf_load_size(ld, "block_count", WF_REQUIRED);
    s->n_context = wf_load_size(ld, "context_length", WF_REQUIRED);
    s->width = wf_load_size(ld, "embedding_length", WF_REQUIRED);
    s->ffn_width = wf_load_size(ld, "feed_forward_length", WF_REQUIRED);
    s->n_heads = wf_load_size(ld, "attention.head_count", WF_REQUIRED);
    s->n_kv_heads = wf_load_size(ld, "attention.head_count_kv", (int64_t)s->n_heads);
    const int64_t head_size = (int64_t)wf_max(s->width / s->n_heads, 1);
    s->key_size = wf_load_size(ld, "attention.key_length", head_size);
    s->value_size = wf_load_size(ld, "attention.value_length", head_size);
    if (s->n_heads % s->n_kv_heads != 0)
        wf_load_fail(
            ld, WEFT_BAD_MODEL,
            "the %zu heads (attention.head_count) cannot share %zu key heads (attention.head_count_kv)",
            s->n_heads, s->n_kv_heads);
    const size_t n_tensors = wf_source_tensor_count(ld->source);
    if (s->n_layers > n_tensors)
        wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' says %zu layers, but there are only %zu tensors",
                     key_name(ld, "block_count").text, s->n_layers, n_tensors);

    wf_matrix *embedding = take_matrix(ld, "token_embd", 1, s->width, true);
    if (!embedding) return;
    s->n_vocab = embedding->tensor->n_rows;
    embedding->multiplied = !wf_load_has(ld, "output");
    net->token_embd = embedding;
    net->output = embedding->multiplied ? embedding : wf_load_matrix(ld, "output", s->n_vocab, s->width);
}
