// A line of a batch's output: how it is made, and read back.
#pragma once

#include "cli/commands/batch/line.h"
#include "server/routes.h"

// Runs the line's request, unless it has a problem, and gives its result, which ends in a newline. `*status`
// is HTTP's, and `c->error` has the cause of a failure. Release the result with free. NULL is a lack of
// memory.
char *line_answer(int *status, const batch_line *line, int64_t started, call *c);

// A result starts with its id, the line's number, its fingerprint and the time when the batch began.
typedef struct {
    uint64_t digest, fingerprint;
    size_t number;
    int64_t started;
    bool has_failed;
} result_head;

// Whether `text` is a whole result.
bool result_read(result_head *out, const char *text, size_t n_bytes);
// Whether it may be one of that line which was cut short.
bool result_is_torn(const char *text, const batch_line *line);
