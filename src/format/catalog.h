// The inside of a source, for the readers that fill it.
#pragma once

#include "format/bounds.h"
#include "format/tensor.h"

struct wf_source {
    wf_metadata *metadata;
    wf_file *files;
    size_t n_files;
    wf_stored_tensor *tensors;
    size_t n_tensors, capacity;
    const wf_stored_tensor **by_name;
    char note[256];
};

// Maps a file for as long as the source lives.
weft_status wf_catalog_map(wf_file *out, wf_source *source, const char *path, weft_error *err);
// Copies a measured tensor and its name; its data too, if it has some and no file. The copy gets
// `n_pieces` zeroed pieces, for the caller to fill.
weft_status wf_catalog_add(wf_source *source, const wf_stored_tensor *tensor, weft_error *err);
// Takes back all but the first `n_tensors`.
void wf_catalog_truncate(wf_source *source, size_t n_tensors);
// After the last tensor: refuses repeated names and overlaps, and prepares wf_source_find.
weft_status wf_catalog_index(wf_source *source, weft_error *err);
