// A line of a batch's input, as a request to one of the server's routes.
#pragma once

#include "cli/commands/batch/input.h"

#include <jansson.h>

typedef struct {
    size_t number;
    uint64_t digest;      // of its text and its ordinal. Its ids and its default seed come from this
    uint64_t fingerprint; // of all else that its result depends on
    json_t *custom_id;    // may be NULL
    json_t *model;        // as the body names it; may be NULL
    char *problem;        // why it is no request, or NULL
    const char *url;
    json_int_t seed; // the one that it was given for want of its own, or -1
    char *body;
    char *prompt; // a text that starts like that of another line if their prompts do
    size_t n_prompt_bytes, n_body_bytes;
} batch_line;

// A bad line gets a `problem`, so this fails only for lack of memory. Free the line after a failure too. With
// `has_seed`, a request without a seed is left to the flag's.
weft_status line_parse(batch_line *out, const input_line *read, bool has_seed, weft_error *err);
void line_free(batch_line *line);
