#include "text/grammar/preamble.h"

#include "text/grammar/json_text.h"
#include "text/reasoning_markers.h"

#include <stdlib.h>

enum { MAX_PIECES = 3, MAX_MARKER_BYTES = 16 };

// A marker is a list of pieces. One that starts with a bracket is a token of the vocabulary.
typedef struct {
    const char *open[MAX_PIECES], *close;
    const char *turn[MAX_PIECES];   // follows `close`
    const char *header[MAX_PIECES]; // comes before the answer, with or without reasoning
} preamble;

static const preamble PREAMBLES[WF_N_PREAMBLES] = {
    {.open = {WF_THINK_OPEN}, .close = WF_THINK_CLOSE},
    {.open = {WF_MISTRAL_OPEN}, .close = WF_MISTRAL_CLOSE},
    {.open = {WF_GEMMA_CHANNEL, WF_GEMMA_THOUGHT}, .close = WF_GEMMA_CLOSE},
    {.open = {WF_HARMONY_CHANNEL, WF_HARMONY_ANALYSIS},
     .close = WF_HARMONY_END,
     .turn = {WF_HARMONY_START, "assistant"},
     .header = {WF_HARMONY_CHANNEL, "final", WF_HARMONY_MESSAGE}},
};

weft_token wf_only_token(wf_job *job, const wf_tokenizer *tokenizer, const char *text, size_t n_bytes) {
    weft_token *tokens;
    size_t n_tokens;
    wf_spend(job, 100 + 10 * n_bytes);
    if (wf_tokenize(tokenizer, text, n_bytes, WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &job->error) != WEFT_OK)
        wf_job_exit(job);
    const weft_token token = n_tokens == 1 ? tokens[0] : -1;
    free(tokens);
    return token;
}

static wf_node whole_token(wf_graph *graph, const wf_tokenizer *t, const char *spelling, wf_node next) {
    const weft_token token = wf_only_token(graph->arena->job, t, spelling, strlen(spelling));
    uint32_t pair[] = {(uint32_t)token, (uint32_t)token};
    return token < 0 ? WF_FAIL : wf_tokens(graph, &(wf_ranges){.at = pair, .n = 2}, next);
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
static wf_node free_text(wf_graph *graph, const wf_tokenizer *t, const char *trigger, wf_node next) {
    const size_t n = strlen(trigger);
    wf_node matched[MAX_MARKER_BYTES];
    for (size_t i = 0; i < n; i++) matched[i] = wf_hole(graph);
    matched[n] = next;
    const wf_node as_token = whole_token(graph, t, trigger, next);
    for (size_t i = 0; i < n; i++) {
        const uint32_t first = (uint8_t)trigger[0], wanted = (uint8_t)trigger[i];
        const uint32_t low = wf_min(first, wanted), high = wf_max(first, wanted);
        wf_node any = wf_either(graph, as_token, wf_bytes(graph, wanted, wanted, matched[i + 1]));
        if (i > 0) any = wf_either(graph, any, wf_bytes(graph, first, first, matched[1]));
        any = wf_either(graph, any, wf_bytes(graph, 0, low - 1, matched[0]));
        any = wf_either(graph, any, wf_bytes(graph, low + 1, high - 1, matched[0]));
        wf_fill(graph, matched[i], wf_either(graph, any, wf_bytes(graph, high + 1, 255, matched[0])));
    }
    return matched[0];
}

wf_starts wf_add_preambles(wf_graph *graph, const wf_tokenizer *t, wf_node root) {
    wf_starts starts = {.plain = root, .reply = root};
    const wf_node spaced = wf_call(graph, wf_json_space(graph), root);
    for (size_t i = 0; i < WF_N_PREAMBLES; i++) {
        const preamble *p = &PREAMBLES[i];
        const wf_node answer = marker(graph, t, p->header, spaced);
        starts.opened[i] = free_text(graph, t, p->close, marker(graph, t, p->turn, answer));
        if (p->header[0]) {
            starts.reply = wf_either(graph, starts.reply, answer);
            starts.opened[i] = whole_token(graph, t, p->header[MAX_PIECES - 1], starts.opened[i]);
        }
        starts.reply = wf_either(graph, starts.reply, marker(graph, t, p->open, starts.opened[i]));
    }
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

wf_node wf_start_after(const wf_starts *starts, const char *chat_prompt) {
    if (!chat_prompt) return starts->plain;
    size_t n_bytes = strlen(chat_prompt);
    while (n_bytes > 0 && strchr(" \t\r\n", chat_prompt[n_bytes - 1])) n_bytes--;
    for (size_t i = 0; i < WF_N_PREAMBLES; i++)
        if (ends_with(chat_prompt, n_bytes, PREAMBLES[i].open)) return starts->opened[i];
    return starts->reply;
}
