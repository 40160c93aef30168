#include "cli/terminal/json_output.h"

#include "cli/terminal/terminal.h"
#include "format/json/json.h"

#include <stdlib.h>
#include <unistd.h>

weft_status print_json(const json_t *value, size_t flags, weft_error *err) {
    // JSON escapes only the controls below a space of its own accord.
    char *text = wf_json_dump(value, flags | (isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0));
    if (!text) return wf_fail_memory(err, "writing JSON");
    puts(text);
    free(text);
    return flush_output(err);
}
