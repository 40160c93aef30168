#include "server/api/preamble.h"

#include "server/api/json_build.h"

static bool is_system(wf_field message) {
    const wf_field role = wf_field_member(message, "role");
    return wf_field_is(role, "system") || wf_field_is(role, "developer");
}

bool preamble_add(preamble *out, json_t *fields, const service *s) {
    const wf_field body = wf_field_root(fields, NULL), own = wf_field_member(body, "messages");
    const json_t *system = json_object_get(s->details, "system"),
                 *stored = json_object_get(s->details, "messages");
    const size_t n_own = json_array_size(own.json);
    *out = (preamble){0};
    if (n_own == 0 || (!system && !stored)) return true;
    json_t *all = json_array();
    for (; out->first < n_own && is_system(wf_field_item(own, out->first)); out->first++)
        all = json_appended(all, json_incref(json_array_get(own.json, out->first)));
    // The stored values are copied, since other threads read them.
    if (json_string_length(system) && out->first == 0 && !wf_field_member(body, "system").json)
        all =
            json_appended(all, json_pack("{s:s, s:o}", "role", "system", "content", json_deep_copy(system)));
    for (size_t i = 0; i < json_array_size(stored); i++)
        all = json_appended(all, json_deep_copy(json_array_get(stored, i)));
    out->n_added = json_array_size(all) - out->first;
    for (size_t i = out->first; i < n_own; i++)
        all = json_appended(all, json_incref(json_array_get(own.json, i)));
    return json_object_set_new(fields, "messages", all) == 0;
}

void preamble_restore_index(preamble p, wf_field_error *e) {
    static const char START[] = "messages[";
    const size_t n_field_bytes = strlen(e->field);
    if (!p.n_added || strncmp(e->field, START, strlen(START)) != 0 ||
        strncmp(e->message, e->field, n_field_bytes) != 0)
        return;
    const wf_field_error inner = *e;
    char *rest;
    const size_t index = strtoul(inner.field + strlen(START), &rest, 10);
    if (index < p.first) return;
    if (index < p.first + p.n_added)
        snprintf(e->field, sizeof e->field, "the messages in Ollama's store");
    else
        snprintf(e->field, sizeof e->field, "%s%zu%.100s", START, index - p.n_added, rest);
    snprintf(e->message, sizeof e->message, "%s%.1000s", e->field, inner.message + n_field_bytes);
}
