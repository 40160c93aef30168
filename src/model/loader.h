// Reads an architecture's keys and tensors. The first failure sticks, and every later call does nothing and
// returns a harmless value, so that a loader reads as a list.
#pragma once

#include "model/network.h"

struct wf_loader {
    wf_network *net;
    const wf_source *source;
    size_t layer; // whose tensors are meant: WF_NO_LAYER, or N for the prefix "blk.N."
    const wf_tensor **used;
    size_t n_used;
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

// Keys are named without the architecture's prefix. `fallback` stands for an absent key, or is WF_REQUIRED.
size_t wf_load_size(wf_loader *ld, const char *key,
                    int64_t fallback); // positive, or 0 if that is the fallback
double wf_load_number(wf_loader *ld, const char *key, double fallback); // finite, and not negative
const char *wf_load_text(wf_loader *ld, const char *key, const char *fallback);

// Tensors are named without "blk.N." and ".weight".
bool wf_load_has(const wf_loader *ld, const char *name);
const float *wf_load_vector(wf_loader *ld, const char *name, size_t n);
// With its bias, if the file has one.
const wf_matrix *wf_load_matrix(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols);
// A matrix whose rows are looked up. It may have more than `n_rows`.
const wf_matrix *wf_load_table(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols);
wf_norm wf_load_rms_norm(wf_loader *ld, const char *name);
wf_norm wf_load_layer_norm(wf_loader *ld, const char *name);

// The shape from the keys that all transformers have, then the token embedding and the output matrix.
void wf_load_transformer(wf_loader *ld);
void wf_load_rope(wf_loader *ld);
