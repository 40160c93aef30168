// Gemma 4's per-layer embeddings: a token brings each layer a short vector, which gates a small extra block.
#pragma once

#include "model/layers/layers.h"

typedef struct {
    size_t size; // of one layer's vector
    const wf_matrix *table, *projection;
    wf_norm norm;
} wf_layer_inputs;

typedef struct {
    size_t offset; // in a row of the pass's layer_inputs
    const wf_matrix *gate, *projection;
    wf_norm norm;
} wf_layer_input;

// NULL if the model has none.
const wf_layer_inputs *wf_load_layer_inputs(wf_loader *ld);
wf_layer_input wf_load_layer_input(wf_loader *ld, const wf_layer_inputs *inputs);

// layer_inputs = (norm(P x / sqrt(width)) + table[token] * sqrt(size)) / sqrt(2), from the embedding in `x`
void wf_embed_layer_inputs(wf_pass *p, const wf_layer_inputs *inputs);
// x += norm(P (gelu(G x) * the layer's input))
void wf_add_layer_input(wf_pass *p, const wf_layer_input *input);
