// Measures an importance matrix: how large the inputs are that each column of each weight matrix meets.
#pragma once

#include "base/error.h"

typedef struct {
    weft_engine_options engine; // `n_context` is a chunk's length
    const char *text;
    size_t n_bytes;
    const char *text_name;     // noted in the file
    size_t max_chunks;         // at least 1
    const char *output;        // appears only when it is complete
    weft_progress_fn progress; // may be NULL
    void *progress_user;
} wf_imatrix_options;

weft_status wf_imatrix_measure(size_t *n_tokens_seen, const weft_model *model,
                               const wf_imatrix_options *options, weft_error *err);
