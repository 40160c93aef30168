// A reply moves from place to place, and each syntax is a few rows of one table of moves.
#include "text/reasoning.h"

#include "text/reasoning_markers.h"

enum {
    ANSWER,  // no marker counts from here on
    OPENING, // nothing but white space so far; other text makes the reply a plain answer
    THINK,
    BRACKETED,
    THOUGHT,
    // gpt-oss replies in several messages, each with a header that names its channel.
    HEADER,
    ANALYSIS_HEADER,
    ANALYSIS,
    MESSAGE,
    ADDRESSED, // a tool call, to the end
};

enum {
    REASONING_PLACES = 1 << THINK | 1 << BRACKETED | 1 << THOUGHT | 1 << ANALYSIS,
    HIDDEN_PLACES = 1 << HEADER | 1 << ANALYSIS_HEADER,
};

typedef struct {
    unsigned from;
    const char *marker;
    unsigned to;
} move;

// Of two markers that start alike, the longer comes first.
static const move MOVES[] = {
    {OPENING, WF_THINK_OPEN, THINK},
    {THINK, WF_THINK_CLOSE, ANSWER},

    {OPENING, WF_MISTRAL_OPEN, BRACKETED},
    {BRACKETED, WF_MISTRAL_CLOSE, ANSWER},

    {OPENING, WF_GEMMA_CHANNEL WF_GEMMA_THOUGHT, THOUGHT},
    {THOUGHT, WF_GEMMA_CLOSE, ANSWER},

    {OPENING, WF_HARMONY_CHANNEL WF_HARMONY_ANALYSIS, ANALYSIS_HEADER},
    {OPENING, WF_HARMONY_CHANNEL, HEADER},
    {HEADER, WF_HARMONY_CHANNEL WF_HARMONY_ANALYSIS, ANALYSIS_HEADER},
    {HEADER, WF_HARMONY_MESSAGE, MESSAGE},
    {OPENING, WF_HARMONY_RECIPIENT, ADDRESSED},
    {HEADER, WF_HARMONY_RECIPIENT, ADDRESSED},
    {ANALYSIS_HEADER, WF_HARMONY_MESSAGE, ANALYSIS},
    {ANALYSIS, WF_HARMONY_END, HEADER},
    {MESSAGE, WF_HARMONY_END, HEADER},
};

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

void wf_reasoning_start(wf_reasoning *r, const char *prompt) {
    const size_t n_bytes = without_final_space(prompt, strlen(prompt));
    r->place = OPENING;
    for (const move *m = MOVES; m < MOVES + WF_COUNT(MOVES); m++) {
        const size_t n = strlen(m->marker);
        if (may_take(r, m) && n <= n_bytes && memcmp(prompt + n_bytes - n, m->marker, n) == 0) take(r, m);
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

bool wf_reasoning_is_over(const wf_reasoning *r) {
    return is_in(r, 1 << ANSWER | 1 << MESSAGE | 1 << ADDRESSED);
}

static bool is_whole(const wf_reasoning *r, size_t at, const move *m) {
    return strlen(m->marker) <= r->held.n_bytes - at;
}

// The move whose marker stands at `at`, or may yet do so.
static const move *move_at(const wf_reasoning *r, size_t at, bool is_last) {
    for (const move *m = MOVES; m < MOVES + WF_COUNT(MOVES); m++)
        if (may_take(r, m) && wf_held_agrees(&r->held, at, m->marker) && (!is_last || is_whole(r, at, m)))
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

// Both steps return whether they moved to another place.
static bool step_from_opening(wf_reasoning *r, bool is_last) {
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
    wf_held_drop(&r->held, moves ? at + strlen(m->marker) : n_released);
    r->n_blank = at - n_released;
    if (moves) take(r, m);
    return moves;
}

weft_status wf_reasoning_add(wf_reasoning *r, const char *text, size_t n_bytes, bool is_last,
                             weft_error *err) {
    WF_TRY(wf_held_add(&r->held, text, n_bytes, err));
    while (r->place == OPENING ? step_from_opening(r, is_last) : step(r, is_last)) {
    }
    return WEFT_OK;
}
