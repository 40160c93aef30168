// Reads an architecture's keys and tensors. The first failure sticks, and every later call does nothing and
// returns a harmless value, so that a loader reads as a list.
#pragma once

#include "model/network.h"

struct wf_loader {
    wf_network *net;
    const wf_source *source;
    const weft_model_options *options;
    size_t stretched_context; // what the options' YaRN makes of the model's context, or 0
    size_t layer;             // whose tensors are meant: WF_NO_LAYER, or N for the prefix "blk.N."
    bool requires_biases;     // a matrix without one is an error
    bool yarn_is_unrounded; // where the file does not say whether YaRN's ramp starts and ends on whole pairs
    const wf_tensor **used;
    size_t n_used;
    uint64_t read_keys; // a bit for each of those that wf_load_refuse_unread watches
    weft_status status;
    weft_error *err;
};

#define WF_NO_LAYER SIZE_MAX
#define WF_REQUIRED (-1)

#define wf_load_fail(ld, code, ...)                                                                          \
    do {                                                                                                     \
        if ((ld)->status == WEFT_OK) (ld)->status = wf_fail((ld)->err, code, __VA_ARGS__);                   \
    } while (0)

// Zeroed memory that the network owns. NULL after any failure.
void *wf_load_memory(wf_loader *ld, size_t count, size_t size);
// Frees all of it.
void wf_load_free(wf_network *net);

// The network's `layers`, zeroed. Fill them in `while (wf_load_next_layer(ld))`, which ends at a failure.
void *wf_load_layers(wf_loader *ld, size_t layer_bytes);
bool wf_load_next_layer(wf_loader *ld);

static inline void wf_raise(size_t *need, size_t at_least) {
    if (*need < at_least) *need = at_least;
}
// Reserves floats of a sequence's recurrent state for this layer, and returns their offset. They start as
// zeros.
size_t wf_load_state(wf_loader *ld, size_t n_floats);
// The same in a row's record; see wf_records.
size_t wf_load_record(wf_loader *ld, size_t n_floats);

// Keys are named without the architecture's prefix. `fallback` stands for an absent key, or is WF_REQUIRED.
size_t wf_load_size(wf_loader *ld, const char *key,
                    int64_t fallback); // positive, or 0 if that is the fallback
double wf_load_number(wf_loader *ld, const char *key, double fallback); // finite, and not negative
const char *wf_load_text(wf_loader *ld, const char *key, const char *fallback);
bool wf_load_flag(wf_loader *ld, const char *key, bool fallback);
// For keys that hold one value, or an array with one for each layer. Outside the layers, the first one's.
size_t wf_load_layer_size(wf_loader *ld, const char *key, int64_t fallback);
bool wf_load_layer_flag(wf_loader *ld, const char *key, bool fallback); // whether it is not 0
int32_t wf_load_item(wf_loader *ld, const char *key, size_t index);     // of an array of int32, or else 0
bool wf_load_is_array(const wf_loader *ld, const char *key);
// By default, the model's width shared out among its heads.
size_t wf_load_head_size(wf_loader *ld, const char *key);
// Fails on a key that would change the output, if the architecture has not read it.
void wf_load_refuse_unread(wf_loader *ld);
// The same for keys outside the architecture's prefix, which no architecture reads.
weft_status wf_refuse_foreign_keys(const wf_metadata *m, weft_error *err);

// Tensors are named without "blk.N." and ".weight".
bool wf_load_has(const wf_loader *ld, const char *name);
bool wf_load_has_bias(const wf_loader *ld, const char *name);
// Accepts a tensor, if it is there, that the model's definition does not use.
void wf_load_skip(wf_loader *ld, const char *name);
// The same for all tensors of the layer.
void wf_load_skip_layer(wf_loader *ld);
// `suffix` stands in place of "weight", and may be NULL for none.
const float *wf_load_floats(wf_loader *ld, const char *name, const char *suffix, size_t n_rows,
                            size_t n_cols);
const float *wf_load_vector(wf_loader *ld, const char *name, size_t n);
// `n` copies of a value, which no tensor holds.
const float *wf_load_constant(wf_loader *ld, float value, size_t n);
// With its bias, if the file has one.
const wf_matrix *wf_load_matrix(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols);
// The first `n_used` rows of a matrix of `n_rows`.
const wf_matrix *wf_load_first_rows(wf_loader *ld, const char *name, size_t n_used, size_t n_rows,
                                    size_t n_cols);
// An array of `count` matrices, which the tensor holds one after another.
const wf_matrix *wf_load_matrices(wf_loader *ld, const char *name, size_t count, size_t n_rows,
                                  size_t n_cols);
// A matrix whose rows are looked up. It may have more than `n_rows`.
const wf_matrix *wf_load_table(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols);
// These two are as wide as the model.
wf_norm wf_load_rms_norm(wf_loader *ld, const char *name);
wf_norm wf_load_layer_norm(wf_loader *ld, const char *name);
// With a NULL name, its gain is 1.
wf_norm wf_load_rms_norm_of(wf_loader *ld, const char *name, size_t n);

// The shape from the keys that all transformers have, then the token embedding and the output matrix.
void wf_load_transformer(wf_loader *ld);
