// How much an error in each column of a model's matrices matters.
#pragma once

#include "format/source.h"

typedef struct {
    wf_metadata *columns; // floats, under each tensor's name
    size_t n_measured;    // tensors that an importance matrix covers
} wf_importance;

// `imatrix_path` may be NULL. `out` starts zeroed; free its `columns`, after a failure too.
weft_status wf_importance_init(wf_importance *out, const wf_source *source, const char *imatrix_path,
                               weft_error *err);
// A value for each column, for each expert that the tensor stacks. NULL if nothing is known.
const float *wf_importance_of(const wf_importance *importance, const wf_tensor *t);
