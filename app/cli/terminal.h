// The standard streams and signals: results on stdout, notes and progress on stderr.
#pragma once

#include "tools/tools.h"

#include <stdio.h>

// Makes a failed write an error, never a signal.
void terminal_start(void);
// Sends what stdout holds. Fails if that or any earlier write to it failed.
weft_status flush_output(weft_error *err);
// One line on stderr. It may quote a downloaded file, so the terminal's own controls become '?'.
void note(const char *format, ...) WF_PRINTF(1);
// Whether `stream` is a terminal that understands escape sequences.
bool takes_escapes(FILE *stream);
// The bytes of the character that starts `text`, if it can command a terminal; otherwise 0.
size_t control_length(const char *text, size_t n_bytes);
// As a JSON array, on a line of stdout.
void print_ids(const weft_token *tokens, size_t n);
// Writes bytes to stdout as they are. On a terminal, it ends the last line.
void print_exactly(const char *bytes, size_t n_bytes);
// Writes bytes from a model or a text to stdout, with control characters and backslashes as C escapes.
void print_escaped(const char *bytes, size_t n_bytes);

// Shows a line of progress, if stderr is a terminal. Returns false after an interrupt.
bool show_progress(const char *label, uint64_t done, uint64_t total);
// The same as a weft_progress_fn, whose `user` is the label.
bool show_labelled_progress(void *label, uint64_t done, uint64_t total);
void clear_progress(void);

// Between these, Ctrl+C and its kin cancel through show_progress, so that half-written files are removed.
// The second ends the process by the signal, if one came.
void defer_interrupts(void);
void deliver_interrupts(void);
// Whether one has come since they were deferred.
bool is_interrupted(void);
// Keeps a Ctrl+C that came from ending the process.
void forget_ctrl_c(void);
