#include "text/grammar/matcher.h"

#include "text/buffer.h"
#include "text/grammar/distinct.h"

#include <math.h>

enum { CACHE_BYTES = 32 << 20, MAX_BYTES = 256 << 20, MAX_STEPS_PER_TOKEN = 40000000 };

// What a matcher and its forks have found out. When it has grown too large it starts again, and each of them
// replays its tokens.
typedef struct {
    const weft_grammar *grammar;
    const wf_token_index *index;
    size_t n_owners;
    size_t n_resets;
    size_t full_bytes; // 0 while it is empty
    wf_job job;
    wf_arena memory;
    wf_masks masks;
    wf_distinct distinct;
    const wf_matcher *reader; // the one whose tokens that has read, or NULL
    size_t n_read;
} cache;

struct wf_matcher {
    cache *cache;
    wf_node start;
    wf_buffer states; // a wf_state for each number of tokens from 0
    size_t n_states;
    size_t n_resets; // the cache's, when those were found
};

weft_status wf_matcher_new(wf_matcher **out, const weft_grammar *grammar, const wf_token_index *index,
                           const char *chat_prompt, weft_error *err) {
    *out = NULL;
    cache *c = malloc(sizeof *c);
    if (!c) return wf_fail_memory(err, "starting a constraint");
    *c = (cache){.grammar = grammar,
                 .index = index,
                 .job = {.max_bytes = MAX_BYTES,
                         .max_steps = MAX_STEPS_PER_TOKEN,
                         .excess = "the grammar is too ambiguous to follow"},
                 .memory = {.job = &c->job}};
    const weft_status status = wf_matcher_fork(
        out, &(wf_matcher){.cache = c, .start = wf_start_after(&grammar->starts, chat_prompt)}, err);
    if (status != WEFT_OK) free(c);
    return status;
}

weft_status wf_matcher_fork(wf_matcher **out, const wf_matcher *m, weft_error *err) {
    *out = NULL;
    wf_buffer states = {0};
    wf_matcher *copy = malloc(sizeof *copy);
    if (!copy || !wf_buffer_reserve(&states, m->n_states, sizeof(wf_state))) {
        free(copy);
        return wf_fail_memory(err, "starting a constraint");
    }
    if (m->n_states) memcpy(states.data, m->states.data, m->n_states * sizeof(wf_state));
    *copy = *m;
    copy->states = states;
    copy->cache->n_owners++;
    *out = copy;
    return WEFT_OK;
}

void wf_matcher_free(wf_matcher *m) {
    if (!m) return;
    if (m->cache->reader == m) m->cache->reader = NULL;
    if (--m->cache->n_owners == 0) {
        wf_arena_clear(&m->cache->memory);
        free(m->cache);
    }
    free(m->states.data);
    free(m);
}

void wf_matcher_truncate(wf_matcher *m, size_t n_tokens) {
    m->n_states = wf_min(m->n_states, n_tokens + 1);
    if (m->cache->reader == m && m->cache->n_read > n_tokens) m->cache->reader = NULL;
}

static void reset(cache *c) {
    wf_arena_clear(&c->memory);
    c->full_bytes = 0;
    c->n_resets++;
    c->reader = NULL;
    c->distinct.masks = NULL;
}

typedef struct {
    wf_matcher *m;
    const weft_token *tokens;
    size_t n_tokens;
    const uint64_t *mask;
} query;

static const uint64_t *without_repeats(const query *q, const wf_state *states) {
    cache *c = q->m->cache;
    if (!c->distinct.masks) wf_distinct_init(&c->distinct, &c->masks);
    if (c->reader != q->m || c->n_read > q->n_tokens) {
        c->reader = q->m;
        c->n_read = 0;
        c->distinct.outline = (wf_outline){0};
    }
    for (; c->n_read < q->n_tokens; c->n_read++) {
        wf_distinct_add(&c->distinct, states[c->n_read], q->tokens[c->n_read]);
        c->job.n_steps = 0;
    }
    return wf_distinct_mask(&c->distinct, states[q->n_tokens], q->mask);
}

static void answer(void *user) {
    query *q = user;
    wf_matcher *m = q->m;
    cache *c = m->cache;
    wf_state *states = m->states.data;
    c->job.n_steps = 0;
    if (c->full_bytes == 0) wf_masks_init(&c->masks, &c->grammar->graph, c->index, &c->memory);
    if (m->n_states == 0) states[m->n_states++] = wf_state_start(&c->masks.states, m->start);
    for (size_t i = m->n_states - 1; i < q->n_tokens && states[i] != WF_DEAD; i++) {
        states[m->n_states++] = wf_state_after(&c->masks, states[i], q->tokens[i]);
        c->job.n_steps = 0;
    }
    if (m->n_states > q->n_tokens) q->mask = wf_mask_of(&c->masks, states[q->n_tokens]);
    if (q->mask && c->grammar->graph.has_distinct) q->mask = without_repeats(q, states);
    if (c->full_bytes == 0) c->full_bytes = c->job.n_bytes + CACHE_BYTES;
}

weft_status wf_matcher_mask(wf_matcher *m, const weft_token *tokens, size_t n_tokens, const uint64_t **mask,
                            weft_error *err) {
    cache *c = m->cache;
    const wf_state *states = wf_buffer_reserve(&m->states, n_tokens + 1, sizeof *states);
    if (!states) return wf_fail_memory(err, "following a grammar");
    if (c->job.n_bytes > c->full_bytes) reset(c);
    if (m->n_resets != c->n_resets) m->n_states = 0;
    m->n_resets = c->n_resets;
    query q = {m, tokens, n_tokens, NULL};
    const weft_status status = wf_job_run(&c->job, answer, &q, err);
    *mask = status == WEFT_OK ? q.mask : NULL;
    if (status != WEFT_OK) reset(c); // it stopped midway
    if (status != WEFT_OK || q.mask) return status;
    const size_t n_read = wf_min(m->n_states - 1, n_tokens);
    if (states[0] == WF_DEAD)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "no reply that the constraint allows can follow this prompt");
    if (states[n_read] == WF_DEAD)
        return wf_fail(err, WEFT_BAD_ARGUMENT,
                       "token %d, number %zu under the constraint, does not fit the grammar",
                       (int)tokens[n_read - 1], n_read);
    return wf_fail(err, WEFT_UNSUPPORTED, "the vocabulary has no token for what the grammar needs next");
}

typedef struct {
    wf_masks *masks;
    wf_state state;
    int (*choose)(void *user, const uint8_t *bytes, size_t n_bytes);
    void *user;
    const weft_token *more;
    size_t n_more, n_fitting;
} outlook;

static void look_ahead(wf_matcher *m, const weft_token *tokens, size_t n_tokens, void (*fn)(void *user),
                       outlook *o) {
    const uint64_t *mask;
    if (wf_matcher_mask(m, tokens, n_tokens, &mask, NULL) != WEFT_OK) return;
    cache *c = m->cache;
    o->masks = &c->masks;
    o->state = ((const wf_state *)m->states.data)[n_tokens];
    c->job.n_steps = 0;
    if (wf_job_run(&c->job, fn, o, NULL) != WEFT_OK) reset(c);
}

static void walk(void *user) {
    outlook *o = user;
    for (;;) {
        uint8_t bytes[256];
        size_t n_bytes = 0;
        for (int byte = 0; byte < 256; byte++)
            if (wf_state_after_byte(o->masks, o->state, (uint8_t)byte) != WF_DEAD)
                bytes[n_bytes++] = (uint8_t)byte;
        const int chosen = o->choose(o->user, bytes, n_bytes);
        if (chosen < 0) return;
        o->state = wf_state_after_byte(o->masks, o->state, (uint8_t)chosen);
    }
}

void wf_matcher_walk(wf_matcher *m, const weft_token *tokens, size_t n_tokens,
                     int (*choose)(void *user, const uint8_t *bytes, size_t n_bytes), void *user) {
    look_ahead(m, tokens, n_tokens, walk, &(outlook){.choose = choose, .user = user});
}

static void count_fitting(void *user) {
    outlook *o = user;
    while (o->n_fitting < o->n_more &&
           (o->state = wf_state_after(o->masks, o->state, o->more[o->n_fitting])) != WF_DEAD)
        o->n_fitting++;
}

size_t wf_matcher_count_fitting(wf_matcher *m, const weft_token *tokens, size_t n_tokens, size_t n_more) {
    outlook o = {.more = tokens + n_tokens, .n_more = n_more};
    look_ahead(m, tokens, n_tokens, count_fitting, &o);
    return o.n_fitting;
}

void wf_mask_logits(float *out, const float *logits, const uint64_t *mask, size_t n_vocab) {
    for (size_t first = 0; first < n_vocab; first += 64) {
        const size_t n = wf_min(64, n_vocab - first);
        // Most words are nearly full or nearly empty, so only the exceptions are looked at.
        uint64_t allowed = mask[first / 64], barred = ~allowed & UINT64_MAX >> (64 - n);
        if (__builtin_popcountll(allowed) > 32) {
            memcpy(out + first, logits + first, n * sizeof *out);
            for (; barred; barred &= barred - 1) out[first + __builtin_ctzll(barred)] = -INFINITY;
        } else {
            for (size_t i = 0; i < n; i++) out[first + i] = -INFINITY;
            for (; allowed; allowed &= allowed - 1) {
                const size_t token = first + __builtin_ctzll(allowed);
                out[token] = logits[token];
            }
        }
    }
}
