// Reads a batch's input a line at a time, so that its size does not matter.
#pragma once

#include "tools/text_file.h"

#include <sys/stat.h>

// Of the lines that are not blank, the `index`th of every `count`. Both start at 1.
typedef struct {
    size_t index, count;
} shard;

typedef struct {
    wf_file_text text; // UTF-8 if the file is, with no white space around it. The caller frees it
    size_t number;     // as an editor shows it
    size_t ordinal;    // among the lines that are not blank
    weft_error error;  // if its status is not WEFT_OK, why the line cannot be read
} input_line;

typedef struct {
    const char *path;
    FILE *stream;
    shard shard;
    size_t n_lines; // of the shard

    struct stat opened;
    size_t unit_bytes; // more than 1 in UTF-16 and UTF-32
    bool is_big_endian;
    size_t number, ordinal;
} batch_input;

// Counts the lines, and refuses a file in which none looks like a request. Close it after a failure too.
weft_status input_open(batch_input *in, const char *path, shard part, weft_error *err);
// The shard's next line. Its `number` is 0 after the last. Fails if the file has changed since it was opened.
weft_status input_next(batch_input *in, input_line *out, weft_error *err);
void input_close(batch_input *in);
