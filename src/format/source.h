// A model's files, whether GGUF or a Hugging Face folder, as one validated view under GGUF's keys and tensor
// names. An open source is immutable, and any thread may read it.
#pragma once

#include "format/metadata.h"
#include "format/weights/types.h"

typedef struct wf_source wf_source;

typedef struct wf_tensor {
    const char *name;
    wf_type type;
    size_t n_dims, dims[4]; // innermost first; the unused ones are 1
    size_t n_cols, n_rows;  // dims[0], and the product of the rest; neither is 0
    size_t row_bytes;
} wf_tensor;

// The message of a failure names the file.
weft_status wf_source_open(wf_source **out, const char *path, weft_error *err);
void wf_source_free(wf_source *source);

// For a folder that is about to be downloaded. The first fails if a file of that name, at its top, would have
// the folder refused. The second fails if its config.json would, and needs no other file.
weft_status wf_folder_check_name(const char *name, weft_error *err);
weft_status wf_folder_check_config(const char *folder, weft_error *err);

const wf_metadata *wf_source_metadata(const wf_source *source);
// A sentence about parts of the files that the view leaves out, such as a vision encoder; or NULL.
const char *wf_source_note(const wf_source *source);
size_t wf_source_tensor_count(const wf_source *source);
const wf_tensor *wf_source_tensor(const wf_source *source, size_t index);
// NULL if there is none of that name.
const wf_tensor *wf_source_find(const wf_source *source, const char *name);

// A run of rows, one after another, with no promise of alignment. They are in the mapped file, or in
// `scratch` (room for n_rows * row_bytes) if the file stores them in another order.
const void *wf_tensor_rows(const wf_tensor *t, size_t first_row, size_t n_rows, void *scratch);
// Drops the tensor's file pages behind those rows from this process's memory. They stay readable.
void wf_tensor_release(const wf_tensor *t, size_t first_row, size_t n_rows);
// Keeps the tensor's file pages in memory. Sets errno if it fails.
bool wf_tensor_lock(const wf_tensor *t);
