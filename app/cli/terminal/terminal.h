// The standard streams and signals: results on stdout, notes and progress on stderr.
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

// Makes a failed write an error, never a signal.
void terminal_start(void);
// Sends what stdout holds. Fails if that or any earlier write to it failed.
weft_status flush_output(weft_error *err);
// One line on stderr. It may quote a downloaded file, so the terminal's own controls become '?'.
void note(const char *format, ...) WF_PRINTF(1);
// The same as a weft_notice_fn.
void print_notice(void *user, const char *message);
// Whether `stream` is a terminal that understands escape sequences.
bool takes_escapes(FILE *stream);
// A control is a character that can command a terminal, or a byte that is not UTF-8; newline and tab are
// none. The first turns each into '?', and returns whether there was any. The second writes each as its
// picture, such as U+241B for ESC, or else as U+FFFD, and leaves out a carriage return.
bool mask_controls(char *text);
void write_harmless(FILE *out, const char *text, size_t n_bytes);
// As a JSON array, on a line of stdout.
void print_ids(const weft_token *tokens, size_t n);
// Writes whole characters to stdout: harmless to a terminal, and as they are to a pipe or a file.
void print_piece(const char *bytes, size_t n_bytes);
// The same for a whole result. On a terminal, it ends the last line.
void print_exactly(const char *bytes, size_t n_bytes);
// Writes a name or a token to stdout, with controls, line ends and backslashes as C escapes.
void print_escaped(const char *bytes, size_t n_bytes);

// Shows a line of progress, if stderr is a terminal. Returns false after an interrupt.
bool show_progress(const char *label, uint64_t done, uint64_t total);
// The same as a weft_progress_fn, whose `user` is the label.
bool show_labelled_progress(void *label, uint64_t done, uint64_t total);
void clear_progress(void);

// Between these, Ctrl+C and its kin cancel through show_progress, so that half-written files are removed.
// The second ends the process by the signal, if one came. Of nested pairs, the outermost counts.
void defer_interrupts(void);
void deliver_interrupts(void);
// Whether one has come since they were deferred.
bool is_interrupted(void);
// Keeps a Ctrl+C that came from ending the process.
void forget_ctrl_c(void);

// Writes `value` and a newline to stdout. A NULL value stands for a failed allocation.
weft_status print_json(const json_t *value, size_t flags, weft_error *err);
