#include "cli/options/ini.h"

#include <strings.h>

static const char BLANKS[] = " \t";

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    char *end = text + strlen(text);
    while (end > text && strchr(BLANKS, end[-1])) *--end = '\0';
    return text;
}

static bool is_comment(const char *text) { return *text == ';' || *text == '#'; }

static bool has_only_comment(const char *text) {
    text += strspn(text, BLANKS);
    return !*text || is_comment(text);
}

// A comment follows a blank, since paths and templates have these signs too. Quotes around a value keep them.
static char *value_of(char *text) {
    for (char *quote = text; (*text == '"' || *text == '\'') && (quote = strchr(quote + 1, *text));) {
        if (!has_only_comment(quote + 1)) continue;
        *quote = '\0';
        return text + 1;
    }
    char *end = text;
    while (*end && !(is_comment(end) && (end == text || strchr(BLANKS, end[-1])))) end++;
    *end = '\0';
    return trim(text);
}

// Takes over `value`.
static weft_status add(json_t *object, const char *name, json_t *value, weft_error *err) {
    if (!json_object_get(object, name))
        return json_object_set_new(object, name, value) == 0 ? WEFT_OK
                                                             : wf_fail_memory(err, "reading presets");
    json_decref(value);
    return wf_fail(err, WEFT_BAD_ARGUMENT, "'%.100s' is given twice", name);
}

static weft_status read_heading(json_t **section, json_t *all, char *line, weft_error *err) {
    char *end = strchr(line, ']');
    if (!end || !has_only_comment(end + 1)) return wf_fail(err, WEFT_BAD_ARGUMENT, "expected [NAME] alone");
    *end = '\0';
    const char *name = trim(line + 1);
    if (!*name) return wf_fail(err, WEFT_BAD_ARGUMENT, "the section has no name");
    return add(all, name, *section = json_object(), err);
}

static weft_status read_setting(json_t *section, char *line, weft_error *err) {
    char *equals = strchr(line, '=');
    if (!equals || equals == line)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "expected [NAME] or KEY = VALUE, not '%.60s'", line);
    *equals = '\0';
    const char *key = trim(line);
    if (strcasecmp(key, "version") == 0) return WEFT_OK;
    if (!section)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "'%.100s' is in no section; [*] is the one for all models",
                       key);
    return add(section, key, json_string(value_of(trim(equals + 1))), err);
}

weft_status read_ini(json_t **out, char *text, weft_error *err) {
    json_t *section = NULL;
    if (!(*out = json_object())) return wf_fail_memory(err, "reading presets");
    for (size_t number = 1; text; number++) {
        char *line = trim(strsep(&text, "\n"));
        if (has_only_comment(line)) continue;
        const weft_status status =
            *line == '[' ? read_heading(&section, *out, line, err) : read_setting(section, line, err);
        if (status != WEFT_OK) wf_error_prefix(err, "line %zu", number);
        WF_TRY(status);
    }
    return WEFT_OK;
}
