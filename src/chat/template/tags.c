// A tag is TAG_START, a number, and TAG_END. The number counts from 1 in `put_off`, and is absent in a
// disguise.
#include "chat/template/tags.h"

#define TAG_START "~^"
#define TAG_END "~"

wj_string *wf_disguised_name(wj_run *r, wj_string *name) {
    return wj_concatenate(r, name, wj_literal(r, TAG_START TAG_END));
}

wj_string *wf_disguised_markup(wj_run *r, const wj_string *text) {
    wj_builder b = {0};
    size_t done = 0;
    for (size_t at; (at = wj_find(r, text, wj_literal(r, "<"), done)) != WJ_NOWHERE; done = at + 1) {
        wj_add_part(r, &b, text, done, at + 1);
        wj_add_text(r, &b, TAG_START TAG_END);
    }
    wj_add_part(r, &b, text, done, text->n_bytes);
    return wj_built(r, &b);
}

void wf_put_before_call(wj_run *r, wf_conversation *c, wj_value call, wj_string *text) {
    if (!c->put_off) c->put_off = wj_list_new(r);
    wj_push(r, c->put_off, wj_of_string(text));
    wj_dict *function = wf_function_of(r, call).dict;
    wj_builder name = {0};
    wj_add_printed(r, &name, false, TAG_START "%zu" TAG_END, c->put_off->n);
    wj_add(r, &name, wf_text_in(r, function, "name"));
    wf_set_text(r, function, "name", wj_built(r, &name));
}

// Gives the end of the tag at `at`, or WJ_NOWHERE if it is none.
static size_t read_tag(const wj_string *prompt, size_t at, size_t *number) {
    if (wj_mark_at(prompt, at)) return WJ_NOWHERE;
    *number = 0;
    for (at += strlen(TAG_START); at < prompt->n_bytes && wj_is_one_of(prompt->bytes[at], "0123456789"); at++)
        *number = 10 * *number + (size_t)(prompt->bytes[at] - '0');
    return at < prompt->n_bytes && prompt->bytes[at] == *TAG_END ? at + 1 : WJ_NOWHERE;
}

// `lead` is the prompt up to a call's name.
static void add_with_text(wj_run *r, wj_builder *b, const wj_string *lead, const char *marker,
                          wj_value text) {
    size_t at = wj_find_last(r, lead, wj_literal(r, marker), lead->n_bytes);
    if (at == WJ_NOWHERE) at = 0;
    wj_add_part(r, b, lead, 0, at);
    wj_add(r, b, wf_resolve_tags(r, &(wf_conversation){0}, text.string, NULL)); // it may be disguised
    // A syntax that puts a line end after its marker also has one before it.
    if (memchr(lead->bytes + at, '\n', lead->n_bytes - at)) wj_add_text(r, b, "\n");
    wj_add_part(r, b, lead, at, lead->n_bytes);
}

wj_string *wf_resolve_tags(wj_run *r, const wf_conversation *c, wj_string *prompt, const char *call_marker) {
    const wj_string *start = wj_literal(r, TAG_START);
    wj_builder b = {0};
    size_t done = 0, n_put = 0;
    for (size_t at = 0; (at = wj_find(r, prompt, start, at)) != WJ_NOWHERE; at++) {
        size_t number;
        const size_t end = read_tag(prompt, at, &number);
        if (end == WJ_NOWHERE) continue;
        // A result may repeat the name of its call.
        if (c->put_off && number > n_put && number <= c->put_off->n) {
            n_put = number;
            add_with_text(r, &b, wj_substring(r, prompt, done, at), call_marker,
                          wj_at(c->put_off, number - 1));
        } else {
            wj_add_part(r, &b, prompt, done, at);
        }
        done = end;
        at = end - 1;
    }
    if (done == 0) return prompt;
    wj_add_part(r, &b, prompt, done, prompt->n_bytes);
    return wj_built(r, &b);
}
