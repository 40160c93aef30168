// Importance matrices in llama.cpp's files. For each column of a weight matrix, they hold the sum of the
// squares of the inputs that it met.
#pragma once

#include "format/output.h"
#include "format/source.h"

// Reads the GGUF form or the older binary one. `out` gets the sums as floats under each matrix's name:
// finite, not negative, and in no particular unit.
weft_status wf_imatrix_read(wf_metadata *out, const char *path, weft_error *err);

typedef struct {
    const wf_tensor *matrix;
    double *sums;   // [expert][column]
    double *counts; // of the inputs, for each expert; they follow the sums in one allocation
} wf_imatrix_entry;

// 1 for a plain matrix.
static inline size_t wf_stacked_experts(const wf_tensor *t) { return t->n_rows / t->dims[1]; }

typedef struct {
    wf_imatrix_entry *entries;
    size_t n_entries, n_chunks, chunk_tokens;
    const char *text_name;
} wf_imatrix;

// Writes the GGUF form.
weft_status wf_imatrix_write(wf_output *out, const wf_imatrix *imatrix, weft_error *err);
