#include "server/fields.h"

#include <float.h>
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

field field_root(json_t *body, api_error *f) { return field_named(body, "", f); }

field field_named(json_t *value, const char *path, api_error *f) {
    field named = {.json = json_is_null(value) ? NULL : value, .error = f};
    append(named.path, sizeof named.path, "%s", path);
    return named;
}

field field_member(field parent, const char *name) {
    field member = field_named(json_object_get(parent.json, name), parent.path, parent.error);
    append(member.path, sizeof member.path, "%s%s", parent.path[0] ? "." : "", name);
    return member;
}

field field_item(field parent, size_t index) {
    field item = field_named(json_array_get(parent.json, index), parent.path, parent.error);
    append(item.path, sizeof item.path, "[%zu]", index);
    return item;
}

field field_at(field parent, const char *path) {
    json_t *value = parent.json;
    for (const char *step = path; *step; step += *step == '.') {
        const size_t n = strcspn(step, ".");
        value = json_object_getn(value, step, n);
        step += n;
    }
    field found = field_member(parent, path);
    found.json = json_is_null(value) ? NULL : value;
    return found;
}

field field_any(field parent, const char *const *names) {
    for (const char *const *name = names; *name; name++) {
        field member = field_member(parent, *name);
        if (member.json) return member;
    }
    return field_member(parent, names[0]);
}

bool field_is(field f, const char *text) {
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

void error_from_type(field f, const char *expected) {
    error_set(f.error, STATUS_BAD_REQUEST, f.path, "must be %s, not %s", expected, describe_type(f.json));
}

bool read_bool(field f, bool *out) {
    if (!f.json) return true;
    if (!json_is_boolean(f.json)) return refuse_type(f, "true or false");
    *out = json_is_true(f.json);
    return true;
}

bool read_integer(field f, int64_t min, int64_t max, int64_t *out) {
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

bool read_size(field f, size_t min, size_t max, size_t *out) {
    if (!f.json) return true;
    int64_t value = 0;
    TRY(read_integer(f, (int64_t)min, (uint64_t)max > INT64_MAX ? INT64_MAX : (int64_t)max, &value));
    *out = (size_t)value;
    return true;
}

bool read_float(field f, float min, float max, float *out) {
    if (!f.json) return true;
    if (!json_is_number(f.json)) return refuse_type(f, "a number");
    double value = json_number_value(f.json);
    double low = fmaxf(min, -FLT_MAX), high = fminf(max, FLT_MAX);
    if (value < low) return refuse_field(f, "must be at least %g, not %g", low, value);
    if (value > high) return refuse_field(f, "must be at most %g, not %g", high, value);
    *out = (float)value;
    return true;
}

bool read_bytes(field f, const char **out, size_t *n_bytes) {
    if (!f.json) return true;
    if (!json_is_string(f.json)) return refuse_type(f, "a string");
    *out = json_string_value(f.json);
    *n_bytes = json_string_length(f.json);
    return true;
}

bool read_string(field f, const char **out) {
    if (!f.json) return true;
    if (!json_is_string(f.json)) return refuse_type(f, "a string");
    const char *text = json_string_value(f.json);
    if (strlen(text) != json_string_length(f.json)) return refuse_field(f, "must not hold U+0000");
    *out = text;
    return true;
}

bool read_choice(field f, const char *const *names, int *out) {
    if (!f.json) return true;
    char list[400] = "";
    for (int i = 0; names[i]; i++) {
        if (field_is(f, names[i])) {
            *out = i;
            return true;
        }
        const char *separator = names[i + 1] ? ", " : " or ";
        append(list, sizeof list, "%s\"%s\"", i ? separator : "", names[i]);
    }
    if (!json_is_string(f.json)) return refuse_type(f, list);
    return refuse_field(f, "must be %s, not \"%.60s\"", list, json_string_value(f.json));
}

bool expect_object(field f) { return !f.json || json_is_object(f.json) || refuse_type(f, "an object"); }

bool expect_array(field f) { return !f.json || json_is_array(f.json) || refuse_type(f, "an array"); }

bool limit_items(field f, size_t max) {
    const size_t n = json_array_size(f.json) + json_object_size(f.json);
    return n <= max || refuse_field(f, "must have at most %zu items, not %zu", max, n);
}

bool require_field(field f) { return f.json || refuse_field(f, "is required"); }

bool read_type(field object, const char **type) {
    const field given = field_member(object, "type");
    return expect_object(object) && require_field(given) && read_string(given, type);
}

static bool is_listed(const char *name, const char *const *const *lists) {
    for (; *lists; lists++)
        for (const char *const *known = *lists; *known; known++)
            if (strcmp(name, *known) == 0) return true;
    return false;
}

// "tools[3].x" becomes "tools[].x", so that a field is logged once for all items.
static void drop_indexes(char *path) {
    char *kept = path;
    for (const char *p = path; *p; p++) {
        *kept++ = *p;
        if (*p == '[') p += strspn(p + 1, "0123456789");
    }
    *kept = '\0';
}

void notice_unknown_in(const service *s, field object, const char *const *const *lists) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object.json, name, value) {
        if (json_is_null(value) || is_listed(name, lists)) continue;
        field member = field_member(object, name);
        drop_indexes(member.path);
        notice_once(s, "the request field '%s' has no effect here", member.path);
    }
}
