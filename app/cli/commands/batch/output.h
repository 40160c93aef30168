// A batch's output, which is all the state that it needs to resume: each result names its line and settings.
//
// Results go there in the input's order. One that is ready before its turn is also kept in a file beside it,
// so that a kill loses only the lines that were running.
#pragma once

#include "cli/commands/batch/result.h"
#include "format/file.h"

typedef struct {
    const char *path;
    FILE *stream; // locked against other runs; NULL while there is no file
    off_t n_bytes;
    size_t n_lines, n_failed;
    int64_t started; // when the first run began; 0 until a result has told

    char pending_path[WF_PATH_BYTES + 16];
    FILE *pending;
    size_t n_pending_bytes;
} batch_output;

// Opens the file, if there is one, and changes nothing. Close it after a failure too.
weft_status output_open(batch_output *o, const char *path, weft_error *err);
// Checks that the file's next result is that of `line`, which is NULL after the input's last. Past the last
// result, `*is_done` is false and the file is ready for more.
weft_status output_check(batch_output *o, const batch_line *line, bool *is_done, weft_error *err);
weft_status output_write(batch_output *o, const char *result, weft_error *err);
// Puts the file on disk, and removes the pending results.
weft_status output_finish(batch_output *o, weft_error *err);
void output_close(batch_output *o);

// Hands over each pending result of an earlier run. `take` returns whether it keeps the text, to free it.
typedef bool (*pending_fn)(void *user, const result_head *head, char *result);
void pending_read(batch_output *o, pending_fn take, void *user);
weft_status pending_clear(batch_output *o, weft_error *err);
weft_status pending_write(batch_output *o, const char *result, weft_error *err);
