#include "format/json/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// What does not fit is cut.
static void WF_PRINTF(3) append(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void wf_field_fail(wf_field_error *e, weft_status status, const char *field, const char *format, ...) {
    wf_field_error made = {.status = status}; // the arguments may point into `e`
    append(made.field, sizeof made.field, "%s", field ? field : "");
    const int n = *made.field ? snprintf(made.message, sizeof made.message, "%s: ", made.field) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message + n, sizeof made.message - (size_t)n, format, arguments);
    va_end(arguments);
    *e = made;
}

void wf_field_fail_with(wf_field_error *e, const char *field, const weft_error *err) {
    const weft_status s = err->status;
    const bool is_refusal = s == WEFT_CONTEXT_FULL || s == WEFT_BAD_ARGUMENT || s == WEFT_UNSUPPORTED;
    wf_field_fail(e, s, is_refusal ? field : NULL, "%s", err->message);
}

wf_field wf_field_root(json_t *body, wf_field_error *e) { return wf_field_named(body, "", e); }

wf_field wf_field_named(json_t *value, const char *path, wf_field_error *e) {
    wf_field named = {.json = json_is_null(value) ? NULL : value, .error = e};
    append(named.path, sizeof named.path, "%s", path);
    return named;
}

wf_field wf_field_member(wf_field parent, const char *name) {
    wf_field member = wf_field_named(json_object_get(parent.json, name), parent.path, parent.error);
    append(member.path, sizeof member.path, "%s%s", parent.path[0] ? "." : "", name);
    return member;
}

wf_field wf_field_item(wf_field parent, size_t index) {
    wf_field item = wf_field_named(json_array_get(parent.json, index), parent.path, parent.error);
    append(item.path, sizeof item.path, "[%zu]", index);
    return item;
}

wf_field wf_field_at(wf_field parent, const char *path) {
    json_t *value = parent.json;
    for (const char *step = path; *step; step += *step == '.') {
        const size_t n = strcspn(step, ".");
        value = json_object_getn(value, step, n);
        step += n;
    }
    wf_field found = wf_field_member(parent, path);
    found.json = json_is_null(value) ? NULL : value;
    return found;
}

wf_field wf_field_any(wf_field parent, const char *const *names) {
    for (const char *const *name = names; *name; name++) {
        wf_field member = wf_field_member(parent, *name);
        if (member.json) return member;
    }
    return wf_field_member(parent, names[0]);
}

bool wf_field_is(wf_field f, const char *text) {
    return json_is_string(f.json) && json_string_length(f.json) == strlen(text) &&
           strcmp(json_string_value(f.json), text) == 0;
}

static const char *describe_type(const json_t *value) {
    if (json_is_object(value)) return "an object";
    if (json_is_array(value)) return "an array";
    if (json_is_string(value)) return "a string";
    if (json_is_number(value)) return "a number";
    return json_is_boolean(value) ? "a boolean" : "null";
}

void wf_field_fail_type(wf_field f, const char *expected) {
    wf_field_fail(f.error, WEFT_BAD_ARGUMENT, f.path, "must be %s, not %s", expected, describe_type(f.json));
    f.error->is_mistyped = true;
}

bool wf_read_bool(wf_field f, bool *out) {
    if (!f.json) return true;
    if (!json_is_boolean(f.json)) return refuse_type(f, "true or false");
    *out = json_is_true(f.json);
    return true;
}

bool wf_read_integer(wf_field f, int64_t min, int64_t max, int64_t *out) {
    if (!f.json) return true;
    if (!json_is_number(f.json)) return refuse_type(f, "a whole number");
    int64_t value = json_integer_value(f.json);
    if (json_is_real(f.json)) {
        double real = json_real_value(f.json);
        if (real != floor(real)) return refuse_field(f, "must be a whole number, not %g", real);
        if (real >= 0x1p63) value = INT64_MAX;
        if (real < -0x1p63) value = INT64_MIN;
        if (real >= -0x1p63 && real < 0x1p63) value = (int64_t)real;
    }
    if (value < min) return refuse_field(f, "must be at least %" PRId64 ", not %" PRId64, min, value);
    if (value > max) return refuse_field(f, "must be at most %" PRId64 ", not %" PRId64, max, value);
    *out = value;
    return true;
}

bool wf_read_size(wf_field f, size_t min, size_t max, size_t *out) {
    if (!f.json) return true;
    int64_t value = 0;
    TRY(wf_read_integer(f, (int64_t)min, (uint64_t)max > INT64_MAX ? INT64_MAX : (int64_t)max, &value));
    *out = (size_t)value;
    return true;
}

bool wf_read_float(wf_field f, float min, float max, float *out) {
    if (!f.json) return true;
    if (!json_is_number(f.json)) return refuse_type(f, "a number");
    double value = json_number_value(f.json);
    if (value < min) return refuse_field(f, "must be at least %g, not %g", min, value);
    if (value > max) return refuse_field(f, "must be at most %g, not %g", max, value);
    *out = (float)value;
    return true;
}

bool wf_read_bytes(wf_field f, const char **out, size_t *n_bytes) {
    if (!f.json) return true;
    if (!json_is_string(f.json)) return refuse_type(f, "a string");
    *out = json_string_value(f.json);
    *n_bytes = json_string_length(f.json);
    return true;
}

bool wf_read_string(wf_field f, const char **out) {
    if (!f.json) return true;
    if (!json_is_string(f.json)) return refuse_type(f, "a string");
    const char *text = json_string_value(f.json);
    if (strlen(text) != json_string_length(f.json)) return refuse_field(f, "must not hold U+0000");
    *out = text;
    return true;
}

bool wf_read_choice(wf_field f, const char *const *names, int *out) {
    if (!f.json) return true;
    char list[400] = "";
    for (int i = 0; names[i]; i++) {
        if (wf_field_is(f, names[i])) {
            *out = i;
            return true;
        }
        const char *separator = names[i + 1] ? ", " : " or ";
        append(list, sizeof list, "%s\"%s\"", i ? separator : "", names[i]);
    }
    if (!json_is_string(f.json)) return refuse_type(f, list);
    return refuse_field(f, "must be %s, not \"%.60s\"", list, json_string_value(f.json));
}

bool wf_expect_object(wf_field f) { return !f.json || json_is_object(f.json) || refuse_type(f, "an object"); }

bool wf_expect_array(wf_field f) { return !f.json || json_is_array(f.json) || refuse_type(f, "an array"); }

bool wf_limit_items(wf_field f, size_t max) {
    const size_t n = json_array_size(f.json) + json_object_size(f.json);
    return n <= max || refuse_field(f, "must have at most %zu items, not %zu", max, n);
}

bool wf_require_field(wf_field f) { return f.json || refuse_field(f, "is required"); }

bool wf_read_type(wf_field object, const char **type) {
    const wf_field given = wf_field_member(object, "type");
    return wf_expect_object(object) && wf_require_field(given) && wf_read_string(given, type);
}

bool wf_read_limit(wf_field f, size_t *out) {
    if (!f.json) return true;
    int64_t limit = 0;
    TRY(wf_read_integer(f, INT64_MIN, INT64_MAX, &limit));
    *out = limit < 0 || (uint64_t)limit > SIZE_MAX ? SIZE_MAX : (size_t)limit;
    return true;
}

bool wf_is_named(const char *name, const char *const *names) {
    while (names && *names && strcmp(name, *names) != 0) names++;
    return names && *names;
}
