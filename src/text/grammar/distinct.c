#include "text/grammar/distinct.h"

// A search for a way to avoid a repeat gives up past these, and then the token is not allowed.
enum { MAX_TRIES = 2000, MAX_SEARCH_DEPTH = 200 };

typedef struct {
    wf_state state;
    wf_outline outline;
} position;

void wf_distinct_init(wf_distinct *d, wf_masks *masks) {
    wf_arena *arena = masks->states.arena;
    const size_t n_words = masks->index->n_mask_words;
    uint64_t *words = wf_arena_new(arena, 3 * n_words, sizeof *words);
    *d = (wf_distinct){masks,
                       {.arena = arena},
                       .commas = words,
                       .quoted_commas = words + n_words,
                       .mask = words + 2 * n_words};
    for (size_t token = 0, n_bytes; token < wf_tokenizer_size(masks->index->tokenizer); token++) {
        const char *bytes = wf_token_text(masks->index->tokenizer, (weft_token)token, &n_bytes);
        bool has_quote = false;
        for (size_t i = 0; i < n_bytes; i++) {
            has_quote |= bytes[i] == '"' || bytes[i] == '\'' || bytes[i] == '>';
            if (bytes[i] == ',') wf_mask_add(d->commas, token);
            if (bytes[i] == ',' && has_quote) wf_mask_add(d->quoted_commas, token);
        }
    }
}

// The style of a container that has just opened and must have no repeats, or NULL.
static const wf_style *distinct_style(const wf_states *s, wf_state state) {
    size_t n;
    const wf_place *places = wf_state_places(s, state, &n);
    for (const wf_place *p = places; p < places + n; p++)
        if (s->graph->nodes.at[p->node].kind == WF_DISTINCT)
            return &WF_STYLES[s->graph->nodes.at[p->node].min];
    return NULL;
}

// Returns false if the byte ends a repeat.
static bool step(wf_distinct *d, position *p, char byte) {
    p->state = wf_state_after_byte(d->masks, p->state, (uint8_t)byte);
    const wf_style *style = wf_is_opener(byte) ? distinct_style(&d->masks->states, p->state) : NULL;
    return p->state == WF_DEAD || wf_outline_read(&p->outline, &d->store, byte, style);
}

// A token that the grammar takes whole is read by its text, which the grammar also takes if it is a quote.
static bool read_token(wf_distinct *d, position *p, weft_token token) {
    size_t n_bytes;
    const char *bytes = wf_token_text(d->masks->index->tokenizer, token, &n_bytes);
    for (size_t i = 0; i < n_bytes && p->state != WF_DEAD; i++)
        if (!step(d, p, bytes[i])) return false;
    return true;
}

// This keeps no moves, since a long text may be read all at once.
void wf_distinct_add(wf_distinct *d, wf_state state, weft_token token) {
    wf_states *s = &d->masks->states;
    size_t n_bytes, n_followed = 0;
    const char *bytes = wf_token_text(d->masks->index->tokenizer, token, &n_bytes);
    for (size_t i = 0; i < n_bytes; i++) {
        for (; wf_is_opener(bytes[i]) && n_followed <= i; state = wf_state_close(s))
            wf_state_add_byte(s, state, (uint8_t)bytes[n_followed++], (uint8_t[]){0, 255});
        wf_outline_read(&d->outline, &d->store, bytes[i],
                        wf_is_opener(bytes[i]) ? distinct_style(s, state) : NULL);
    }
}

// Bytes are tried in three rounds: those that end something; most others; and, only if the grammar has none
// of those, the ones that mostly give other spellings of the same values.
static int round_of(const wf_outline *o, int byte) {
    if (o->quoting && o->quoting->lacks) return byte <= ' ' ? -1 : wf_name_may_have(o->quoting, (char)byte);
    if (o->quoting) return byte == '\\' ? 2 : byte == *o->quoting->mark ? 0 : 1;
    if (byte <= ' ') return -1;
    return byte == ']' || byte == '}' || byte == ',' ? 0 : o->n_held > 0 && (byte | 32) == 'e' ? 2 : 1;
}

static bool has_way_on(wf_distinct *d, const position *p, size_t depth) {
    if (wf_outline_is_safe(&p->outline)) return true;
    if (depth == MAX_SEARCH_DEPTH || d->n_tries_left == 0) return false;
    d->n_tries_left--;
    wf_spend(d->store.arena->job, 30);
    bool has_any = false;
    for (int round = 0; round < 2 + !has_any; round++)
        for (int i = 0; i < 256; i++) {
            const uint8_t byte = (uint8_t)(i + '1'); // a zero or a point often leaves a number as it is
            if (round_of(&p->outline, byte) != round ||
                wf_state_after_byte(d->masks, p->state, byte) == WF_DEAD)
                continue;
            has_any |= round < 2;
            position next = *p;
            if (step(d, &next, (char)byte) && has_way_on(d, &next, depth + 1)) return true;
        }
    return false;
}

static bool allows(wf_distinct *d, position p, weft_token token) {
    d->n_tries_left = MAX_TRIES;
    return read_token(d, &p, token) && (p.state == WF_DEAD || has_way_on(d, &p, 0));
}

// Whether a token that has no comma is allowed for its first byte alone. `known` has 1 for no and 2 for yes.
static bool starts_anew(wf_distinct *d, position p, weft_token token, uint8_t known[256]) {
    size_t n_bytes;
    const char *bytes = wf_token_text(d->masks->index->tokenizer, token, &n_bytes);
    if (n_bytes == 0) return true;
    uint8_t *verdict = &known[(uint8_t)*bytes];
    if (!*verdict)
        *verdict = 1 + (step(d, &p, *bytes) && p.outline.quoting && wf_outline_is_safe(&p.outline));
    return *verdict == 2;
}

const uint64_t *wf_distinct_mask(wf_distinct *d, wf_state state, const uint64_t *mask) {
    const wf_outline *o = &d->outline;
    const position now = {state, *o};
    const uint64_t *commas = o->quoting && !o->quoting->lacks ? d->quoted_commas : d->commas;
    // A number in a set may also grow too long to compare.
    const bool doubts_all = !wf_outline_is_safe(o) || (!o->quoting && o->n_held > 0 && o->top.n_sets > 0);
    uint8_t known[256] = {0};
    uint64_t any = 0;
    for (size_t i = 0; i < d->masks->index->n_mask_words; i++) {
        d->mask[i] = mask[i];
        for (uint64_t doubtful = mask[i] & (doubts_all ? UINT64_MAX : commas[i]); doubtful;
             doubtful &= doubtful - 1) {
            const size_t token = 64 * i + (size_t)__builtin_ctzll(doubtful);
            if (!wf_mask_has(d->commas, token) && starts_anew(d, now, (weft_token)token, known)) continue;
            if (!allows(d, now, (weft_token)token)) d->mask[i] &= ~(UINT64_C(1) << token % 64);
        }
        any |= d->mask[i];
    }
    if (!any)
        wf_job_fail(d->store.arena->job, WEFT_UNSUPPORTED,
                    "the schema needs another item or name here, and every one that it allows has been used");
    return d->mask;
}
