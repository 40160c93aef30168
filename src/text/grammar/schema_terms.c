// From subschemas to terms, through $ref and allOf, and back from a subschema to its path.
#include "text/grammar/schema.h"

#include <stdio.h>

enum { MAX_DEPTH = 64, PATH_BYTES = 400 };

static const char *const CHOICES[WF_N_TERM_KINDS] = {[WF_CONST_TERM] = "const",
                                                     [WF_ENUM_TERM] = "enum",
                                                     [WF_ANY_OF_TERM] = "anyOf",
                                                     [WF_ONE_OF_TERM] = "oneOf"};

static uint32_t number_of(wf_schema *s, json_t *json) {
    const uint64_t address = (uintptr_t)json;
    const uint32_t id =
        wf_table_add(&s->addresses, (uint32_t[]){(uint32_t)address, (uint32_t)(address >> 32)}, 2);
    if (id == s->subschemas.n) {
        const wf_subschema sub = wf_subschema_read(s, json);
        WF_PUSH(&s->memory, &s->subschemas, sub);
    }
    return id;
}

void wf_schema_check(wf_schema *s, int result) {
    if (result != 0) wf_job_fail(s->job, WEFT_NO_MEMORY, "out of memory for a schema");
}

json_t *wf_schema_keep(wf_schema *s, json_t *value) {
    wf_schema_check(s, json_array_append_new(s->made, value));
    wf_spend(s->job, 100);
    if (json_object_size(value) > 0) {
        const wf_site origin = s->site;
        const uint32_t id = number_of(s, value);
        s->site = s->subschemas.at[id].origin = origin;
    }
    return value;
}

json_t *wf_term_value(wf_schema *s, wf_term term, const char *keyword) {
    const wf_subschema *sub = &s->subschemas.at[term / WF_N_TERM_KINDS];
    json_t *value = json_object_get(sub->json, keyword);
    wf_spend(s->job, 1);
    if (value) s->site = sub->origin.schema ? sub->origin : (wf_site){sub->json, keyword};
    return value;
}

json_t *wf_keyword(wf_schema *s, wf_term term, const char *keyword) {
    return term % WF_N_TERM_KINDS == WF_PLAIN_TERM ? wf_term_value(s, term, keyword) : NULL;
}

json_t *wf_property(wf_schema *s, wf_term term, const char *name) {
    const json_t *properties = wf_keyword(s, term, "properties");
    if (properties) wf_spend(s->job, strlen(name) / 16);
    return json_object_get(properties, name);
}

// Reads one step of a JSON pointer that is part of a URI.
static void scan_step(const char **at, char *step) {
    while (**at && **at != '/') {
        uint32_t byte = (uint8_t) * (*at)++;
        if (byte == '%') wf_scan_hex(at, 2, &byte);
        if (byte == '~') byte = wf_scan(at, "1") ? '/' : (wf_scan(at, "0"), '~');
        *step++ = (char)byte;
    }
    *step = '\0';
}

static json_t *resolve(wf_schema *s, const char *ref) {
    const char *at = ref;
    if (!wf_scan(&at, "#") || (*at && *at != '/'))
        wf_schema_unsupported(s, "'%.200s' is not a path within this schema, such as #/$defs/Name", ref);
    if (!s->first_ref.schema) s->first_ref = s->site;
    wf_spend(s->job, strlen(ref));
    char *step = wf_arena_new(&s->scratch, strlen(ref), 1);
    json_t *target = s->document;
    while (target && wf_scan(&at, "/")) {
        scan_step(&at, step);
        const char *digits = step;
        uint32_t index;
        const bool is_index = json_is_array(target) && wf_scan_count(&digits, &index) && !*digits;
        target = is_index ? json_array_get(target, index) : json_object_get(target, step);
    }
    if (!target) wf_schema_malformed(s, "there is nothing at '%.200s'", ref);
    return target;
}

static void add_terms(wf_schema *s, wf_terms *terms, json_t *schema, size_t depth) {
    if (depth > MAX_DEPTH)
        wf_schema_unsupported(s, "$ref and allOf lead in a circle, or over %d deep", MAX_DEPTH);
    const uint32_t id = number_of(s, schema);
    const wf_term plain = id * WF_N_TERM_KINDS;
    if (s->subschemas.at[id].has_plain_keywords) WF_PUSH(&s->scratch, terms, plain);
    for (uint32_t kind = WF_CONST_TERM; kind < WF_N_TERM_KINDS; kind++)
        if (wf_keyword(s, plain, CHOICES[kind])) WF_PUSH(&s->scratch, terms, plain + kind);
    const json_t *ref = wf_keyword(s, plain, "$ref");
    if (ref) add_terms(s, terms, resolve(s, json_string_value(ref)), depth + 1);
    for (size_t i = 0; i < json_array_size(json_object_get(schema, "allOf")); i++)
        add_terms(s, terms, json_array_get(wf_keyword(s, plain, "allOf"), i), depth + 1);
}

void wf_terms_add(wf_schema *s, wf_terms *terms, json_t *schema) {
    const wf_site site = s->site;
    if (schema) add_terms(s, terms, schema, 0);
    s->site = site;
}

wf_terms wf_terms_with(wf_schema *s, const wf_terms *terms, wf_term without, json_t *schema) {
    wf_terms copy = {0};
    for (size_t i = 0; i < terms->n; i++)
        if (terms->at[i] != without) WF_PUSH(&s->scratch, &copy, terms->at[i]);
    wf_terms_add(s, &copy, schema);
    return copy;
}

unsigned wf_terms_types(const wf_schema *s, const wf_terms *terms) {
    unsigned types = WF_TYPE_ANY;
    for (size_t i = 0; i < terms->n; i++) types &= s->subschemas.at[terms->at[i] / WF_N_TERM_KINDS].types;
    return types;
}

static uint32_t count_of(const json_t *number) {
    return json_number_value(number) < WF_UNBOUNDED ? (uint32_t)json_number_value(number) : WF_UNBOUNDED - 1;
}

void wf_terms_counts(wf_schema *s, const wf_terms *terms, const char *min_keyword, const char *max_keyword,
                     uint32_t *min, uint32_t *max) {
    *min = 0;
    *max = WF_UNBOUNDED;
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *upper = wf_keyword(s, terms->at[i], max_keyword),
                     *lower = wf_keyword(s, terms->at[i], min_keyword);
        if (upper) *max = wf_min(*max, count_of(upper));
        if (lower) *min = wf_max(*min, count_of(lower));
    }
}

// Its steps are counted for the sake of another try, and cannot fail this one.
static bool find_path(const wf_schema *s, char *path, size_t n_used, json_t *at) {
    s->job->n_steps += 4;
    if (at == s->site.schema) {
        path[n_used] = '\0';
        return true;
    }
    const size_t room = PATH_BYTES - n_used;
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach(at, key, child) {
        const size_t n = (size_t)snprintf(path + n_used, room, "/%.*s", (int)room, key);
        if (find_path(s, path, n_used + wf_min(n, room - 1), child)) return true;
    }
    json_array_foreach(at, index, child) {
        const size_t n = (size_t)snprintf(path + n_used, room, "/%zu", index);
        if (find_path(s, path, n_used + wf_min(n, room - 1), child)) return true;
    }
    return false;
}

bool wf_schema_name_site(const wf_schema *s, weft_error *err) {
    char path[PATH_BYTES] = "#";
    if (!s->site.keyword || !find_path(s, path, 1, s->document)) return false;
    wf_error_prefix(err, "'%s' at %s", s->site.keyword, path);
    return true;
}
