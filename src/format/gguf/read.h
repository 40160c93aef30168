// Reading GGUF, versions 2 and 3.
#pragma once

#include "format/catalog.h"

#define WF_GGUF_SIGNATURE "GGUF"

enum { WF_GGUF_VERSION = 3, WF_GGUF_ALIGNMENT = 32 }; // the alignment holds unless a key gives another

// Reads one file: its keys into `metadata`, its tensors into `source`. `*joined` tells whether another GGUF
// file follows the last tensor.
weft_status wf_gguf_read_file(wf_source *source, wf_metadata *metadata, bool *joined, const char *path,
                              weft_error *err);
// Reads a whole model, from its only file or from the first part of a split one.
weft_status wf_gguf_read(wf_source *source, const char *path, weft_error *err);
