// Writing GGUF, version 3.
#pragma once

#include "format/gguf/read.h"
#include "format/output.h"

// Writes all that precedes the tensors' data. The caller then writes each tensor's rows, in this order, and
// pads each to WF_GGUF_ALIGNMENT. A `general.alignment` among the keys must have that value.
void wf_gguf_write_header(wf_output *out, const wf_metadata *metadata, const wf_tensor *tensors,
                          size_t n_tensors);
