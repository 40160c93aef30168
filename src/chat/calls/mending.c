// A call in the history may have been cut short, or have arguments that were never an object.
#include "base/size.h"
#include "chat/template/steps.h"

// `*end` leaves out a last escape, which may be a part of one, and a last comma.
static wj_string *missing_brackets(wj_run *r, const wj_string *text, size_t *end) {
    wj_builder open = {0}, closing = {0};
    bool is_in_string = false;
    size_t escapes = WJ_NOWHERE, escapes_end = 0; // the last run of \u escapes
    *end = text->n_bytes;
    for (size_t i = 0; i < text->n_bytes; i++) {
        const char c = text->bytes[i];
        is_in_string ^= c == '"';
        if (is_in_string && c == '\\') {
            if (i + 1 == text->n_bytes || text->bytes[i + 1] == 'u') {
                if (i != escapes_end) escapes = i;
                escapes_end = i + strlen("\\u0000");
            }
            i++;
        }
        if (!wj_is_space(c)) *end = c == ',' && !is_in_string ? i : text->n_bytes;
        if (is_in_string) continue;
        if (c == '{' || c == '[') wj_add_char(r, &open, c == '{' ? '}' : ']', false);
        if ((c == '}' || c == ']') && open.n_bytes) open.n_bytes--;
    }
    if (is_in_string && escapes_end > text->n_bytes) *end = escapes;
    for (size_t i = open.n_bytes; i-- > 0;) wj_add_char(r, &closing, open.bytes[i], false);
    return wj_built(r, &closing);
}

static wj_value closed(wj_run *r, const wj_string *text) {
    // For a cut after a value, in a string, in a key, after a key, and before a value.
    static const char *const ENDINGS[] = {"", "\"", "\":\"\"", ":\"\"", "\"\""};
    size_t end;
    const wj_string *brackets = missing_brackets(r, text, &end);
    for (size_t i = 0; i < WF_COUNT(ENDINGS) && brackets->n_bytes; i++) {
        wj_builder whole = {0};
        wj_add_part(r, &whole, text, 0, end);
        wj_add_text(r, &whole, ENDINGS[i]);
        wj_add(r, &whole, brackets);
        const wj_value parsed = wj_from_json(r, wj_built(r, &whole), NULL);
        if (parsed.type == WJ_DICT) return parsed;
    }
    return wj_absent();
}

wj_value wf_as_arguments(wj_run *r, wj_value given) {
    const wj_value mended = given.type == WJ_STRING ? closed(r, given.string) : given;
    if (mended.type == WJ_DICT) return mended;
    wj_dict *wrapped = wj_dict_new(r);
    wj_set_field(r, wrapped, "arguments", given);
    return wj_of_dict(wrapped);
}
