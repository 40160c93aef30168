#include "chat/calls/reader.h"

static wf_pattern_search search_in(const wf_call_reader *r, const wf_held_text *text) {
    return (wf_pattern_search){
        .names = r->calls->names, .n_names = r->calls->n_tools, .end = text->bytes + text->n_bytes};
}

static void release(wf_call_reader *r, weft_text_kind kind, size_t n_bytes) {
    wf_held_text *held = kind == WEFT_TEXT_ANSWER ? &r->held : &r->early.held;
    if (n_bytes) r->on_text(r->text_user, kind, held->bytes, n_bytes);
    wf_held_drop(held, n_bytes);
}

// Moves `*at` to where a call opens or may prove to. `*n_text` comes before that and its white space, which
// belongs to the call.
static wf_match find_call(wf_pattern_search *search, const wf_call_syntax *syntax, const wf_held_text *text,
                          size_t *at, size_t *n_text) {
    for (*n_text = 0; *at < text->n_bytes; ++*at) {
        if (wf_is_gap(text->bytes[*at])) continue;
        const wf_match match = wf_pattern_match(search, syntax->open, syntax->head, text->bytes + *at);
        if (match != WF_NO_MATCH) return match;
        *n_text = *at + 1;
    }
    return WF_NO_MATCH;
}

static void read_text(wf_call_reader *r) {
    wf_pattern_search search = search_in(r, &r->held);
    search.stops_at_commit = true;
    size_t n_text;
    const wf_match match = find_call(&search, r->calls->syntax, &r->held, &r->n_blank, &n_text);
    if (n_text && r->calls->is_anchored) {
        r->place = WF_IN_MERE_TEXT;
        return;
    }
    release(r, WEFT_TEXT_ANSWER, n_text);
    r->n_blank -= n_text;
    if (match == WF_MATCH) r->place = WF_BEFORE_CALL;
}

// What was held is reasoning after all, up to `n_bytes`.
static void give_up_early_calls(wf_call_reader *r, size_t n_bytes) {
    release(r, WEFT_TEXT_REASONING, n_bytes);
    r->early.n_blank = 0;
    r->early.has_call = false;
    wf_follower_clear(&r->early.follower);
}

static void follow_early_calls(void *user) {
    wf_call_reader *r = user;
    wf_early_calls *e = &r->early;
    if (!e->follower.has_state)
        wf_follower_start(&e->follower, &r->calls->grammar.graph, r->calls->early_rule);
    e->follower.state = wf_follower_after(&e->follower, e->follower.state, e->held.bytes + e->n_followed,
                                          e->held.n_bytes - e->n_followed);
    e->n_followed = e->held.n_bytes;
}

weft_status wf_call_reader_add_reasoning(wf_call_reader *r, const char *text, size_t n_bytes,
                                         weft_error *err) {
    wf_early_calls *e = &r->early;
    if (r->calls->early_rule == WF_FAIL) {
        r->on_text(r->text_user, WEFT_TEXT_REASONING, text, n_bytes);
        return WEFT_OK;
    }
    WF_TRY(wf_held_add(&e->held, text, n_bytes, err));
    for (;; give_up_early_calls(r, e->n_blank + 1)) {
        if (!e->has_call) {
            wf_pattern_search search = search_in(r, &e->held);
            size_t n_text;
            e->has_call = find_call(&search, r->calls->syntax, &e->held, &e->n_blank, &n_text) == WF_MATCH;
            release(r, WEFT_TEXT_REASONING, n_text);
            e->n_followed = e->n_blank -= n_text;
        }
        if (!e->has_call) return WEFT_OK;
        WF_TRY(wf_follower_run(&e->follower, follow_early_calls, r, err));
        if (e->follower.state != WF_DEAD) return WEFT_OK;
    }
}

// Passes over what comes before the next head.
static weft_status read_head(wf_call_reader *r, weft_error *err) {
    const wf_call_syntax *syntax = r->calls->syntax;
    wf_pattern_search search = search_in(r, &r->held);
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
    give_up_early_calls(r, r->early.held.n_bytes);
    WF_TRY(wf_held_add(&r->held, text, n_bytes, err));
    if (r->place == WF_IN_TEXT && (r->calls->syntax->is_addressed || r->calls->n_tools == 0))
        r->place = WF_IN_MERE_TEXT;
    for (;;) {
        const wf_reader_place before = r->place;
        switch (r->place) {
        case WF_IN_TEXT: read_text(r); break;
        case WF_IN_MERE_TEXT: release(r, WEFT_TEXT_ANSWER, r->held.n_bytes); break;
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

weft_status wf_call_reader_finish(wf_call_reader *r, weft_error *err) {
    wf_early_calls *e = &r->early;
    if (e->has_call && wf_follower_may_end(&e->follower)) {
        const size_t n_bytes = e->held.n_bytes;
        e->held.n_bytes = 0;
        r->place = WF_BEFORE_CALL;
        return wf_call_reader_add(r, e->held.bytes, n_bytes, err);
    }
    give_up_early_calls(r, e->held.n_bytes);
    if (r->place == WF_IN_TEXT) release(r, WEFT_TEXT_ANSWER, r->held.n_bytes);
    return WEFT_OK;
}

bool wf_call_reader_needs_markup(const wf_call_reader *r) {
    return r->calls && r->calls->n_tools > 0 &&
           (r->place != WF_IN_MERE_TEXT || r->calls->syntax->is_addressed);
}

void wf_call_reader_clear(wf_call_reader *r) {
    free(r->held.bytes);
    free(r->early.held.bytes);
    wf_follower_clear(&r->early.follower);
    wf_arguments_clear(&r->arguments);
}
