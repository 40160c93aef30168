#include "text/calls/reader.h"

static wf_pattern_search search_in(const wf_call_reader *r) {
    return (wf_pattern_search){
        .names = r->calls->names, .n_names = r->calls->n_tools, .end = r->held.bytes + r->held.n_bytes};
}

static void release(wf_call_reader *r, size_t n_bytes) {
    if (n_bytes) r->on_text(r->text_user, WEFT_TEXT_ANSWER, r->held.bytes, n_bytes);
    wf_held_drop(&r->held, n_bytes);
}

// White space before a call belongs to the call.
static void read_text(wf_call_reader *r) {
    const wf_call_syntax *syntax = r->calls->syntax;
    wf_pattern_search search = search_in(r);
    search.stops_at_commit = true;
    wf_match match = WF_NO_MATCH;
    size_t n_text = 0, at = r->n_blank;
    for (; at < r->held.n_bytes; at++) {
        if (wf_is_gap(r->held.bytes[at])) continue;
        match = wf_pattern_match(&search, syntax->open, syntax->head, r->held.bytes + at);
        if (match != WF_NO_MATCH) break;
        n_text = at + 1;
        if (!r->calls->is_anchored) continue;
        r->place = WF_IN_MERE_TEXT;
        return;
    }
    release(r, n_text);
    r->n_blank = at - n_text;
    if (match == WF_MATCH) r->place = WF_BEFORE_CALL;
}

// Passes over what comes before the next head.
static weft_status read_head(wf_call_reader *r, weft_error *err) {
    const wf_call_syntax *syntax = r->calls->syntax;
    wf_pattern_search search = search_in(r);
    const char *at = r->held.bytes;
    wf_match match;
    while ((match = wf_pattern_match(&search, syntax->head, WF_STYLES[syntax->style].open, at)) ==
           WF_NO_MATCH)
        at++;
    wf_held_drop(&r->held, (size_t)((match == WF_MATCH ? search.after : at) - r->held.bytes));
    if (match != WF_MATCH) return WEFT_OK;
    const char *name = r->calls->names[search.name];
    r->on_call(r->call_user, WF_CALL_NAME, name, strlen(name));
    r->place = WF_IN_ARGUMENTS;
    return wf_arguments_start(&r->arguments, r->calls, search.name, err);
}

static weft_status read_arguments(wf_call_reader *r, weft_error *err) {
    wf_string json;
    WF_TRY(wf_arguments_read(&json, &r->arguments, &r->held, err));
    if (json.n_bytes) r->on_call(r->call_user, WF_CALL_ARGUMENTS, json.bytes, json.n_bytes);
    if (r->arguments.is_done) r->place = WF_BEFORE_CALL;
    return WEFT_OK;
}

weft_status wf_call_reader_add(wf_call_reader *r, const char *text, size_t n_bytes, weft_error *err) {
    WF_TRY(wf_held_add(&r->held, text, n_bytes, err));
    if (r->place == WF_IN_TEXT && (r->calls->syntax->is_addressed || r->calls->n_tools == 0))
        r->place = WF_IN_MERE_TEXT;
    for (;;) {
        const wf_reader_place before = r->place;
        switch (r->place) {
        case WF_IN_TEXT: read_text(r); break;
        case WF_IN_MERE_TEXT: release(r, r->held.n_bytes); break;
        case WF_BEFORE_CALL: WF_TRY(read_head(r, err)); break;
        case WF_IN_ARGUMENTS: WF_TRY(read_arguments(r, err)); break;
        }
        if (r->place == before) return WEFT_OK;
    }
}

weft_status wf_call_reader_add_addressed(wf_call_reader *r, const char *text, size_t n_bytes,
                                         weft_error *err) {
    if (r->place != WF_IN_ARGUMENTS) r->place = WF_BEFORE_CALL;
    return wf_call_reader_add(r, text, n_bytes, err);
}

void wf_call_reader_finish(wf_call_reader *r) {
    if (r->place == WF_IN_TEXT) release(r, r->held.n_bytes);
}

bool wf_call_reader_needs_markup(const wf_call_reader *r) {
    return r->calls && r->calls->n_tools > 0 &&
           (r->place != WF_IN_MERE_TEXT || r->calls->syntax->is_addressed);
}

void wf_call_reader_clear(wf_call_reader *r) {
    free(r->held.bytes);
    wf_arguments_clear(&r->arguments);
}
