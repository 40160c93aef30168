// Arguments in tags, where a string has no quotes. Each step returns whether there may be more to do.
#include "text/calls/arguments.h"

#include "format/json.h"

enum { MAX_BYTES = 256 << 20 };

typedef struct {
    wf_argument_reader *r;
    wf_tag_reader *t;
    const wf_held_text *text;
    size_t at;
} reading;

static wf_state after(wf_tag_reader *t, wf_state state, const char *bytes, size_t n_bytes) {
    for (size_t i = 0; i < n_bytes && state != WF_DEAD; i++) {
        wf_state_add_byte(&t->states, state, (uint8_t)bytes[i], (uint8_t[]){0, 255});
        state = wf_state_close(&t->states);
    }
    return state;
}

static wf_state present_state(reading *g) {
    wf_tag_reader *t = g->t;
    const wf_builder *json = &g->r->json;
    if (t->n_followed < json->n_bytes)
        t->state =
            after(t, t->state, (const char *)json->room.data + t->n_followed, json->n_bytes - t->n_followed);
    t->n_followed = json->n_bytes;
    return t->state;
}

static bool allows(reading *g, char byte) { return after(g->t, present_state(g), &byte, 1) != WF_DEAD; }

// Moves `*at` to where `word` stands or may prove to, or else to the end.
static bool find(const wf_held_text *text, size_t *at, const char *word) {
    while (!wf_held_agrees(text, *at, word)) ++*at;
    return wf_word_at(text, *at, word) == WF_MATCH;
}

static bool at_tag(reading *g) {
    const char *tag = g->r->style->before_key;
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

// Copies the text before `end`. Once that has come, it writes `closer`, and goes on at `next`.
static bool copy_until(reading *g, const char *end, const char *closer, wf_tag_place next) {
    const size_t start = g->at;
    const bool ends = find(g->text, &g->at, end);
    (*closer ? wf_add_escaped : wf_builder_add)(&g->r->json, g->text->bytes + start, g->at - start);
    if (!ends) return false;
    wf_add_text(&g->r->json, closer);
    g->at += strlen(end);
    g->t->place = next;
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
static bool is_one_value(reading *g, wf_string text) {
    json_error_t error;
    json_t *value = wf_json_load(text.bytes, text.n_bytes,
                                 JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!value && wf_json_lacked_memory(&error)) g->r->json.is_short = true;
    const bool is_one = value || json_error_code(&error) == json_error_numeric_overflow;
    json_decref(value);
    return is_one;
}

// A value is a string only if it fits as nothing else.
static bool in_doubt(reading *g) {
    const char *end_tag = g->r->style->after_value;
    size_t end = g->at + g->t->n_searched;
    const bool ends = find(g->text, &end, end_tag);
    g->t->n_searched = end - g->at;
    if (!ends) return false;
    const wf_string value = without_python_words((wf_string){g->text->bytes + g->at, end - g->at});
    const wf_state state = after(g->t, present_state(g), value.bytes, value.n_bytes);
    const bool fits = after(g->t, state, ",", 1) != WF_DEAD || after(g->t, state, "}", 1) != WF_DEAD;
    if (!fits || !is_one_value(g, value)) return begin_string(g);
    wf_builder_add(&g->r->json, value.bytes, value.n_bytes);
    g->at = end + strlen(end_tag);
    g->t->place = WF_AT_TAG;
    return true;
}

static bool step(reading *g) {
    const wf_style *style = g->r->style;
    switch (g->t->place) {
    case WF_AT_TAG: return at_tag(g);
    case WF_AT_KEY: return copy_until(g, style->after_key, "\":", WF_AT_VALUE);
    case WF_AT_VALUE: return at_value(g);
    case WF_IN_STRING: return copy_until(g, style->after_value, "\"", WF_AT_TAG);
    case WF_IN_JSON: return copy_until(g, style->after_value, "", WF_AT_TAG);
    default: return in_doubt(g);
    }
}

static void read_all(void *user) {
    reading *g = user;
    wf_tag_reader *t = g->t;
    if (!t->has_state) {
        wf_states_init(&t->states, &g->r->calls->grammar.graph, &t->memory);
        t->state = wf_state_start(&t->states, t->rule);
        t->has_state = true;
    }
    while (step(g)) {
    }
    present_state(g);
    t->n_followed = 0;
}

weft_status wf_read_tags(size_t *n_read, wf_argument_reader *r, const wf_held_text *text, weft_error *err) {
    wf_tag_reader *t = &r->tags;
    if (!t->memory.job) {
        t->job =
            (wf_job){.max_bytes = MAX_BYTES, .max_steps = SIZE_MAX, .excess = "a call is too long to read"};
        t->memory.job = &t->job;
    }
    reading g = {r, t, text, 0};
    const weft_status status = wf_job_run(&t->job, read_all, &g, err);
    *n_read = g.at;
    return status;
}
