#include "text/grammar/preamble.h"

#include "text/grammar/json_text.h"
#include "text/reasoning.h"
#include "text/reasoning_markers.h"

enum { MAX_PIECES = 3, MAX_MARKER_BYTES = 24 };

// A marker is a list of pieces. One that starts with a bracket is a token of the vocabulary.
typedef struct {
    const char *open[MAX_PIECES], *close;
    const char *turn[MAX_PIECES];   // follows `close`
    const char *header[MAX_PIECES]; // comes before the answer, with or without reasoning
    const char *aside[MAX_PIECES];  // opens a message to the user that comes before a call
    bool is_prompted;               // only a prompt opens it
} preamble;

static const preamble PREAMBLES[WF_N_PREAMBLES] = {
    {.open = {WF_THINK_OPEN}, .close = WF_THINK_CLOSE},
    {.open = {WF_MISTRAL_OPEN}, .close = WF_MISTRAL_CLOSE},
    {.open = {WF_GEMMA_CHANNEL, WF_GEMMA_THOUGHT}, .close = WF_GEMMA_CLOSE},
    {.open = {WF_COHERE_OPEN}, .close = WF_COHERE_CLOSE},
    {.open = {WF_APERTUS_OPEN}, .close = WF_APERTUS_CLOSE},
    {.open = {WF_APRIEL_OPEN}, .close = WF_APRIEL_CLOSE, .is_prompted = true},
    {.open = {WF_HARMONY_CHANNEL, WF_HARMONY_ANALYSIS},
     .close = WF_HARMONY_END,
     .turn = {WF_HARMONY_START, "assistant"},
     .header = {WF_HARMONY_CHANNEL, "final", WF_HARMONY_MESSAGE},
     .aside = {WF_HARMONY_CHANNEL, "commentary", WF_HARMONY_MESSAGE}},
};

static wf_node whole_token(wf_graph *graph, const wf_tokenizer *t, const char *spelling, wf_node next) {
    return wf_whole_token(graph, t, spelling, strlen(spelling), next);
}

// A model that lacks the tokens cannot take this way. If it could spell them, then one that merely wanted a
// bracket would be led out of the grammar.
static wf_node marker(wf_graph *graph, const wf_tokenizer *t, const char *const pieces[MAX_PIECES],
                      wf_node next) {
    for (size_t i = MAX_PIECES; i-- > 0;)
        if (pieces[i])
            next = wf_is_letter(pieces[i][0]) ? wf_text(graph, pieces[i], next)
                                              : whole_token(graph, t, pieces[i], next);
    return next;
}

// Any bytes up to the first `trigger`, as text or as a token. Its first byte must not occur in it again.
// `aside` may start anywhere in them.
static wf_node free_text(wf_graph *graph, const wf_tokenizer *t, const char *trigger, wf_node aside,
                         wf_node next) {
    const size_t n = strlen(trigger);
    wf_node matched[MAX_MARKER_BYTES];
    for (size_t i = 0; i < n; i++) matched[i] = wf_hole(graph);
    matched[n] = next;
    const wf_node leaving = wf_either(graph, aside, whole_token(graph, t, trigger, next));
    for (size_t i = 0; i < n; i++) {
        const uint32_t first = (uint8_t)trigger[0], wanted = (uint8_t)trigger[i];
        const uint32_t low = wf_min(first, wanted), high = wf_max(first, wanted);
        wf_node any = wf_either(graph, leaving, wf_bytes(graph, wanted, wanted, matched[i + 1]));
        if (i > 0) any = wf_either(graph, any, wf_bytes(graph, first, first, matched[1]));
        any = wf_either(graph, any, wf_bytes(graph, 0, low - 1, matched[0]));
        any = wf_either(graph, any, wf_bytes(graph, low + 1, high - 1, matched[0]));
        wf_fill(graph, matched[i], wf_either(graph, any, wf_bytes(graph, high + 1, 255, matched[0])));
    }
    return matched[0];
}

static wf_node reasoning(wf_graph *graph, const wf_tokenizer *t, const char *close, wf_node calls,
                         wf_node next) {
    if (calls == WF_FAIL) return free_text(graph, t, close, WF_FAIL, next);
    const wf_node space = wf_json_space(graph), end = wf_call(graph, space, WF_RETURN), more = wf_hole(graph);
    const wf_node closed = wf_call(graph, space, wf_markup(graph, t, close, strlen(close), end));
    const wf_node aside = wf_call(graph, calls, wf_either(graph, more, wf_either(graph, end, closed)));
    wf_fill(graph, more, free_text(graph, t, close, aside, next));
    return more;
}

// Free text would also match the marker, as the start of an answer. A stream reads it as reasoning.
static wf_node decisive_marker(wf_graph *graph, const wf_tokenizer *t, const char *const pieces[MAX_PIECES],
                               wf_node next) {
    next = wf_commit(graph, next);
    for (size_t i = MAX_PIECES; i-- > 0;)
        if (pieces[i]) next = wf_markup(graph, t, pieces[i], strlen(pieces[i]), next);
    return wf_call(graph, wf_json_space(graph), next);
}

wf_starts wf_add_preambles(wf_graph *graph, const wf_tokenizer *t, wf_reply reply) {
    wf_starts starts = {.plain = reply.text, .reply = reply.addressed == WF_FAIL ? reply.text : WF_FAIL};
    const wf_node spaced = wf_call(graph, wf_json_space(graph), reply.text);
    for (size_t i = 0; i < WF_N_PREAMBLES; i++) {
        const preamble *p = &PREAMBLES[i];
        wf_node answer = marker(graph, t, p->header, spaced);
        if (p->header[0] && reply.addressed != WF_FAIL) {
            const wf_node aside =
                free_text(graph, t, p->close, WF_FAIL, marker(graph, t, p->turn, reply.addressed));
            answer = wf_either(graph, wf_either(graph, answer, reply.addressed),
                               marker(graph, t, p->aside, aside));
        }
        starts.opened[i] = reasoning(graph, t, p->close, p->header[0] ? WF_FAIL : reply.early_calls,
                                     marker(graph, t, p->turn, answer));
        if (p->header[0]) {
            starts.reply = wf_either(graph, starts.reply, answer);
            starts.opened[i] = wf_either(graph, reply.addressed,
                                         whole_token(graph, t, p->header[MAX_PIECES - 1], starts.opened[i]));
        }
        if (p->is_prompted) continue;
        starts.reply =
            wf_either(graph, starts.reply,
                      (reply.is_free ? decisive_marker : marker)(graph, t, p->open, starts.opened[i]));
    }
    starts.has_early_calls = reply.early_calls != WF_FAIL;
    starts.answering = reply.is_free && reply.addressed != WF_FAIL ? reply.text : starts.reply;
    return starts;
}

static bool ends_with(const char *text, size_t n_bytes, const char *const pieces[MAX_PIECES]) {
    for (size_t i = MAX_PIECES; i-- > 0;) {
        const size_t n = pieces[i] ? strlen(pieces[i]) : 0;
        if (n > n_bytes || (n && memcmp(text + n_bytes - n, pieces[i], n) != 0)) return false;
        n_bytes -= n;
    }
    return true;
}

// Whether the last header of gpt-oss is complete.
static bool is_in_message(const char *prompt) {
    const char *last = NULL;
    for (const char *at = prompt; (at = strstr(at, WF_HARMONY_START)); at++) last = at;
    return last && strstr(last, WF_HARMONY_CHANNEL "final" WF_HARMONY_MESSAGE);
}

wf_node wf_start_after(const wf_starts *starts, const char *chat_prompt) {
    if (!chat_prompt) return starts->plain;
    size_t n_bytes = strlen(chat_prompt);
    while (n_bytes > 0 && strchr(" \t\r\n", chat_prompt[n_bytes - 1])) n_bytes--;
    for (size_t i = 0; i < WF_N_PREAMBLES; i++)
        if (!PREAMBLES[i].is_prompted && ends_with(chat_prompt, n_bytes, PREAMBLES[i].open))
            return starts->opened[i];
    wf_reasoning begun = {0};
    wf_reasoning_start(&begun, chat_prompt);
    const char *close = wf_reasoning_closer(&begun);
    for (size_t i = 0; close && i < WF_N_PREAMBLES; i++)
        if (strcmp(close, PREAMBLES[i].close) == 0) return starts->opened[i];
    return is_in_message(chat_prompt) ? starts->answering : starts->reply;
}
