// Where references lead. At the first one, the document is searched for its $ids and anchors.
#include "text/grammar/schema/schema.h"

#include <stdio.h>

enum { ADDRESS_BYTES = 24 };

// Where the path starts, after any scheme and host.
static size_t path_start(const char *uri) {
    size_t n = strcspn(uri, ":/?#");
    n = uri[n] == ':' ? n + 1 : 0;
    return uri[n] == '/' && uri[n + 1] == '/' ? n + 2 + strcspn(uri + n + 2, "/?#") : n;
}

// The URI of the document that `ref` names, so without a fragment.
static const char *join(wf_schema *s, const char *base, const char *ref) {
    size_t n = strlen(base);
    const size_t n_bytes = n + strcspn(ref, "#") + 2;
    wf_spend(s->job, 10 + n_bytes / 4);
    char *uri = wf_arena_new(&s->scratch, n_bytes, 1);
    memcpy(uri, base, n + 1);
    const size_t root = path_start(base);
    if (ref[strcspn(ref, ":/?#")] == ':') {
        n = 0;
    } else if (*ref == '/') {
        n = ref[1] != '/' ? root : root ? strcspn(base, ":") + 1 : 0;
    } else if (*ref && *ref != '#') {
        if (n == root && root > 0) uri[n++] = '/';
        for (bool goes_up = true; goes_up; n -= goes_up && n > root + 1) {
            while (n > root && uri[n - 1] != '/') n--;
            wf_scan(&ref, "./");
            goes_up = wf_scan(&ref, "../");
        }
    }
    snprintf(uri + n, n_bytes - n, "%.*s", (int)strcspn(ref, "#"), ref);
    return uri;
}

static const char *text_of(const json_t *schema, const char *keyword) {
    return json_string_value(json_object_get(schema, keyword));
}

static const char *address_of(char text[ADDRESS_BYTES], const json_t *schema) {
    snprintf(text, ADDRESS_BYTES, "%p", (const void *)schema);
    return text;
}

// The key of an anchor, or with "" of the document itself.
static const char *key_of(wf_schema *s, const char *uri, const char *anchor) {
    const size_t n_bytes = strlen(uri) + strlen(anchor) + 2;
    wf_spend(s->job, n_bytes / 4);
    char *key = wf_arena_new(&s->scratch, n_bytes, 1);
    snprintf(key, n_bytes, "%s#%s", uri, anchor);
    return key;
}

static void add_target(wf_schema *s, const char *uri, const char *anchor, json_t *schema) {
    const char *key = anchor ? key_of(s, uri, anchor) : NULL;
    if (key && !json_object_get(s->targets, key))
        wf_schema_check(s, json_object_set_nocheck(s->targets, key, schema));
}

// Returns the base for what is within the schema.
static const char *note_names(wf_schema *s, json_t *schema, const char *base) {
    const char *id = text_of(schema, s->draft == 4 ? "id" : "$id");
    if (!id && schema == s->document) id = text_of(schema, "id");
    if (id && *id != '#' && (s->draft > 7 || schema == s->document || !json_object_get(schema, "$ref"))) {
        base = join(s, base, id);
        add_target(s, base, "", schema);
    }
    if (schema == s->document) add_target(s, base, "", schema);
    if (id && strchr(id, '#')) add_target(s, base, strchr(id, '#') + 1, schema);
    add_target(s, base, text_of(schema, "$anchor"), schema);
    add_target(s, base, text_of(schema, "$dynamicAnchor"), schema);
    char address[ADDRESS_BYTES];
    wf_spend(s->job, strlen(base) / 4);
    if (*base && (schema == s->document || text_of(schema, "$ref") || text_of(schema, "$dynamicRef") ||
                  text_of(schema, "$recursiveRef")))
        wf_schema_check(
            s, json_object_set_new(s->bases, address_of(address, schema), json_string_nocheck(base)));
    return base;
}

// The keys of a map are names, and not keywords.
static void search(wf_schema *s, json_t *at, const char *base, bool is_map) {
    static const char *const DATA[] = {"const", "enum", "default", "examples", NULL};
    static const char *const MAPS[] = {"properties",   "patternProperties", "$defs", "definitions",
                                       "dependencies", "dependentSchemas",  NULL};
    wf_spend(s->job, 4);
    if (json_is_object(at) && !is_map) base = note_names(s, at, base);
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach(at, key, child) {
        if (is_map || !wf_is_among(key, DATA)) search(s, child, base, !is_map && wf_is_among(key, MAPS));
    }
    json_array_foreach(at, index, child) search(s, child, base, false);
}

static const char *base_of(wf_schema *s, const json_t *schema) {
    char address[ADDRESS_BYTES];
    const char *base = text_of(s->bases, address_of(address, schema));
    return base ? base : "";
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

static json_t *find(wf_schema *s, const char *uri, const char *fragment) {
    json_t *target = json_object_get(s->targets, key_of(s, uri, *fragment == '/' ? "" : fragment));
    char *step = wf_arena_new(&s->scratch, strlen(fragment) + 1, 1);
    while (target && wf_scan(&fragment, "/")) {
        scan_step(&fragment, step);
        const char *digits = step;
        uint32_t index;
        const bool is_index = json_is_array(target) && wf_scan_count(&digits, &index) && !*digits;
        target = is_index ? json_array_get(target, index) : json_object_get(target, step);
    }
    return target;
}

// A dynamic reference leads to the outermost schema with its anchor. That is plain if the root has one, or if
// no other has.
static json_t *outermost(wf_schema *s, json_t *target, const char *keyword, const char *fragment) {
    const char *anchor = strcmp(keyword, "$dynamicRef") == 0 ? "$dynamicAnchor" : "$recursiveAnchor", *key;
    const json_t *own = json_object_get(target, anchor), *other;
    json_t *in_root = find(s, base_of(s, s->document), fragment);
    if (!own || json_is_false(own) || *fragment == '/') return target;
    if (json_equal(own, json_object_get(in_root, anchor))) return in_root;
    json_object_foreach(s->targets, key, other) {
        wf_spend(s->job, 1);
        if (other != target && json_equal(own, json_object_get(other, anchor)))
            wf_schema_unsupported(s, "where it leads depends on the way to it, which cannot be enforced");
    }
    return target;
}

json_t *wf_schema_resolve(wf_schema *s, const json_t *schema, const char *keyword) {
    if (!s->targets) {
        s->targets = wf_schema_keep(s, json_object());
        s->bases = wf_schema_keep(s, json_object());
        search(s, s->document, "", false);
    }
    const char *ref = text_of(schema, keyword), *fragment = strchr(ref, '#') ? strchr(ref, '#') + 1 : "";
    wf_spend(s->job, strlen(ref));
    const char *uri = join(s, base_of(s, schema), ref);
    if (!find(s, uri, ""))
        wf_schema_unsupported(s, "'%.200s' is not within this schema, and nothing is fetched", ref);
    json_t *target = find(s, uri, fragment);
    // Many schemas have an $id on each part, and still mean their paths from the top.
    if (!target && *ref == '#') target = find(s, base_of(s, s->document), fragment);
    if (!target) wf_schema_malformed(s, "there is nothing at '%.200s'", ref);
    return strcmp(keyword, "$ref") == 0 ? target : outermost(s, target, keyword, fragment);
}
