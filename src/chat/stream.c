// Streamed text, behind weft.h: a token's bytes become whole characters, and then pass the markers of
// reasoning, those of tool calls, and last the stop strings, which so see only the answer.
#include "chat/stream.h"
#include "chat/calls/reader.h"
#include "engine/internal.h"
#include "text/reasoning.h"
#include "text/stops.h"
#include "text/utf8.h"

struct weft_stream {
    const weft_model *model;
    weft_text_fn on_text;
    void *text_user;
    wf_call_fn on_call;
    void *call_user;
    wf_stops characters; // with no strings
    wf_stops stops;
    wf_reasoning reasoning;
    wf_call_reader reader; // zeroed unless calls are read
    weft_error *err;       // for the callbacks, while text is added
    weft_status status;
    bool ended;
};

static weft_status check_stops(const weft_stream_options *o, weft_error *err) {
    for (size_t i = 0; i < o->n_stops; i++) {
        if (!o->stops || !o->stops[i]) return wf_fail(err, WEFT_BAD_ARGUMENT, "a stop string is NULL");
        const size_t n_bytes = strlen(o->stops[i]);
        if (wf_utf8_valid_prefix(o->stops[i], n_bytes) != n_bytes)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "stop string %zu of %zu is not UTF-8", i + 1, o->n_stops);
    }
    return WEFT_OK;
}

static void pass_answer(weft_stream *s, const char *text, size_t n_bytes, bool is_last) {
    size_t n_decided = 0;
    if (s->status == WEFT_OK) s->status = wf_stops_add(&s->stops, text, n_bytes, is_last, &n_decided, s->err);
    if (n_decided) s->on_text(s->text_user, WEFT_TEXT_ANSWER, s->stops.held.bytes, n_decided);
    wf_held_drop(&s->stops.held, n_decided);
}

// No stop string spans reasoning or a call. Returns whether the text goes on.
static bool break_answer(weft_stream *s) {
    pass_answer(s, "", 0, true);
    return !s->stops.met;
}

static void hand_over_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    if (kind == WEFT_TEXT_ANSWER)
        pass_answer(s, text, n_bytes, false);
    else if (break_answer(s))
        s->on_text(s->text_user, kind, text, n_bytes);
}

static void hand_over_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    if (break_answer(s)) s->on_call(s->call_user, piece, text, n_bytes);
}

weft_status weft_stream_new(weft_stream **out, const weft_model *model, const weft_stream_options *options,
                            weft_text_fn fn, void *user, weft_error *err) {
    *out = NULL;
    weft_stream_options o;
    WF_TRY(wf_read_options(&o, sizeof o, options, err));
    WF_TRY(check_stops(&o, err));
    if (!fn) return wf_fail(err, WEFT_BAD_ARGUMENT, "the stream's callback is NULL");
    weft_stream *s = *out = malloc(sizeof *s);
    if (!s) return wf_fail_memory(err, "making a stream");
    *s = (weft_stream){.model = model,
                       .on_text = fn,
                       .text_user = user,
                       .stops = {.strings = o.stops, .n_strings = o.n_stops},
                       .reasoning = {.fn = hand_over_text, .user = s}};
    if (o.chat_prompt) wf_reasoning_start(&s->reasoning, o.chat_prompt);
    return WEFT_OK;
}

void weft_stream_free(weft_stream *s) {
    if (!s) return;
    free(s->characters.held.bytes);
    free(s->stops.held.bytes);
    free(s->reasoning.held.bytes);
    wf_call_reader_clear(&s->reader);
    free(s);
}

// A failure in one of the reader's callbacks comes first.
static void note_status(weft_stream *s, weft_status status) {
    if (s->status == WEFT_OK) s->status = status;
}

static void pass_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    if (s->status != WEFT_OK) return;
    note_status(s, (kind == WEFT_TEXT_ANSWER ? wf_call_reader_add : wf_call_reader_add_reasoning)(
                       &s->reader, text, n_bytes, s->err));
}

static void pass_addressed(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    (void)kind;
    if (s->status == WEFT_OK) note_status(s, wf_call_reader_add_addressed(&s->reader, text, n_bytes, s->err));
}

static bool is_in_call(void *user) {
    const weft_stream *s = user;
    return s->status == WEFT_OK && wf_call_reader_is_in_early_call(&s->reader);
}

weft_status wf_stream_read_calls(weft_stream *s, const wf_calls *calls, wf_call_fn fn, void *user,
                                 weft_error *err) {
    if (s->reader.calls) return wf_fail(err, WEFT_BAD_ARGUMENT, "the stream already reads calls");
    s->on_call = fn;
    s->call_user = user;
    s->reader = (wf_call_reader){
        .calls = calls, .on_text = hand_over_text, .text_user = s, .on_call = hand_over_call, .call_user = s};
    s->reasoning.fn = pass_text;
    s->reasoning.is_in_call = is_in_call;
    s->reasoning.addressed_fn = calls->syntax->is_addressed && calls->n_tools ? pass_addressed : NULL;
    return WEFT_OK;
}

static weft_status add(weft_stream *s, const char *bytes, size_t n_bytes, bool is_last, weft_error *err) {
    if (s->ended) return WEFT_OK;
    // So that a failure leaves the stream as it was. Any byte may become U+FFFD.
    const size_t most_added = strlen("\uFFFD") * (s->characters.n_partial + n_bytes);
    WF_TRY(wf_held_reserve(&s->characters.held, most_added, err));
    WF_TRY(wf_held_reserve(&s->reasoning.held, most_added, err));
    WF_TRY(wf_held_reserve(&s->stops.held, s->reasoning.held.n_bytes + most_added, err));
    size_t n_decided;
    WF_TRY(wf_stops_add(&s->characters, bytes, n_bytes, is_last, &n_decided, err));
    s->err = err;
    WF_TRY(wf_reasoning_add(&s->reasoning, s->characters.held.bytes, n_decided, is_last, err));
    wf_held_drop(&s->characters.held, n_decided);
    if (is_last && s->reader.calls && s->status == WEFT_OK)
        note_status(s, wf_call_reader_finish(&s->reader, err));
    if (is_last) break_answer(s);
    s->ended = is_last || s->stops.met || s->status != WEFT_OK;
    return s->status;
}

// Clients name a template's markup, such as <|im_start|>, as a stop string. The model has then left its turn,
// whatever part of that it was in. But not if the markup is that of its reasoning, or of a call.
static const char *stop_spelled(const weft_stream *s, const char *spelling, size_t n_bytes) {
    const bool is_marker =
        !wf_reasoning_is_over(&s->reasoning) && wf_reasoning_needs(&s->reasoning, spelling, n_bytes);
    if (s->ended || is_marker || wf_call_reader_is_in_calls(&s->reader) || s->reader.early.has_call)
        return NULL;
    for (size_t i = 0; i < s->stops.n_strings; i++)
        if (n_bytes && strlen(s->stops.strings[i]) == n_bytes &&
            memcmp(s->stops.strings[i], spelling, n_bytes) == 0)
            return s->stops.strings[i];
    return NULL;
}

weft_status weft_stream_push(weft_stream *s, weft_token token, weft_error *err) {
    size_t n_bytes;
    const char *bytes = weft_token_text(s->model, token, &n_bytes);
    if (!bytes)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "token %d is outside the vocabulary of %zu", (int)token,
                       weft_model_vocab_size(s->model));
    if (!weft_token_is_control(s->model, token)) return add(s, bytes, n_bytes, false, err);
    const char *stop = stop_spelled(s, bytes, n_bytes);
    if (stop) {
        WF_TRY(add(s, "", 0, true, err));
        if (!s->stops.met) s->stops.met = stop;
        return WEFT_OK;
    }
    const bool counts =
        !weft_token_is_end(s->model, token) &&
        (wf_reasoning_needs(&s->reasoning, bytes, n_bytes) || wf_call_reader_needs_markup(&s->reader));
    return counts ? add(s, bytes, n_bytes, false, err) : WEFT_OK;
}

weft_status weft_stream_finish(weft_stream *s, weft_error *err) { return add(s, "", 0, true, err); }

const char *weft_stream_stopped_at(const weft_stream *s) { return s->stops.met; }
