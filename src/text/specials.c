#include "text/specials.h"

#include "text/unicode.h"

#include <strings.h>

enum { TAKES_LEFT = 1, TAKES_RIGHT = 2, WHOLE_WORD = 4 };

typedef struct {
    const wf_specials *specials;
    wf_string text;
    const bool *is_plain;
    bool parse_markup;
    wf_special_match *matches; // at first, the longest spelling at each place, with no token yet
    size_t n_matches;
    bool *is_taken;
} search;

static int longest_first(const void *a, const void *b) {
    const size_t x = *(const size_t *)a, y = *(const size_t *)b;
    return (x < y) - (x > y);
}

static void list_lengths(wf_specials *s) {
    const wf_vocab *v = s->vocab;
    size_t n_specials = 0;
    for (size_t i = 0; i < v->n_tokens; i++)
        if (wf_vocab_is_special(v, (weft_token)i) && v->spellings[i].n_bytes > 0)
            s->lengths[n_specials++] = v->spellings[i].n_bytes;
    qsort(s->lengths, n_specials, sizeof *s->lengths, longest_first);
    for (size_t i = 0; i < n_specials; i++)
        if (i == 0 || s->lengths[i] != s->lengths[s->n_lengths - 1])
            s->lengths[s->n_lengths++] = s->lengths[i];
}

static weft_status read_habit(wf_specials *s, uint8_t habit, const wf_metadata *m, const char *key,
                              weft_error *err) {
    const int32_t *ids;
    size_t n_ids;
    WF_TRY(wf_vocab_read_ids(&ids, &n_ids, s->vocab, m, key, err));
    for (size_t i = 0; i < n_ids; i++) s->habits[ids[i]] |= habit;
    return WEFT_OK;
}

static void set_habits(wf_specials *s, const char *spelling, uint8_t habits) {
    const weft_token token = wf_string_index_find(&s->vocab->index, spelling, strlen(spelling));
    if (token != WF_NO_TOKEN) s->habits[token] = habits;
}

// llama.cpp's converter has no key for this habit of Phi-3's, so we go by the model's name, as it does.
static bool is_phi3(const wf_metadata *m) {
    const char *name;
    if (wf_metadata_text(m, "general.name", &name, NULL) != WEFT_OK) return false;
    for (; *name; name++)
        if (strncasecmp(name, "phi-3", 5) == 0 || strncasecmp(name, "phi3", 4) == 0) return true;
    return false;
}

weft_status wf_specials_load(wf_specials *s, const wf_vocab *v, const wf_metadata *m, bool mask_takes_spaces,
                             weft_error *err) {
    s->vocab = v;
    s->lengths = calloc(v->n_tokens, sizeof *s->lengths);
    s->habits = calloc(v->n_tokens, sizeof *s->habits);
    if (!s->lengths || !s->habits) return wf_fail_memory(err, "loading the vocabulary");
    list_lengths(s);
    if (is_phi3(m) && !wf_metadata_has(m, WF_RSTRIP_TOKENS_KEY)) {
        static const char *const exempt[] = {"<unk>", "<s>", "<|endoftext|>"};
        memset(s->habits, TAKES_RIGHT, v->n_tokens);
        for (size_t i = 0; i < WF_COUNT(exempt); i++) set_habits(s, exempt[i], 0);
    }
    if (mask_takes_spaces) set_habits(s, "<mask>", TAKES_LEFT);
    WF_TRY(read_habit(s, TAKES_LEFT, m, WF_LSTRIP_TOKENS_KEY, err));
    WF_TRY(read_habit(s, TAKES_RIGHT, m, WF_RSTRIP_TOKENS_KEY, err));
    WF_TRY(read_habit(s, WHOLE_WORD, m, WF_SINGLE_WORD_TOKENS_KEY, err));
    return wf_vocab_build_trie(&s->trie, v, wf_vocab_is_special, err);
}

void wf_specials_clear(wf_specials *s) {
    wf_trie_clear(&s->trie);
    free(s->lengths);
    free(s->habits);
}

static bool list_candidates(search *g) {
    wf_buffer room = {0};
    for (size_t at = 0; at < g->text.n_bytes; at++) {
        const size_t length =
            wf_trie_longest(&g->specials->trie, WF_TRIE_ROOT, g->text.bytes + at, g->text.n_bytes - at)
                .n_bytes;
        if (length == 0) continue;
        if (!wf_buffer_reserve(&room, g->n_matches + 1, sizeof *g->matches)) return false;
        g->matches = room.data;
        g->matches[g->n_matches++] = (wf_special_match){(uint32_t)at, (uint32_t)(at + length), WF_NO_TOKEN};
    }
    return true;
}

static bool touches_word(wf_string text, size_t start, size_t end) {
    return (start > 0 && wf_is_word_character(wf_utf8_read_last(text.bytes, start).code_point)) ||
           (end < text.n_bytes &&
            wf_is_word_character(wf_utf8_read(text.bytes + end, text.n_bytes - end).code_point));
}

// The special token that the bytes stand for here, or WF_NO_TOKEN.
static weft_token token_at(const search *g, size_t start, size_t length) {
    const wf_specials *s = g->specials;
    const wf_trie_match match = wf_trie_longest(&s->trie, WF_TRIE_ROOT, g->text.bytes + start, length);
    if (match.n_bytes != length) return WF_NO_TOKEN;
    const bool stays_text = !g->parse_markup || (g->is_plain && memchr(g->is_plain + start, true, length));
    if (stays_text && wf_vocab_is_markup(s->vocab, match.position)) return WF_NO_TOKEN;
    if (s->habits[match.position] & WHOLE_WORD && touches_word(g->text, start, start + length))
        return WF_NO_TOKEN;
    return match.position;
}

// Gives the candidates that spell a token of `length` bytes that token, unless another has taken the bytes.
static void claim(const search *g, size_t length) {
    for (size_t i = 0; i < g->n_matches; i++) {
        wf_special_match *match = &g->matches[i];
        const size_t start = match->start;
        // Earlier matches are at least as long, so none fits between the two ends.
        if (start + length > match->end || g->is_taken[start] || g->is_taken[start + length - 1]) continue;
        match->token = token_at(g, start, length);
        if (match->token == WF_NO_TOKEN) continue;
        match->end = (uint32_t)(start + length);
        memset(g->is_taken + start, true, length);
    }
}

static void take_spaces(const search *g) {
    for (size_t i = 0; i < g->n_matches; i++) {
        wf_special_match *match = &g->matches[i];
        const uint8_t habits = g->specials->habits[match->token];
        const size_t first = i > 0 ? match[-1].end : 0;
        const size_t last = i + 1 < g->n_matches ? match[1].start : g->text.n_bytes;
        const wf_string before = {g->text.bytes + first, match->start - first};
        const wf_string after = {g->text.bytes + match->end, last - match->end};
        if (habits & TAKES_LEFT) match->start = (uint32_t)(first + wf_strip_right(before).n_bytes);
        if (habits & TAKES_RIGHT) match->end = (uint32_t)(last - wf_strip_left(after).n_bytes);
    }
}

static bool choose_matches(search *g) {
    if (g->n_matches == 0) return true;
    g->is_taken = calloc(g->text.n_bytes + 1, sizeof *g->is_taken);
    if (!g->is_taken) return false;
    for (size_t i = 0; i < g->specials->n_lengths; i++) claim(g, g->specials->lengths[i]);
    free(g->is_taken);
    size_t n = 0;
    for (size_t i = 0; i < g->n_matches; i++)
        if (g->matches[i].token != WF_NO_TOKEN) g->matches[n++] = g->matches[i];
    g->n_matches = n;
    take_spaces(g);
    return true;
}

weft_status wf_specials_find(const wf_specials *s, wf_string text, const bool *is_plain, bool parse_markup,
                             wf_special_match **out, size_t *n_matches, weft_error *err) {
    search g = {.specials = s, .text = text, .is_plain = is_plain, .parse_markup = parse_markup};
    if (!list_candidates(&g) || !choose_matches(&g)) {
        free(g.matches);
        return wf_fail_memory(err, "tokenizing");
    }
    *out = g.matches;
    *n_matches = g.n_matches;
    return WEFT_OK;
}
