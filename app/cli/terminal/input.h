// The text that -p, -f or --stdin gives, and the other text files that users name.
#pragma once

#include "cli/commands/commands.h"
#include "tools/text_file.h"

typedef wf_file_text input_text;

#define STDIN_PATH "/dev/stdin"

bool has_input(const settings *s);
// Whether any flag names that file, to be read.
bool names_input(const settings *s, const char *path);
// A file's bytes as they are, or -p with its escapes expanded if `escapes`. Empty if there is no input.
weft_status read_input(input_text *out, const settings *s, bool escapes, weft_error *err);
// The same, but a file is decoded as text, and loses one final newline as in llama.cpp.
weft_status read_prompt(input_text *out, const settings *s, bool escapes, weft_error *err);
// The same, but standard input may come before -p or -f, with a blank line between.
weft_status read_joined_prompt(input_text *out, const settings *s, weft_error *err);
// A flag's value, with its escapes expanded if `escapes`.
weft_status read_argument(input_text *out, const char *argument, bool escapes, weft_error *err);
// Refuses a flag's value that is not UTF-8.
weft_status check_utf8(const input_text *text, const char *flag, weft_error *err);
// A flag's value, or a file's text without its final newline, for a pair of flags such as -sys and -sysf.
weft_status read_text_or_file(input_text *out, text_or_file given, bool escapes, weft_error *err);
// What is left of standard input, decoded as text and without its final newline.
weft_status read_standard_input(input_text *out, weft_error *err);
// A whole file, decoded as text.
weft_status read_text_file(input_text *out, const char *path, weft_error *err);

// For text that is piped to a command which was not given --stdin.
// Sets `from_stdin` if there is such text and the command can use it, and refuses text that would be left
// out. Sets `*is_awaited` if some may yet come. It reads nothing.
weft_status notice_piped_text(settings *s, bool *is_awaited, unsigned scope, weft_error *err);
// After the run: fails if that text came after all.
weft_status refuse_late_text(weft_error *err);
