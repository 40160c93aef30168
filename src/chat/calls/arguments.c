// The styles with brackets and commas. Each step returns how many bytes it has used, or WAITS for more.
#include "chat/calls/arguments.h"

#include <stdio.h>

#define WAITS SIZE_MAX

void wf_add_escaped(wf_builder *json, const char *bytes, size_t n_bytes) {
    static const char SPECIAL[] = "\"\\\n\r\t", LETTERS[] = "\"\\nrt";
    for (const char *c = bytes; c < bytes + n_bytes; c++) {
        const char *special = *c ? strchr(SPECIAL, *c) : NULL;
        char code[sizeof "\\u0000"];
        if (special)
            wf_builder_add(json, (char[]){'\\', LETTERS[special - SPECIAL]}, 2);
        else if ((unsigned char)*c < ' ')
            wf_builder_add(json, code, (size_t)snprintf(code, sizeof code, "\\u%04x", (unsigned char)*c));
        else
            wf_builder_add(json, c, 1);
    }
}

static size_t in_string(wf_argument_reader *r, const wf_held_text *text, size_t at) {
    const wf_quoting *q = r->quoting;
    const char *c = text->bytes + at;
    const wf_match end = !q->lacks                 ? wf_word_at(text, at, q->mark)
                         : wf_name_may_have(q, *c) ? WF_NO_MATCH
                                                   : WF_MATCH;
    if (end == WF_MATCH_SO_FAR) return WAITS;
    if (end == WF_MATCH) {
        wf_add_text(&r->json, "\"");
        r->quoting = NULL;
        return strlen(q->mark);
    }
    if (*c != '\\' || !wf_has_escapes(q)) {
        wf_add_escaped(&r->json, c, 1);
        return 1;
    }
    if (at + 1 == text->n_bytes) return WAITS;
    const bool is_apostrophe = c[1] == '\'';
    wf_builder_add(&r->json, c + is_apostrophe, 2 - is_apostrophe);
    return 2;
}

// The quoting of a string that starts at `at`, or may prove to; or NULL.
static const wf_quoting *quoting_at(const wf_argument_reader *r, const wf_held_text *text, size_t at) {
    const wf_style *container = r->brackets.n_bytes == 1 ? r->style : &WF_STYLES[r->style->inner];
    for (const wf_quoting_id *id = WF_STYLES[r->awaits_key ? container->keys : container->inner].quotings;
         *id; id++) {
        const wf_quoting *q = &WF_QUOTINGS[*id];
        if (q->lacks ? wf_name_may_have(q, text->bytes[at]) : wf_held_agrees(text, at, q->mark)) return q;
    }
    return NULL;
}

static size_t punctuation(wf_argument_reader *r, char c) {
    wf_held_text *open = &r->brackets;
    if (c == '{' || c == '[') r->json.is_short |= wf_held_add(open, &c, 1, NULL) != WEFT_OK;
    if (c == '}' || c == ']' || c == ')') r->is_done = --open->n_bytes == 0;
    if (!wf_is_gap(c)) r->awaits_key = c == '{' || (c == ',' && open->bytes[open->n_bytes - 1] == '{');
    // The last two start True and False.
    static const char FOREIGN[] = ")=TF", OWN[] = "}:tf";
    const char *foreign = c ? strchr(FOREIGN, c) : NULL;
    wf_builder_add(&r->json, foreign ? &OWN[foreign - FOREIGN] : &c, 1);
    return 1;
}

static size_t between_strings(wf_argument_reader *r, const wf_held_text *text, size_t at) {
    const wf_quoting *q = quoting_at(r, text, at);
    const char *word = q ? q->mark : "None";
    const wf_match match = wf_word_at(text, at, word);
    if (match == WF_NO_MATCH) return punctuation(r, text->bytes[at]);
    if (match == WF_MATCH_SO_FAR) return WAITS;
    wf_add_text(&r->json, q ? "\"" : "null");
    r->quoting = q;
    r->awaits_key = false;
    return strlen(word);
}

static size_t read_bracketed(wf_argument_reader *r, const wf_held_text *text) {
    size_t at = 0;
    while (at < text->n_bytes && !r->is_done) {
        const size_t n_used = (r->quoting ? in_string : between_strings)(r, text, at);
        if (n_used == WAITS) break;
        at += n_used;
    }
    return at;
}

weft_status wf_arguments_start(wf_argument_reader *r, const wf_calls *calls, size_t tool, weft_error *err) {
    r->calls = calls;
    r->style = &WF_STYLES[calls->syntax->style];
    r->is_done = false;
    r->awaits_key = true;
    wf_follower_clear(&r->tags.follower);
    r->tags = (wf_tag_reader){.rule = calls->json_rules[tool]};
    wf_add_text(&r->json, "{");
    return wf_held_add(&r->brackets, "{", !r->style->is_tagged, err);
}

weft_status wf_arguments_read(wf_string *json, wf_argument_reader *r, wf_held_text *text, weft_error *err) {
    size_t n_read;
    if (r->style->is_tagged)
        WF_TRY(wf_read_tags(&n_read, r, text, err));
    else
        n_read = read_bracketed(r, text);
    wf_held_drop(text, n_read);
    return wf_builder_take(json, &r->json, err);
}

void wf_arguments_clear(wf_argument_reader *r) {
    free(r->json.buffer.data);
    free(r->brackets.bytes);
    wf_follower_clear(&r->tags.follower);
}
