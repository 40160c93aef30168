// Reads the text files that people write, as their editors save them.
#pragma once

#include "weft.h"

#include <stdio.h>

typedef struct {
    char *bytes;    // release with free, after a failure too
    size_t n_bytes; // a zero byte follows them
} wf_file_text;

// Turns a file as editors save it into UTF-8 with \n for line ends, and with no byte order mark. Binary data,
// and other encodings that have no such mark, are refused under `name`.
weft_status wf_decode_text(wf_file_text *text, const char *name, weft_error *err);
// A whole file: decoded if `as_text`, or else as it is.
weft_status wf_read_file(wf_file_text *out, const char *path, bool as_text, weft_error *err);
// The same for what is left of a stream. `out` starts zeroed.
weft_status wf_read_stream(wf_file_text *out, FILE *stream, const char *name, bool as_text, weft_error *err);
