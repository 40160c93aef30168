#include "json_output.h"

#include "terminal.h"

#include <stdlib.h>
#include <string.h>

json_t *json_from_label(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii) return string;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80) *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

weft_status print_json(const json_t *value, size_t flags, weft_error *err) {
    char *text = wf_json_dump(value, flags);
    if (!text) return wf_fail_memory(err, "writing JSON");
    puts(text);
    free(text);
    return flush_output(err);
}
