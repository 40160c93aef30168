// A reply moves from place to place, and each syntax is a few rows of one table of moves.
#include "text/reasoning.h"

#include "text/reasoning_markers.h"

enum {
    ANSWER,  // no marker counts from here on
    OPENING, // nothing but white space so far; other text makes the reply a plain answer
    THINK,
    BRACKETED,
    THOUGHT,
    INNER,
    STEPS,
    // Command R7B, and Granite 3 when it thinks, also put markers around the answer.
    COHERE_THINK,
    COHERE_CLOSED,
    COHERE_ANSWER,
    GRANITE_OPENING,
    GRANITE_THINK,
    GRANITE_CLOSED,
    GRANITE_ANSWER,
    // gpt-oss replies in several messages, each with a header that names its channel.
    HEADER,
    ANALYSIS_HEADER,
    ANALYSIS,
    MESSAGE,
    ADDRESSED, // a tool call, to the end
};

enum {
    REASONING_PLACES = 1 << THINK | 1 << BRACKETED | 1 << THOUGHT | 1 << INNER | 1 << STEPS |
                       1 << COHERE_THINK | 1 << GRANITE_THINK | 1 << ANALYSIS,
    OPENING_PLACES = 1 << OPENING | 1 << COHERE_CLOSED | 1 << GRANITE_OPENING | 1 << GRANITE_CLOSED,
    ANSWER_PLACES = 1 << ANSWER | 1 << COHERE_ANSWER | 1 << GRANITE_ANSWER | 1 << MESSAGE | 1 << ADDRESSED,
    HIDDEN_PLACES = 1 << HEADER | 1 << ANALYSIS_HEADER,
};

typedef struct {
    unsigned from;
    const char *marker;
    unsigned to;
} move;

#define COHERE_RESPONSE "<|START_RESPONSE|>"

// Of two markers that start alike, the longer comes first.
static const move MOVES[] = {
    {OPENING, WF_THINK_OPEN, THINK},
    {THINK, WF_THINK_CLOSE, ANSWER},

    {OPENING, WF_MISTRAL_OPEN, BRACKETED},
    {BRACKETED, WF_MISTRAL_CLOSE, ANSWER},

    {OPENING, WF_GEMMA_CHANNEL WF_GEMMA_THOUGHT, THOUGHT},
    {THOUGHT, WF_GEMMA_CLOSE, ANSWER},

    {OPENING, WF_APERTUS_OPEN, INNER},
    {INNER, WF_APERTUS_CLOSE, ANSWER},

    {OPENING, WF_APRIEL_OPEN, STEPS},
    {STEPS, WF_APRIEL_CLOSE, ANSWER},

    {OPENING, WF_COHERE_OPEN, COHERE_THINK},
    {COHERE_THINK, WF_COHERE_CLOSE, COHERE_CLOSED},
    {OPENING, COHERE_RESPONSE, COHERE_ANSWER},
    {COHERE_CLOSED, COHERE_RESPONSE, COHERE_ANSWER},
    {COHERE_ANSWER, "<|END_RESPONSE|>", ANSWER},

    {GRANITE_OPENING, WF_THINK_OPEN, GRANITE_THINK},
    {GRANITE_THINK, WF_THINK_CLOSE, GRANITE_CLOSED},
    {GRANITE_CLOSED, "<response>", GRANITE_ANSWER},
    {GRANITE_ANSWER, "</response>", ANSWER},

    {OPENING, WF_HARMONY_CHANNEL WF_HARMONY_ANALYSIS, ANALYSIS_HEADER},
    {OPENING, WF_HARMONY_CHANNEL, HEADER},
    {HEADER, WF_HARMONY_CHANNEL WF_HARMONY_ANALYSIS, ANALYSIS_HEADER},
    {HEADER, WF_HARMONY_MESSAGE, MESSAGE},
    {OPENING, WF_HARMONY_RECIPIENT, ADDRESSED},
    {HEADER, WF_HARMONY_RECIPIENT, ADDRESSED},
    {ANALYSIS_HEADER, WF_HARMONY_RECIPIENT, ADDRESSED},
    {ANALYSIS_HEADER, WF_HARMONY_MESSAGE, ANALYSIS},
    {ANALYSIS, WF_HARMONY_END, HEADER},
    {MESSAGE, WF_HARMONY_END, HEADER},
};

// How Granite's template asks for those markers. Other models write them only as text.
#define GRANITE_HEADER "<|end_of_role|>"
#define GRANITE_ORDER "write your response between <response></response> for each user query."

// What ends a prompt's markup where the model's own words start.
// clang-format off
static const char *const HEADERS[] = {
    "<|im_start|>assistant", "<|assistant|>", "<｜Assistant｜>", "<|end_header_id|>", "<|im_middle|>",
    GRANITE_HEADER, "<|turn>model", "<start_of_turn>model", "<tool_response|>", "[/INST]", "[/TOOL_RESULTS]",
    "<|CHATBOT_TOKEN|>", "<|assistant_start|>", "<|begin_assistant|>", "<|start|>assistant"};
// clang-format on

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static bool is_in(const wf_reasoning *r, unsigned places) { return places >> r->place & 1; }

static size_t without_final_space(const char *text, size_t n_bytes) {
    while (n_bytes > 0 && is_space(text[n_bytes - 1])) n_bytes--;
    return n_bytes;
}

static size_t leading_space(const wf_reasoning *r) {
    size_t n = r->n_blank;
    while (n < r->held.n_bytes && is_space(r->held.bytes[n])) n++;
    return n;
}

static bool may_take(const wf_reasoning *r, const move *m) {
    return m->from == r->place && (m->to != ADDRESSED || r->addressed_fn);
}

static void take(wf_reasoning *r, const move *m) {
    r->place = m->to;
    r->drops_space = true;
    r->n_blank = 0;
}

static bool starts_with(const char *text, size_t n_bytes, const char *word) {
    return strlen(word) <= n_bytes && memcmp(text, word, strlen(word)) == 0;
}

// The prompt's last header, or NULL. `*reply` is what the assistant has said after it.
static const char *last_header(const char **reply, const char *prompt, size_t n_bytes) {
    for (size_t at = n_bytes; at-- > 0;) {
        for (size_t i = 0; strchr("<[", prompt[at]) && i < WF_COUNT(HEADERS); i++) {
            if (!starts_with(prompt + at, n_bytes - at, HEADERS[i])) continue;
            *reply = prompt + at + strlen(HEADERS[i]);
            return HEADERS[i];
        }
    }
    return NULL;
}

// The move that opens reasoning at the start of `text`, or NULL.
static const move *opening_of(unsigned place, const char *text, size_t n_bytes) {
    for (const move *m = MOVES; m < MOVES + WF_COUNT(MOVES); m++)
        if (m->from == place && REASONING_PLACES >> m->to & 1 && starts_with(text, n_bytes, m->marker))
            return m;
    return NULL;
}

wf_thought_markers wf_thought_opened_by(const char *text, size_t n_bytes) {
    const move *m = opening_of(OPENING, text, n_bytes);
    if (!m) return (wf_thought_markers){0};
    return (wf_thought_markers){m->marker, wf_reasoning_closer(&(wf_reasoning){.place = m->to})};
}

// A message that is continued may have stopped in the middle of its reasoning, or after its answer's marker.
static void resume(wf_reasoning *r, const char *reply) {
    while (is_space(*reply)) reply++;
    if (strstr(reply, COHERE_RESPONSE)) r->place = COHERE_ANSWER;
    const move *m = opening_of(r->place, reply, strlen(reply));
    if (m && !strstr(reply, wf_reasoning_closer(&(wf_reasoning){.place = m->to}))) r->place = m->to;
}

void wf_reasoning_start(wf_reasoning *r, const char *prompt) {
    const size_t n_bytes = without_final_space(prompt, strlen(prompt));
    const char *reply = "", *header = last_header(&reply, prompt, n_bytes);
    const bool is_granite = header && strcmp(header, GRANITE_HEADER) == 0 && strstr(prompt, GRANITE_ORDER);
    r->place = is_granite ? GRANITE_OPENING : OPENING;
    for (const move *m = MOVES; m < MOVES + WF_COUNT(MOVES); m++) {
        const size_t n = strlen(m->marker);
        if (n > n_bytes || memcmp(prompt + n_bytes - n, m->marker, n) != 0) continue;
        if (may_take(r, m)) take(r, m);
        // Some templates close the reasoning themselves, and leave the line ends after it to the model.
        r->drops_space |= REASONING_PLACES >> m->from & 1 && !prompt[n_bytes];
    }
    if (is_in(r, OPENING_PLACES)) resume(r, reply);
    // Apriel's template names the closing marker, which no other model would write.
    if (r->place == STEPS && !strstr(prompt, WF_APRIEL_CLOSE)) {
        r->place = OPENING;
        r->drops_space = false;
    }
}

bool wf_reasoning_needs(const wf_reasoning *r, const char *spelling, size_t n_bytes) {
    for (const move *m = MOVES; r->place != ANSWER && m < MOVES + WF_COUNT(MOVES); m++)
        if (n_bytes <= strlen(m->marker) && memcmp(m->marker, spelling, n_bytes) == 0) return true;
    return false;
}

const char *wf_reasoning_closer(const wf_reasoning *r) {
    for (const move *m = MOVES; is_in(r, REASONING_PLACES) && m < MOVES + WF_COUNT(MOVES); m++)
        if (m->from == r->place) return m->marker;
    return NULL;
}

bool wf_reasoning_is_over(const wf_reasoning *r) { return is_in(r, ANSWER_PLACES); }

static bool is_whole(const wf_reasoning *r, size_t at, const move *m) {
    return strlen(m->marker) <= r->held.n_bytes - at;
}

// The move whose marker stands at `at`, or may yet do so.
static const move *move_at(const wf_reasoning *r, size_t at, bool is_last) {
    for (const move *m = MOVES; m < MOVES + WF_COUNT(MOVES); m++)
        if (may_take(r, m) && m->to != STEPS && wf_held_agrees(&r->held, at, m->marker) &&
            (!is_last || is_whole(r, at, m)))
            return m;
    return NULL;
}

// Hands over the first `n_bytes`, and returns how many it did. White space may prove to end the reasoning.
static size_t release(const wf_reasoning *r, size_t n_bytes) {
    const bool is_reasoning = is_in(r, REASONING_PLACES);
    if (is_reasoning) {
        const size_t n_words = without_final_space(r->held.bytes + r->n_blank, n_bytes - r->n_blank);
        n_bytes = n_words ? r->n_blank + n_words : 0;
    }
    if (n_bytes && !is_in(r, HIDDEN_PLACES))
        (r->place == ADDRESSED ? r->addressed_fn : r->fn)(
            r->user, is_reasoning ? WEFT_TEXT_REASONING : WEFT_TEXT_ANSWER, r->held.bytes, n_bytes);
    return n_bytes;
}

// Both steps return whether there may be more to do.
static bool step_from_opening(wf_reasoning *r, bool is_last) {
    if (r->drops_space) wf_held_drop(&r->held, leading_space(r));
    const size_t at = r->n_blank = leading_space(r);
    const move *m = move_at(r, at, is_last);
    if (!m) {
        r->place = ANSWER;
        return true;
    }
    if (!is_whole(r, at, m)) return false;
    wf_held_drop(&r->held, at + strlen(m->marker));
    take(r, m);
    return true;
}

static bool step(wf_reasoning *r, bool is_last) {
    if (r->drops_space) wf_held_drop(&r->held, leading_space(r));
    if (r->held.n_bytes == 0) return false;
    r->drops_space = false;
    const move *m = NULL;
    size_t at = r->n_blank;
    while (at < r->held.n_bytes && !(m = move_at(r, at, is_last))) at++;
    const size_t n_released = release(r, at);
    const bool moves = m && is_whole(r, at, m);
    if (moves && r->is_in_call && r->is_in_call(r->user)) {
        wf_held_drop(&r->held, n_released);
        r->n_blank = 0;
        wf_held_drop(&r->held, release(r, at - n_released + 1));
        return true;
    }
    wf_held_drop(&r->held, moves ? at + strlen(m->marker) : n_released);
    r->n_blank = at - n_released;
    if (moves) take(r, m);
    return moves;
}

weft_status wf_reasoning_add(wf_reasoning *r, const char *text, size_t n_bytes, bool is_last,
                             weft_error *err) {
    WF_TRY(wf_held_add(&r->held, text, n_bytes, err));
    while (is_in(r, OPENING_PLACES) ? step_from_opening(r, is_last) : step(r, is_last)) {
    }
    return WEFT_OK;
}
