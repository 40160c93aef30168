// The editor of a build with WEFT_EDITING off: the terminal's own line discipline does the editing.
#include "cli/commands/chat/editor.h"

line_editor *editor_new(FILE *terminal) {
    (void)terminal;
    return NULL;
}

void editor_free(line_editor *e) { (void)e; }

const char *editor_read(line_editor *e, const char *prompt, bool *has_more) {
    (void)e, (void)prompt;
    *has_more = false;
    return NULL;
}

void editor_remember(line_editor *e, const char *entry) { (void)e, (void)entry; }
