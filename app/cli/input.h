// The text that -p, -f or --stdin gives.
#pragma once

#include "commands.h"

typedef struct {
    char *bytes; // release with free, after a failure too
    size_t n_bytes;
} input_text;

bool has_input(const settings *s);
// A file's bytes as they are, or -p with its escapes expanded if `escapes`. Empty if there is no input.
weft_status read_input(input_text *out, const settings *s, bool escapes, weft_error *err);
// The same, but as llama.cpp reads a prompt: a file loses one final newline. A UTF-16 file is refused.
weft_status read_prompt(input_text *out, const settings *s, bool escapes, weft_error *err);
// The length of the UTF-8 byte order mark that `text` starts with, or 0.
size_t byte_order_mark_size(const input_text *text);
