// Line editing and history on the terminal that is standard input.
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct line_editor line_editor;

// NULL if this build has no editor, or if it cannot start.
line_editor *editor_new(FILE *terminal);
void editor_free(line_editor *e);
// What was entered, which may be several lines, until the next call; NULL at Ctrl+C, Ctrl+D or a hang-up.
// `*has_more` says that it ended within a burst of input, as from a terminal that does not mark a paste.
const char *editor_read(line_editor *e, const char *prompt, bool *has_more);
void editor_remember(line_editor *e, const char *entry);
