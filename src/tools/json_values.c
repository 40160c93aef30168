#include "tools/json_values.h"

#include "text/utf8.h"

#include <stdlib.h>

static const char *const SWITCHES[] = {"enable_thinking", "thinking"};

json_t *wf_json_bytes(const char *bytes, size_t n_bytes) {
    if (n_bytes == 0) return json_string("");
    if (wf_utf8_valid_prefix(bytes, n_bytes) == n_bytes) return json_stringn_nocheck(bytes, n_bytes);
    static const char REPLACEMENT[3] = {'\xEF', '\xBF', '\xBD'};
    char *text = malloc(sizeof REPLACEMENT * n_bytes);
    if (!text) return NULL;
    size_t n = 0;
    for (size_t at = 0; at < n_bytes;) {
        const size_t length = wf_utf8_length(bytes + at, n_bytes - at);
        memcpy(text + n, length ? bytes + at : REPLACEMENT, length ? length : sizeof REPLACEMENT);
        n += length ? length : sizeof REPLACEMENT;
        at += length ? length : 1;
    }
    json_t *string = json_stringn_nocheck(text, n);
    free(text);
    return string;
}

bool wf_has_reasoning_switch(const json_t *variables) {
    return json_object_get(variables, SWITCHES[0]) || json_object_get(variables, SWITCHES[1]);
}

bool wf_set_reasoning_switch(json_t *variables, bool is_on) {
    return json_object_set_new(variables, SWITCHES[0], json_boolean(is_on)) == 0 &&
           json_object_set_new(variables, SWITCHES[1], json_boolean(is_on)) == 0;
}
