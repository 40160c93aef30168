#include "json_output.h"

#include "terminal.h"

#include <stdlib.h>
#include <string.h>

weft_status print_json(const json_t *value, size_t flags, weft_error *err) {
    char *text = wf_json_dump(value, flags);
    if (!text) return wf_fail_memory(err, "writing JSON");
    puts(text);
    free(text);
    return flush_output(err);
}
