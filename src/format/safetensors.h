// The safetensors files of a Hugging Face folder, sharded or not.
#pragma once

#include "format/catalog.h"

// Lists the tensors in `listing`, under their own names, and indexes it. `owner` keeps the files mapped.
// Tensors whose names end in one of `ignored` (which ends with NULL) are left out, whatever their type.
weft_status wf_safetensors_read(wf_source *listing, wf_source *owner, const char *folder,
                                const char *const *ignored, weft_error *err);
