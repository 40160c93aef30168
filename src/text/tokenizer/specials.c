#include "text/tokenizer/specials.h"

#include "text/tokenizer/unicode.h"

typedef struct {
    const wf_specials *specials;
    const wf_special_rules *rules;
    const wf_trie *trie;
    wf_string text;
    wf_buffer *found;
    wf_special_match *matches;
    size_t n_matches;
} search;

static bool touches_word(wf_string text, size_t start, size_t end) {
    return (start > 0 && wf_is_word_character(wf_utf8_read_last(text.bytes, start).code_point)) ||
           (end < text.n_bytes &&
            wf_is_word_character(wf_utf8_read(text.bytes + end, text.n_bytes - end).code_point));
}

static bool is_within_word(const search *g, size_t start, wf_trie_match m) {
    return g->specials->habits[m.position] & WF_WHOLE_WORD && touches_word(g->text, start, start + m.n_bytes);
}

static bool stays_text(const search *g, size_t start, wf_trie_match m) {
    const wf_special_rules *r = g->rules;
    if (!wf_vocab_is_markup(g->specials->vocab, m.position)) return false;
    if (!r->parses_markup) return true;
    if (r->is_plain) return r->is_normalized || memchr(r->is_plain + start, true, m.n_bytes);
    return wf_specials_is_normalized(g->specials, m.position) != r->is_normalized;
}

// The longest token that may stand for the bytes from `start` on, up to `max_bytes` of them.
static wf_trie_match token_at(const search *g, size_t start, size_t max_bytes) {
    for (;;) {
        const wf_trie_match m = wf_trie_longest(g->trie, WF_TRIE_ROOT, g->text.bytes + start, max_bytes);
        if (m.n_bytes == 0 ||
            !(stays_text(g, start, m) || (!g->specials->is_leftmost && is_within_word(g, start, m))))
            return m;
        max_bytes = m.n_bytes - 1;
    }
}

static wf_trie_match longest_at(const search *g, size_t start) {
    return token_at(g, start, g->text.n_bytes - start);
}

static bool add(search *g, size_t start, size_t length, weft_token token) {
    g->matches = wf_buffer_reserve(g->found, g->n_matches + 1, sizeof *g->matches);
    if (g->matches)
        g->matches[g->n_matches++] = (wf_special_match){(uint32_t)start, (uint32_t)(start + length), token};
    return g->matches != NULL;
}

// Where the longer wins, as in llama.cpp

static bool meets_longer(const search *g, size_t start, size_t length) {
    if (length == g->specials->lengths[0]) return false;
    for (size_t at = start + 1; at < start + length; at++)
        if (longest_at(g, at).n_bytes > length) return true;
    return false;
}

// Gives the candidates that spell a token of `length` bytes that token, unless another has taken the bytes.
static void assign_length(const search *g, size_t first, bool *is_taken, size_t length) {
    const size_t origin = g->matches[first].start;
    for (size_t i = first; i < g->n_matches; i++) {
        wf_special_match *match = &g->matches[i];
        bool *taken = is_taken + (match->start - origin);
        // Earlier matches are at least as long, so none fits between the two ends.
        if (match->start + length > match->end || taken[0] || taken[length - 1]) continue;
        const wf_trie_match m = token_at(g, match->start, length);
        if (m.n_bytes != length) continue;
        match->token = m.position;
        match->end = (uint32_t)(match->start + length);
        memset(taken, true, length);
    }
}

// Chooses among a chain of candidates that overlap, and moves `*at` past it.
static bool resolve_chain(search *g, size_t *at) {
    const size_t first = g->n_matches, origin = *at;
    for (size_t end = origin + 1; *at < end; ++*at) {
        const size_t length = longest_at(g, *at).n_bytes;
        if (length > 0 && !add(g, *at, length, WF_NO_TOKEN)) return false;
        end = wf_max(end, *at + length);
    }
    bool *is_taken = calloc(*at - origin + 1, sizeof *is_taken);
    if (!is_taken) return false;
    for (size_t i = 0; i < g->specials->n_lengths; i++)
        assign_length(g, first, is_taken, g->specials->lengths[i]);
    free(is_taken);
    size_t n = first;
    for (size_t i = first; i < g->n_matches; i++)
        if (g->matches[i].token != WF_NO_TOKEN) g->matches[n++] = g->matches[i];
    g->n_matches = n;
    return true;
}

// The search

static bool list_matches(search *g) {
    const bool is_leftmost = g->specials->is_leftmost || g->rules->is_normalized;
    for (size_t at = 0; at < g->text.n_bytes && g->n_matches <= g->rules->max_matches;) {
        const wf_trie_match m = longest_at(g, at);
        if (m.n_bytes == 0) {
            at++;
        } else if (!is_leftmost && meets_longer(g, at, m.n_bytes)) {
            if (!resolve_chain(g, &at)) return false;
        } else { // the `tokenizers` package passes over all of a match that is within a word
            if (!is_within_word(g, at, m) && !add(g, at, m.n_bytes, m.position)) return false;
            at += m.n_bytes;
        }
    }
    return true;
}

static void take_spaces(const search *g) {
    for (size_t i = 0; i < g->n_matches; i++) {
        wf_special_match *match = &g->matches[i];
        const uint8_t habits = g->specials->habits[match->token];
        const size_t first = i > 0 ? match[-1].end : 0;
        const size_t last = i + 1 < g->n_matches ? match[1].start : g->text.n_bytes;
        const wf_string before = {g->text.bytes + first, match->start - first};
        const wf_string after = {g->text.bytes + match->end, last - match->end};
        if (habits & WF_TAKES_LEFT) match->start = (uint32_t)(first + wf_strip_right(before).n_bytes);
        if (habits & WF_TAKES_RIGHT) match->end = (uint32_t)(last - wf_strip_left(after).n_bytes);
    }
}

weft_status wf_specials_find(wf_buffer *out, size_t *n_matches, const wf_specials *s, wf_string text,
                             const wf_special_rules *rules, weft_error *err) {
    search g = {s, rules, rules->is_normalized ? &s->normal : &s->raw, text, .found = out};
    if (!list_matches(&g)) return wf_fail_memory(err, "tokenizing");
    take_spaces(&g);
    *n_matches = g.n_matches;
    return WEFT_OK;
}
