// The safetensors files of a Hugging Face folder, sharded or not.
#pragma once

#include "format/catalog.h"

// Whether to leave a tensor out, whatever its type and shape.
typedef struct {
    bool (*skips)(void *context, const char *name);
    void *context;
} wf_tensor_filter;

// Lists the tensors in `listing`, under their own names, and indexes it. `owner` keeps the files mapped.
weft_status wf_safetensors_read(wf_source *listing, wf_source *owner, const char *folder,
                                wf_tensor_filter filter, weft_error *err);
