// JSON: read into values, and written as Python's json.dumps writes it.
#include "text/jinja/value.h"

#include "format/json/json.h"

#include <math.h>
#include <string.h>

typedef struct {
    wj_run *r;
    wj_json_style style;
    wj_builder out;
    int64_t level;
} writer;

static void write_escape(writer *w, int32_t c, bool mark) {
    static const char SHORT[] = "\"\\\n\r\t\b\f", LETTERS[] = "\"\\nrtbf";
    const char *known = c < 0x80 ? memchr(SHORT, c, sizeof SHORT - 1) : NULL;
    if (known)
        wj_add_printed(w->r, &w->out, mark, "\\%c", LETTERS[known - SHORT]);
    else if (c < 0x10000)
        wj_add_printed(w->r, &w->out, mark, "\\u%04x", (unsigned)c);
    else
        wj_add_printed(w->r, &w->out, mark, "\\u%04x\\u%04x", 0xD7C0u + (c >> 10), 0xDC00u + (c & 0x3FF));
}

static void write_string(writer *w, const wj_string *s) {
    wj_add_text(w->r, &w->out, "\"");
    wj_charge(w->r, s->n_bytes / 4);
    size_t done = 0;
    for (size_t at = 0; at < s->n_bytes;) {
        const size_t start = at;
        const int32_t c = wj_next_char(s, &at);
        if (c >= ' ' && c != '"' && c != '\\' && (c <= '~' || !w->style.ensure_ascii)) continue;
        wj_add_part(w->r, &w->out, s, done, start);
        write_escape(w, c, wj_mark_at(s, start));
        done = at;
    }
    wj_add_part(w->r, &w->out, s, done, s->n_bytes);
    wj_add_text(w->r, &w->out, "\"");
}

// NULL unless `v` is None, a bool or a number.
static const wj_string *format_scalar(wj_run *r, wj_value v) {
    if (v.type == WJ_NONE) return wj_literal(r, "null");
    if (v.type == WJ_BOOL) return wj_literal(r, v.integer ? "true" : "false");
    if (v.type == WJ_FLOAT && !isfinite(v.real))
        return wj_literal(r, isnan(v.real) ? "NaN" : v.real < 0 ? "-Infinity" : "Infinity");
    return wj_is_number(v) || v.type == WJ_HUGE ? wj_repr(r, v) : NULL;
}

static void break_line(writer *w) {
    if (!w->style.indent) return;
    wj_add_text(w->r, &w->out, "\n");
    wj_add_repeated(w->r, &w->out, w->style.indent, w->level);
}

static void write_key(writer *w, wj_value key) {
    const wj_string *text = key.type == WJ_STRING ? key.string : format_scalar(w->r, key);
    if (!text) wj_fail(w->r, "keys must be str, int, float, bool or None, not %s", wj_type_name(key));
    write_string(w, text);
    wj_add(w->r, &w->out, w->style.colon);
}

static void write_value(writer *w, wj_value v);

static void write_container(writer *w, wj_value v) {
    const bool is_dict = v.type == WJ_DICT;
    const size_t n = wj_length(w->r, v);
    wj_entry *entries = is_dict ? v.dict->entries : NULL;
    if (entries && w->style.sort_keys) {
        entries = wj_duplicate(w->r, entries, n * sizeof *entries);
        wj_sort(w->r, entries, n, false);
    }
    wj_enter(w->r);
    wj_add_text(w->r, &w->out, is_dict ? "{" : "[");
    w->level++;
    for (size_t i = 0; i < n; i++) {
        if (i) wj_add(w->r, &w->out, w->style.comma);
        break_line(w);
        if (entries) write_key(w, entries[i].key);
        write_value(w, entries ? entries[i].value : wj_at(v.list, i));
    }
    w->level--;
    if (n) break_line(w);
    wj_add_text(w->r, &w->out, is_dict ? "}" : "]");
    wj_leave(w->r);
}

static void write_value(writer *w, wj_value v) {
    const wj_string *scalar = format_scalar(w->r, v);
    if (scalar)
        wj_add(w->r, &w->out, scalar);
    else if (v.type == WJ_STRING)
        write_string(w, v.string);
    else if (v.type == WJ_DICT || v.type == WJ_LIST || v.type == WJ_TUPLE)
        write_container(w, v);
    else
        wj_fail(w->r, "Object of type %s is not JSON serializable", wj_type_name(v));
}

wj_string *wj_to_json(wj_run *r, wj_value v, wj_json_style style) {
    if (!style.comma) style.comma = wj_literal(r, style.indent ? "," : ", ");
    if (!style.colon) style.colon = wj_literal(r, ": ");
    writer w = {.r = r, .style = style};
    write_value(&w, v);
    return wj_built(r, &w.out);
}

static wj_value copy_marked(wj_run *r, const char *bytes, size_t n_bytes) {
    return wj_of_string(wj_marked(r, wj_string_new(r, wj_duplicate(r, bytes, n_bytes), n_bytes)));
}

static wj_value convert_string(wj_run *r, const char *bytes, size_t n_bytes) {
    if (bytes[0] != WF_JSON_HUGE_MARK) return copy_marked(r, bytes, n_bytes);
    return (wj_value){.type = WJ_HUGE, .string = copy_marked(r, bytes + 1, n_bytes - 1).string};
}

static wj_value convert(wj_run *r, json_t *json) {
    if (json_is_string(json)) return convert_string(r, json_string_value(json), json_string_length(json));
    if (json_is_integer(json)) return wj_int(json_integer_value(json));
    if (json_is_real(json)) return wj_float(json_real_value(json));
    if (json_is_boolean(json)) return wj_bool(json_is_true(json));
    if (json_is_null(json)) return wj_none();
    wj_enter(r);
    const wj_value v = json_is_array(json) ? wj_of_list(WJ_LIST, wj_list_new(r)) : wj_of_dict(wj_dict_new(r));
    for (size_t i = 0; i < json_array_size(json); i++)
        wj_push(r, v.list, convert(r, json_array_get(json, i)));
    for (void *it = json_object_iter(json); it; it = json_object_iter_next(json, it)) {
        const char *key = json_object_iter_key(it);
        wj_dict_set(r, v.dict, copy_marked(r, key, strlen(key)), convert(r, json_object_iter_value(it)));
    }
    wj_leave(r);
    return v;
}

typedef struct {
    json_t *json;
    wj_value value;
} conversion;

static void run_conversion(wj_run *r, void *context) {
    conversion *c = context;
    c->value = convert(r, c->json);
}

wj_value wj_from_json(wj_run *r, const wj_string *text, const char *what) {
    conversion c;
    weft_error error;
    if (wf_json_parse(&c.json, text->bytes, text->n_bytes, WF_JSON_HUGE_AS_TEXT | WF_JSON_DEEP,
                      what ? what : "", &error) != WEFT_OK) {
        if (error.status == WEFT_NO_MEMORY) wj_fail_memory(r);
        if (what) wj_fail(r, "%s", error.message);
        return wj_absent();
    }
    const weft_status status = wj_try(r, run_conversion, &c);
    json_decref(c.json);
    if (status != WEFT_OK) longjmp(*r->on_failure, 1);
    return c.value;
}
