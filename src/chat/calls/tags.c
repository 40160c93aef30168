// Arguments in tags, where a string has no quotes. Each step returns whether there may be more to do.
#include "chat/calls/arguments.h"

#include "format/json/json.h"

typedef struct {
    wf_argument_reader *r;
    wf_tag_reader *t;
    const wf_held_text *text;
    size_t at;
} reading;

static wf_state after(wf_tag_reader *t, wf_state state, const char *bytes, size_t n_bytes) {
    return wf_follower_after(&t->follower, state, bytes, n_bytes);
}

static wf_state present_state(reading *g) {
    wf_tag_reader *t = g->t;
    const wf_builder *json = &g->r->json;
    if (t->n_followed < json->n_bytes)
        t->follower.state = after(t, t->follower.state, (const char *)json->buffer.data + t->n_followed,
                                  json->n_bytes - t->n_followed);
    t->n_followed = json->n_bytes;
    return t->follower.state;
}

static bool allows(reading *g, char byte) { return after(g->t, present_state(g), &byte, 1) != WF_DEAD; }

// Moves `*at` to where a value's end stands or may prove to, or else to the end of the text. Returns how many
// bytes that end takes, or 0 if it has not come. The grammar's side of this is in grammar/styles.c.
static size_t find_end(const wf_held_text *text, size_t *at) {
    static const struct {
        const char *own, *next;
    } ENDS[] = {{"\n</parameter>", ""},
                {"</parameter>", " <parameter="},
                {"</parameter>", " </function>"},
                {"\n", "<parameter="},
                {"\n", "</function> </tool_call>"}};
    wf_pattern_search search = {.end = text->bytes + text->n_bytes};
    for (; *at < text->n_bytes; ++*at) {
        bool may_end = false;
        for (size_t i = 0; i < WF_COUNT(ENDS); i++) {
            if (text->bytes[*at] != *ENDS[i].own) continue;
            const wf_match match = wf_pattern_match(&search, ENDS[i].own, ENDS[i].next, text->bytes + *at);
            if (match == WF_MATCH) return strlen(ENDS[i].own);
            may_end |= match == WF_MATCH_SO_FAR;
        }
        if (may_end) break;
    }
    return 0;
}

static bool at_tag(reading *g) {
    const char *tag = g->r->style->before_key;
    while (g->at < g->text->n_bytes && wf_is_gap(g->text->bytes[g->at])) g->at++;
    const wf_match match = wf_word_at(g->text, g->at, tag);
    if (match == WF_NO_MATCH) {
        wf_add_text(&g->r->json, "}");
        g->r->is_done = true;
    }
    if (match != WF_MATCH) return false;
    wf_add_text(&g->r->json, g->t->n_members++ ? ",\"" : "\"");
    g->at += strlen(tag);
    g->t->place = WF_AT_KEY;
    return true;
}

static bool at_key(reading *g) {
    const size_t start = g->at;
    while (g->at < g->text->n_bytes && g->text->bytes[g->at] != '>') g->at++;
    wf_add_escaped(&g->r->json, g->text->bytes + start, g->at - start);
    if (g->at == g->text->n_bytes) return false;
    wf_add_text(&g->r->json, "\":");
    g->at++;
    g->t->place = WF_AFTER_KEY;
    return true;
}

static bool after_key(reading *g) {
    if (g->at == g->text->n_bytes) return false;
    g->at += g->text->bytes[g->at] == '\n';
    g->t->place = WF_AT_VALUE;
    return true;
}

// What looks like an end is text if the string may not end there, or if it stands in a string of JSON.
static bool in_value(reading *g, bool is_string) {
    void (*const add)(wf_builder *, const char *, size_t) = is_string ? wf_add_escaped : wf_builder_add;
    const size_t start = g->at, n_end = find_end(g->text, &g->at);
    add(&g->r->json, g->text->bytes + start, g->at - start);
    if (n_end == 0) return false;
    if (is_string ? present_state(g) != WF_DEAD && !allows(g, '"')
                  : g->text->bytes[g->at] == '<' && allows(g, '<')) {
        add(&g->r->json, g->text->bytes + g->at++, 1);
        return true;
    }
    wf_add_text(&g->r->json, is_string ? "\"" : "");
    g->at += n_end;
    g->t->place = WF_AT_TAG;
    return true;
}

static bool begin_string(reading *g) {
    wf_add_text(&g->r->json, "\"");
    g->t->place = WF_IN_STRING;
    return true;
}

static bool at_value(reading *g) {
    if (g->at == g->text->n_bytes) return false;
    const char c = g->text->bytes[g->at];
    const bool may_be_word = c == 'T' || c == 'F' || c == 'N';
    if (c == '"' || wf_is_gap(c) || !allows(g, (char)(may_be_word ? c - 'A' + 'a' : c)))
        return begin_string(g);
    g->t->place = may_be_word || allows(g, '"') ? WF_IN_DOUBT : WF_IN_JSON;
    g->t->n_searched = 0;
    return true;
}

static wf_string without_python_words(wf_string value) {
    static const char *const WORDS[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    for (size_t i = 0; i < WF_COUNT(WORDS); i++)
        if (value.n_bytes == strlen(WORDS[i][0]) && memcmp(value.bytes, WORDS[i][0], value.n_bytes) == 0)
            value.bytes = WORDS[i][1];
    return value;
}

// The rule alone would also pass `1,"more":2`.
static bool is_one_value(wf_string text) {
    return wf_json_check(NULL, text.bytes, text.n_bytes, "", NULL) == WEFT_OK;
}

// A value is a string only if it fits as nothing else.
static bool in_doubt(reading *g) {
    size_t end = g->at + g->t->n_searched;
    const size_t n_end = find_end(g->text, &end);
    g->t->n_searched = end - g->at;
    if (n_end == 0) return false;
    const wf_string value = without_python_words((wf_string){g->text->bytes + g->at, end - g->at});
    const wf_state state = after(g->t, present_state(g), value.bytes, value.n_bytes);
    const bool fits = after(g->t, state, ",", 1) != WF_DEAD || after(g->t, state, "}", 1) != WF_DEAD;
    if (!fits || !is_one_value(value)) return begin_string(g);
    wf_builder_add(&g->r->json, value.bytes, value.n_bytes);
    g->at = end + n_end;
    g->t->place = WF_AT_TAG;
    return true;
}

static bool step(reading *g) {
    switch (g->t->place) {
    case WF_AT_TAG: return at_tag(g);
    case WF_AT_KEY: return at_key(g);
    case WF_AFTER_KEY: return after_key(g);
    case WF_AT_VALUE: return at_value(g);
    case WF_IN_STRING: return in_value(g, true);
    case WF_IN_JSON: return in_value(g, false);
    default: return in_doubt(g);
    }
}

static void read_all(void *user) {
    reading *g = user;
    wf_tag_reader *t = g->t;
    if (!t->follower.has_state) wf_follower_start(&t->follower, &g->r->calls->grammar.graph, t->rule);
    while (step(g)) {
    }
    present_state(g);
    t->n_followed = 0;
}

weft_status wf_read_tags(size_t *n_read, wf_argument_reader *r, const wf_held_text *text, weft_error *err) {
    wf_tag_reader *t = &r->tags;
    reading g = {r, t, text, 0};
    const weft_status status = wf_follower_run(&t->follower, read_all, &g, err);
    *n_read = g.at;
    return status;
}
