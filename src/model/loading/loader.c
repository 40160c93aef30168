#include "model/loading/loader.h"

#include "base/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wf_allocation {
    struct wf_allocation *next;
    max_align_t memory[];
};

typedef struct {
    char text[96];
} full_name;

static full_name tensor_name(const wf_loader *ld, const char *stem, const char *suffix) {
    full_name name;
    const int at =
        ld->layer == WF_NO_LAYER ? 0 : snprintf(name.text, sizeof name.text, "blk.%zu.", ld->layer);
    snprintf(name.text + at, sizeof name.text - (size_t)at, "%s%s%s", stem, suffix ? "." : "",
             suffix ? suffix : "");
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

void *wf_load_layers(wf_loader *ld, size_t layer_bytes) {
    void *layers = wf_load_memory(ld, ld->net->shape.n_layers, layer_bytes);
    ld->net->layers = layers;
    return layers;
}

bool wf_load_next_layer(wf_loader *ld) {
    ld->layer = ld->layer == WF_NO_LAYER ? 0 : ld->layer + 1;
    if (ld->layer == ld->net->shape.n_layers || ld->status != WEFT_OK) ld->layer = WF_NO_LAYER;
    return ld->layer != WF_NO_LAYER;
}

size_t wf_load_state(wf_loader *ld, size_t n_floats) {
    static const size_t LARGEST_STATE = (size_t)1 << 32;
    wf_needs *needs = &ld->net->needs;
    const size_t offset = needs->state;
    needs->state += wf_round_up(wf_max(n_floats, 1), WF_PARTIALS); // threads then share no cache line
    needs->last_storing_layer = ld->layer;
    if (n_floats > LARGEST_STATE || needs->state > LARGEST_STATE)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the recurrent state takes over %zu numbers", LARGEST_STATE);
    return offset;
}

size_t wf_load_record(wf_loader *ld, size_t n_floats) {
    const size_t offset = ld->net->needs.record;
    ld->net->needs.record += wf_round_up(n_floats, WF_PARTIALS);
    return offset;
}

// Tensors

bool wf_load_has(const wf_loader *ld, const char *name) {
    return wf_source_find(ld->source, tensor_name(ld, name, "weight").text) != NULL;
}

bool wf_load_has_bias(const wf_loader *ld, const char *name) {
    return wf_source_find(ld->source, tensor_name(ld, name, "bias").text) != NULL;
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

void wf_load_skip(wf_loader *ld, const char *name) {
    const wf_tensor *t = wf_source_find(ld->source, tensor_name(ld, name, "weight").text);
    if (t && ld->status == WEFT_OK) ld->used[ld->n_used++] = t;
}

void wf_load_skip_layer(wf_loader *ld) {
    const full_name prefix = tensor_name(ld, "", NULL);
    for (size_t i = 0; ld->status == WEFT_OK && i < wf_source_tensor_count(ld->source); i++) {
        const wf_tensor *t = wf_source_tensor(ld->source, i);
        if (strncmp(t->name, prefix.text, strlen(prefix.text)) == 0) ld->used[ld->n_used++] = t;
    }
}

const float *wf_load_floats(wf_loader *ld, const char *name, const char *suffix, size_t n_rows,
                            size_t n_cols) {
    const wf_tensor *t = take(ld, tensor_name(ld, name, suffix), n_rows, n_cols, false);
    float *values = wf_load_memory(ld, n_rows * n_cols, sizeof *values);
    if (!values) return NULL;
    void *scratch = malloc(n_rows * t->row_bytes);
    if (!scratch) {
        wf_load_fail(ld, WEFT_NO_MEMORY, "out of memory loading tensor '%s'", t->name);
        return NULL;
    }
    wf_decode(values, wf_tensor_rows(t, 0, n_rows, scratch), t->type, n_rows * n_cols);
    wf_tensor_release(t, 0, n_rows);
    free(scratch);
    return values;
}

const float *wf_load_vector(wf_loader *ld, const char *name, size_t n) {
    return wf_load_floats(ld, name, "weight", 1, n);
}

// Splits a tensor, which is NULL after a failure, into `count` matrices.
static wf_matrix *split(wf_loader *ld, const wf_tensor *t, size_t count, bool multiplied) {
    wf_matrix *matrices = wf_load_memory(ld, count, sizeof *matrices);
    for (size_t i = 0; matrices && i < count; i++) {
        const size_t n_rows = t->n_rows / count;
        matrices[i] = (wf_matrix){.tensor = t,
                                  .first_row = i * n_rows,
                                  .n_rows = n_rows,
                                  .n_siblings = count,
                                  .kernel = ld->net->kernels.matmul[t->type],
                                  .n_panels = wf_div_up(n_rows, WF_PANEL_ROWS),
                                  .panel_bytes = WF_PANEL_ROWS * t->row_bytes,
                                  .multiplied = multiplied,
                                  .next = ld->net->matrices};
        ld->net->matrices = &matrices[i];
    }
    return matrices;
}

const wf_matrix *wf_load_matrices(wf_loader *ld, const char *name, size_t count, size_t n_rows,
                                  size_t n_cols) {
    wf_matrix *matrices =
        split(ld, take(ld, tensor_name(ld, name, "weight"), count * n_rows, n_cols, false), count, true);
    const wf_tensor *t = wf_source_find(ld->source, tensor_name(ld, name, "bias").text);
    if (!t && !ld->requires_biases) return matrices;
    const size_t n_bias_rows = t && t->n_rows > 1 ? count : 1;
    const float *bias = wf_load_floats(ld, name, "bias", n_bias_rows, count * n_rows / n_bias_rows);
    for (size_t i = 0; bias && i < count; i++) matrices[i].bias = bias + i * n_rows;
    return matrices;
}

const wf_matrix *wf_load_matrix(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    return wf_load_matrices(ld, name, 1, n_rows, n_cols);
}

const wf_matrix *wf_load_first_rows(wf_loader *ld, const char *name, size_t n_used, size_t n_rows,
                                    size_t n_cols) {
    wf_matrix *m = (wf_matrix *)wf_load_matrix(ld, name, n_rows, n_cols);
    if (!m) return NULL;
    m->n_rows = n_used;
    m->n_panels = wf_div_up(n_used, WF_PANEL_ROWS);
    return m;
}

static wf_matrix *take_table(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    return split(ld, take(ld, tensor_name(ld, name, "weight"), n_rows, n_cols, true), 1, false);
}

const wf_matrix *wf_load_table(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    return take_table(ld, name, n_rows, n_cols);
}

const float *wf_load_constant(wf_loader *ld, float value, size_t n) {
    float *values = wf_load_memory(ld, n, sizeof *values);
    for (size_t i = 0; values && i < n; i++) values[i] = value;
    return values;
}

wf_norm wf_load_rms_norm_of(wf_loader *ld, const char *name, size_t n) {
    const float eps = (float)wf_load_number(ld, "attention.layer_norm_rms_epsilon", WF_REQUIRED);
    return (wf_norm){.kind = WF_RMS_NORM,
                     .gain = name ? wf_load_vector(ld, name, n) : wf_load_constant(ld, 1, n),
                     .eps = eps};
}

wf_norm wf_load_rms_norm(wf_loader *ld, const char *name) {
    return wf_load_rms_norm_of(ld, name, ld->net->shape.width);
}

wf_norm wf_load_layer_norm(wf_loader *ld, const char *name) {
    wf_norm norm = {.kind = WF_LAYER_NORM,
                    .eps = (float)wf_load_number(ld, "attention.layer_norm_epsilon", WF_REQUIRED)};
    norm.gain = wf_load_vector(ld, name, ld->net->shape.width);
    norm.bias = wf_load_floats(ld, name, "bias", 1, ld->net->shape.width);
    return norm;
}

void wf_load_transformer(wf_loader *ld) {
    wf_network *net = ld->net;
    wf_shape *s = &net->shape;
    s->n_layers = wf_load_size(ld, "block_count", WF_REQUIRED);
    s->n_context = wf_load_size(ld, "context_length", WF_REQUIRED);
    s->width = wf_load_size(ld, "embedding_length", WF_REQUIRED);
    const size_t n_tensors = wf_source_tensor_count(ld->source);
    if (s->n_layers > n_tensors)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "key '%s.block_count' says %zu layers, but there are only %zu tensors",
                     net->architecture->name, s->n_layers, n_tensors);

    wf_matrix *embedding = take_table(ld, "token_embd", 1, s->width);
    if (!embedding) return;
    s->n_vocab = embedding->tensor->n_rows;
    embedding->multiplied = !wf_load_has(ld, "output");
    net->token_embd = embedding;
    net->output = embedding->multiplied ? embedding : wf_load_matrix(ld, "output", s->n_vocab, s->width);
}
