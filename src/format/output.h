// A file that appears under its name only when it is complete.
#pragma once

#include "format/file.h"

#include <stdio.h>

typedef struct {
    const char *path;
    char target[WF_PATH_BYTES]; // where `path` leads, after its links
    char temporary[WF_PATH_BYTES];
    enum { WF_OUTPUT_NEW, WF_OUTPUT_RENAMED, WF_OUTPUT_COPIED } placing;
    FILE *stream;
    size_t n_bytes;
    int failure; // the errno of the first write that failed
} wf_output;

// Fails unless `path` leads to a regular file that may be written, or to a free name, in a writable folder.
weft_status wf_output_locate(char target[WF_PATH_BYTES], const char *path, weft_error *err);
// `path` is borrowed. A file that is replaced keeps its mode, its owner and its links of both kinds.
weft_status wf_output_open(wf_output *out, const char *path, weft_error *err);
// A failed write makes later ones do nothing; wf_output_status and wf_output_close report it.
void wf_output_write(wf_output *out, const void *bytes, size_t n_bytes);
// Writes zeros up to a multiple of `alignment`.
void wf_output_pad(wf_output *out, size_t alignment);
weft_status wf_output_status(const wf_output *out, weft_error *err);
// If `status` is WEFT_OK, puts the file on disk and in place; otherwise removes it. A whole file that cannot
// be put in place stays under its temporary name, which the message gives.
weft_status wf_output_close(wf_output *out, weft_status status, weft_error *err);
