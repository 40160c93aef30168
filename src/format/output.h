// A file that appears under its name only when it is complete.
#pragma once

#include "format/file.h"

#include <stdio.h>

typedef struct {
    const char *path;
    char temporary[WF_PATH_BYTES];
    FILE *stream;
    size_t n_bytes;
    int failure; // the errno of the first write that failed
} wf_output;

// `path` is borrowed. Only a regular file, or a link to one, is ever replaced.
weft_status wf_output_open(wf_output *out, const char *path, weft_error *err);
// A failed write makes later ones do nothing; wf_output_status and wf_output_close report it.
void wf_output_write(wf_output *out, const void *bytes, size_t n_bytes);
// Writes zeros up to a multiple of `alignment`.
void wf_output_pad(wf_output *out, size_t alignment);
weft_status wf_output_status(const wf_output *out, weft_error *err);
// If `status` is WEFT_OK, puts the file on disk and in place. Otherwise, or if that fails, removes it.
weft_status wf_output_close(wf_output *out, weft_status status, weft_error *err);
