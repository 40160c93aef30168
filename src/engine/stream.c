// Streamed text, behind weft.h: a token's bytes pass the stop strings, then the markers of reasoning, and
// then those of tool calls.
#include "engine/stream.h"
#include "engine/internal.h"
#include "text/calls/reader.h"
#include "text/reasoning.h"
#include "text/stops.h"
#include "text/utf8.h"

struct weft_stream {
    const weft_model *model;
    wf_stops stops;
    wf_reasoning reasoning;
    wf_call_reader reader; // zeroed unless calls are read
    weft_error *err;       // for the reader, while text is added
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
                       .stops = {.strings = o.stops, .n_strings = o.n_stops},
                       .reasoning = {.fn = fn, .user = user}};
    if (o.chat_prompt) wf_reasoning_start(&s->reasoning, o.chat_prompt);
    return WEFT_OK;
}

void weft_stream_free(weft_stream *s) {
    if (!s) return;
    free(s->stops.held.bytes);
    free(s->reasoning.held.bytes);
    wf_call_reader_clear(&s->reader);
    free(s);
}

static void pass_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    if (kind != WEFT_TEXT_ANSWER)
        s->reader.on_text(s->reader.text_user, kind, text, n_bytes);
    else if (s->status == WEFT_OK)
        s->status = wf_call_reader_add(&s->reader, text, n_bytes, s->err);
}

static void pass_addressed(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_stream *s = user;
    (void)kind;
    if (s->status == WEFT_OK) s->status = wf_call_reader_add_addressed(&s->reader, text, n_bytes, s->err);
}

weft_status wf_stream_read_calls(weft_stream *s, const wf_calls *calls, wf_call_fn fn, void *user,
                                 weft_error *err) {
    if (s->reader.calls) return wf_fail(err, WEFT_BAD_ARGUMENT, "the stream already reads calls");
    s->reader = (wf_call_reader){.calls = calls,
                                 .on_text = s->reasoning.fn,
                                 .text_user = s->reasoning.user,
                                 .on_call = fn,
                                 .call_user = user};
    s->reasoning.fn = pass_text;
    s->reasoning.addressed_fn = calls->syntax->is_addressed && calls->n_tools ? pass_addressed : NULL;
    s->reasoning.user = s;
    return WEFT_OK;
}

static weft_status add(weft_stream *s, const char *bytes, size_t n_bytes, bool is_last, weft_error *err) {
    if (s->ended) return WEFT_OK;
    // So that a failure leaves the stream as it was. Any byte may become U+FFFD.
    const size_t most_added = strlen("\uFFFD") * (s->stops.n_partial + n_bytes);
    WF_TRY(wf_held_reserve(&s->stops.held, most_added, err));
    WF_TRY(wf_held_reserve(&s->reasoning.held, s->stops.held.n_bytes + most_added, err));
    size_t n_decided;
    WF_TRY(wf_stops_add(&s->stops, bytes, n_bytes, is_last, &n_decided, err));
    s->ended = is_last || s->stops.met;
    s->err = err;
    WF_TRY(wf_reasoning_add(&s->reasoning, s->stops.held.bytes, n_decided, s->ended, err));
    wf_held_drop(&s->stops.held, n_decided);
    if (s->ended) wf_call_reader_finish(&s->reader);
    s->ended |= s->status != WEFT_OK;
    return s->status;
}

// Clients name a template's markup, such as <|im_start|>, as a stop string.
static bool is_stop(const wf_stops *stops, const char *spelling, size_t n_bytes) {
    for (size_t i = 0; i < stops->n_strings; i++)
        if (strlen(stops->strings[i]) == n_bytes && memcmp(stops->strings[i], spelling, n_bytes) == 0)
            return true;
    return false;
}

weft_status weft_stream_push(weft_stream *s, weft_token token, weft_error *err) {
    size_t n_bytes;
    const char *bytes = weft_token_text(s->model, token, &n_bytes);
    if (!bytes)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "token %d is outside the vocabulary of %zu", (int)token,
                       weft_model_vocab_size(s->model));
    const bool counts =
        !weft_token_is_control(s->model, token) || is_stop(&s->stops, bytes, n_bytes) ||
        (!weft_token_is_end(s->model, token) &&
         (wf_reasoning_needs(&s->reasoning, bytes, n_bytes) || wf_call_reader_needs_markup(&s->reader)));
    return counts ? add(s, bytes, n_bytes, false, err) : WEFT_OK;
}

weft_status weft_stream_finish(weft_stream *s, weft_error *err) { return add(s, "", 0, true, err); }

const char *weft_stream_stopped_at(const weft_stream *s) { return s->stops.met; }
