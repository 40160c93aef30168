#include "server/api/content.h"

#include "chat/template/template.h"

#include <stdlib.h>

static bool add_line(translation *t, const char *text) { return add_text_bytes(t, text, strlen(text)); }

bool add_error_mark(translation *t) { return add_line(t, "Error:"); }

bool add_labelled(translation *t, const char *label, wf_field text) {
    const char *bytes = "";
    size_t n_bytes = 0;
    TRY(wf_read_bytes(text, &bytes, &n_bytes));
    if (n_bytes == 0) return true;
    json_t *line = json_pack("s++%", label, ": ", bytes, n_bytes);
    const bool is_added = line ? add_text(t, wf_field_root(line, text.error)) : fail_memory(text.error);
    json_decref(line);
    return is_added;
}

bool add_json(translation *t, wf_field value) {
    if (!value.json) return true;
    char *text = wf_json_dump(value.json, JSON_ENCODE_ANY);
    const bool is_added = text ? add_line(t, text) : fail_memory(value.error);
    free(text);
    return is_added;
}

bool add_past_media(translation *t, wf_field part, const char *type, bool is_last) {
    return is_last ? add_media(t, part, type) : add_line(t, wf_media_note(type));
}
