// Each span of a sequence is an entry, whose key chains the model's identity, the scope and all tokens up to
// its end. So prompts of one scope share the entries of their common prefix. In a model that forgets, some
// spans have a second entry, a checkpoint, and a sequence can go on only from those:
//
//   span:       the key before it, its tokens, its page of keys and values
//   checkpoint: the recurrent state, then the window's pages, oldest first
#include "engine/prompts/disk_cache.h"

#include "engine/checkpoints.h"
#include "engine/prompts/digest.h"
#include "engine/prompts/disk_queue.h"

#include <stdlib.h>
#include <string.h>

enum {
    LAYOUT_VERSION = 1,    // raise it when entries or pages are laid out anew
    CHECKPOINT_SPANS = 32, // the most between two in a prompt
    LEAST_QUEUE_BYTES = 256 << 20,
    TOKEN_BYTES = WF_CHUNK * sizeof(weft_token),
    HEADER_BYTES = sizeof(uint64_t) + TOKEN_BYTES,
};

struct wf_disk_cache {
    weft_engine *engine;
    wf_disk_store store;
    wf_disk_queue *queue;
    uint64_t identity;
    uint8_t *bytes; // for reading any entry
};

static bool forgets(const wf_disk_cache *c) {
    const wf_needs *needs = &c->engine->model->net.needs;
    return needs->window || needs->state;
}

// Opening

// The release's number covers the arithmetic. The logits of a few tokens catch most changes between releases.
static weft_status digest_arithmetic(uint64_t *h, weft_engine *e, weft_error *err) {
    const size_t n_vocab = e->model->net.shape.n_vocab;
    const weft_token tokens[] = {0, (weft_token)(n_vocab / 3), (weft_token)(n_vocab / 2)};
    weft_sequence *s;
    WF_TRY(weft_sequence_new(&s, e, err));
    const float *logits = NULL;
    weft_status status = weft_sequence_append(s, tokens, wf_min(WF_COUNT(tokens), e->n_context), err);
    if (status == WEFT_OK) status = weft_sequence_logits(s, &logits, err);
    if (status == WEFT_OK) *h = wf_digest(*h, logits, n_vocab * sizeof *logits);
    weft_sequence_free(s);
    return status;
}

static weft_status identify(uint64_t *h, weft_engine *e, weft_error *err) {
    const wf_network *net = &e->model->net;
    WF_TRY(wf_digest_model(h, e->model->source, err));
    if (e->cache.whole.page_bytes > wf_cached_bytes(&e->cache, net->needs.whole)) { // with a head's keys
        uint64_t head = 0;
        if (e->head.model != e->model) WF_TRY(wf_digest_model(&head, e->head.model->source, err));
        *h = wf_digest(*h, &head, sizeof head);
    }
    const uint64_t options[] = {LAYOUT_VERSION, e->cache.key_type, e->cache.value_type, net->needs.window};
    *h = wf_digest(wf_digest(*h, options, sizeof options), WEFT_VERSION, sizeof WEFT_VERSION);
    for (const wf_rope *rope = net->ropes; rope < net->ropes + net->n_ropes; rope++) {
        *h = wf_digest(*h, rope->frequencies, rope->n_dims / 2 * sizeof *rope->frequencies);
        *h = wf_digest(*h, &rope->magnitude, sizeof rope->magnitude);
    }
    return digest_arithmetic(h, e, err);
}

weft_status wf_disk_cache_open(wf_disk_cache **out, weft_engine *e, const char *folder, uint64_t max_bytes,
                               weft_notice_fn notice, void *user, weft_error *err) {
    *out = NULL;
    wf_disk_cache *c = calloc(1, sizeof *c);
    if (!c) return wf_fail_memory(err, "opening the cache's folder");
    c->engine = e;
    const size_t n_windowed = wf_spans_for(wf_min(e->model->net.needs.window, e->n_context));
    const size_t checkpoint_bytes = e->cache.states.page_bytes + n_windowed * e->cache.windowed.page_bytes;
    const size_t span_bytes = HEADER_BYTES + e->cache.whole.page_bytes;
    // A whole batch must fit, since a request that ends with its prompt has no next call.
    const size_t batch_bytes = (wf_spans_for(e->n_batch) + 1) * span_bytes + 2 * checkpoint_bytes;
    c->bytes = malloc(wf_max(span_bytes, checkpoint_bytes) + WF_CHECKSUM_BYTES);
    weft_status status = wf_disk_store_open(&c->store, folder, max_bytes, err);
    if (status == WEFT_OK && !c->bytes) status = wf_fail_memory(err, "opening the cache's folder");
    if (status == WEFT_OK) status = identify(&c->identity, e, err);
    if (status == WEFT_OK)
        status = wf_disk_queue_new(&c->queue, &c->store, wf_max(batch_bytes, LEAST_QUEUE_BYTES), notice, user,
                                   err);
    if (status == WEFT_OK)
        *out = c;
    else
        wf_disk_cache_free(c);
    return status;
}

void wf_disk_cache_free(wf_disk_cache *c) {
    if (!c) return;
    wf_disk_queue_free(c->queue);
    wf_disk_store_close(&c->store);
    free(c->bytes);
    free(c);
}

// Entries

static uint64_t first_key(const wf_disk_cache *c, const weft_sequence *s, bool is_long) {
    const uint64_t words[] = {s->scope, is_long};
    return wf_digest(c->identity, words, sizeof words);
}

static uint64_t next_key(uint64_t key, const weft_token *tokens, size_t span) {
    return wf_digest(key, tokens + span * WF_CHUNK, TOKEN_BYTES);
}

static wf_disk_entry span_entry(const wf_disk_cache *c, uint64_t key) {
    return (wf_disk_entry){key, c->bytes, HEADER_BYTES + c->engine->cache.whole.page_bytes};
}

static size_t first_windowed(const weft_sequence *s, size_t n_spans) {
    return s->engine->model->net.needs.window ? wf_first_window_span(s, n_spans * WF_CHUNK) : n_spans;
}

// `key` is that of the last of `n_spans`.
static wf_disk_entry checkpoint_entry(const wf_disk_cache *c, uint64_t key, const weft_sequence *s,
                                      size_t n_spans) {
    const wf_cache *pages = &c->engine->cache;
    const size_t n_windowed = n_spans - first_windowed(s, n_spans);
    return (wf_disk_entry){wf_digest(key, "checkpoint", strlen("checkpoint")), c->bytes,
                           pages->states.page_bytes + n_windowed * pages->windowed.page_bytes};
}

// Loading. `keys[n]` is the key of the first n spans.

static bool read_span(wf_disk_cache *c, weft_sequence *s, const uint64_t *keys, size_t span) {
    if (!wf_disk_queue_read(c->queue, span_entry(c, keys[span + 1])) ||
        memcmp(c->bytes, &keys[span], sizeof *keys) != 0 ||
        memcmp(c->bytes + sizeof *keys, s->tokens + span * WF_CHUNK, TOKEN_BYTES) != 0)
        return false;
    memcpy(s->spans[span].whole->memory, c->bytes + HEADER_BYTES, c->engine->cache.whole.page_bytes);
    wf_page_publish(s->spans[span].whole);
    return true;
}

static const uint8_t *fill_page(wf_page **page, wf_page_pool *pool, const uint8_t *bytes) {
    wf_page_release(page);
    wf_page_own(page, pool);
    memcpy((*page)->memory, bytes, pool->page_bytes);
    wf_page_publish(*page);
    return bytes + pool->page_bytes;
}

static bool read_checkpoint(wf_disk_cache *c, weft_sequence *s, const uint64_t *keys, size_t n_spans) {
    if (!forgets(c)) return true;
    wf_cache *pages = &c->engine->cache;
    const size_t first = first_windowed(s, n_spans);
    const bool has_state = pages->states.page_bytes > 0;
    if (!wf_disk_queue_read(c->queue, checkpoint_entry(c, keys[n_spans], s, n_spans)) ||
        wf_page_reserve(&pages->windowed, n_spans - first, NULL) != WEFT_OK ||
        wf_page_reserve(&pages->states, has_state, NULL) != WEFT_OK)
        return false;
    // A window's page that the sequence had only begun must not pass for a whole one.
    if (s->n_evaluated % WF_CHUNK) wf_page_release(&s->spans[s->n_evaluated / WF_CHUNK].windowed);
    wf_span *last = &s->spans[n_spans - 1];
    const uint8_t *bytes = c->bytes;
    if (has_state) {
        bytes = fill_page(&last->state, &pages->states, bytes);
        wf_page_release(&s->state);
        wf_records_release(&s->records);
        s->state = wf_page_share(last->state);
    }
    for (size_t i = first; i < n_spans; i++)
        bytes = fill_page(&s->spans[i].windowed, &pages->windowed, bytes);
    last->is_checkpoint = s->may_forget = true;
    return true;
}

// The most spans that the disk seems to take the sequence to, or 0.
static size_t reach(const wf_disk_cache *c, const weft_sequence *s, const uint64_t *keys, size_t n_spans) {
    size_t best = 0;
    for (size_t n = s->n_tokens / WF_CHUNK + 1; n <= n_spans; n++) {
        if (!wf_disk_queue_has(c->queue, span_entry(c, keys[n]))) break;
        if (!forgets(c) || wf_disk_queue_has(c->queue, checkpoint_entry(c, keys[n], s, n))) best = n;
    }
    return best;
}

void wf_disk_cache_load(wf_disk_cache *c, weft_sequence *s, const weft_token *tokens, size_t n_tokens) {
    const size_t n_spans = n_tokens / WF_CHUNK, n_had = s->n_tokens, first = n_had / WF_CHUNK;
    uint64_t *keys = malloc((n_spans + 1) * sizeof *keys);
    if (!keys) return;
    keys[0] = first_key(c, s, wf_needs_long(s, n_tokens));
    for (size_t i = 0; i < n_spans; i++) keys[i + 1] = next_key(keys[i], tokens, i);
    const size_t end = reach(c, s, keys, n_spans);
    if (end && weft_sequence_append(s, tokens + n_had, end * WF_CHUNK - n_had, NULL) == WEFT_OK) {
        size_t n = first;
        while (n < end && read_span(c, s, keys, n)) n++;
        while (n > first && !read_checkpoint(c, s, keys, n)) n--;
        if (n > first) s->n_evaluated = s->n_stored = n * WF_CHUNK;
        weft_sequence_truncate(s, s->n_evaluated);
    }
    free(keys);
}

// Saving

// The next prompt may part from this one anywhere, but mostly near its end.
static bool deserves_checkpoint(size_t n_spans, size_t n_prompt) {
    if (n_spans > n_prompt / WF_CHUNK) return false;
    const size_t n_after = n_prompt / WF_CHUNK - n_spans;
    return (n_after & (n_after - 1)) == 0 || n_spans % CHECKPOINT_SPANS == 0;
}

static uint8_t *put(uint8_t *out, const void *bytes, size_t n_bytes) {
    memcpy(out, bytes, n_bytes);
    return out + n_bytes;
}

// These return false if the queue is full.

static bool touch(wf_disk_cache *c, uint64_t key, struct timespec time) {
    if (!wf_disk_queue_reserve(c->queue, key, 0, time)) return false;
    wf_disk_queue_push(c->queue);
    return true;
}

static bool save_span(wf_disk_cache *c, const weft_sequence *s, const wf_saved *at, uint64_t key_before) {
    const wf_disk_entry entry = span_entry(c, at->key);
    if (wf_disk_queue_has(c->queue, entry)) return touch(c, entry.key, at->time);
    uint8_t *out = wf_disk_queue_reserve(c->queue, entry.key, entry.n_bytes, at->time);
    if (!out) return false;
    const size_t span = at->n_spans - 1;
    out = put(out, &key_before, sizeof key_before);
    out = put(out, s->tokens + span * WF_CHUNK, TOKEN_BYTES);
    put(out, s->spans[span].whole->memory, c->engine->cache.whole.page_bytes);
    wf_disk_queue_push(c->queue);
    return true;
}

static bool save_checkpoint(wf_disk_cache *c, const weft_sequence *s, const wf_saved *at, size_t n_prompt) {
    const size_t n = at->n_spans;
    const wf_disk_entry entry = checkpoint_entry(c, at->key, s, n);
    const wf_cache *pages = &c->engine->cache;
    const wf_page *state = s->spans[n - 1].state;
    if (wf_disk_queue_has(c->queue, entry)) return touch(c, entry.key, at->time);
    if (!deserves_checkpoint(n, n_prompt) || wf_resume_position(s, n * WF_CHUNK) != n * WF_CHUNK ||
        (pages->states.page_bytes && !state))
        return true;
    uint8_t *out = wf_disk_queue_reserve(c->queue, entry.key, entry.n_bytes, at->time);
    if (!out) return false;
    if (state) out = put(out, state->memory, pages->states.page_bytes);
    for (size_t i = first_windowed(s, n); i < n; i++)
        out = put(out, s->spans[i].windowed->memory, pages->windowed.page_bytes);
    wf_disk_queue_push(c->queue);
    return true;
}

// An entry is useless without those before it, so each counts as a little older than they do.
static void age(struct timespec *time) {
    enum { STEP = 1000, SECOND = 1000000000 };
    if ((time->tv_nsec -= STEP) >= 0) return;
    time->tv_nsec += SECOND;
    time->tv_sec--;
}

void wf_disk_cache_save(wf_disk_cache *c, weft_sequence *s, size_t n_prompt, wf_saved *saved) {
    if (saved->is_long != s->is_long) *saved = (wf_saved){.is_long = s->is_long};
    if (s->scope == WF_UNSHARED || saved->n_spans >= s->n_evaluated / WF_CHUNK) return;
    if (saved->n_spans == 0) {
        saved->key = first_key(c, s, s->is_long);
        clock_gettime(CLOCK_REALTIME, &saved->time);
    }
    while (saved->n_spans < s->n_evaluated / WF_CHUNK) {
        wf_saved next = *saved;
        next.key = next_key(saved->key, s->tokens, next.n_spans++);
        age(&next.time);
        if (!save_span(c, s, &next, saved->key) || (forgets(c) && !save_checkpoint(c, s, &next, n_prompt)))
            return;
        *saved = next;
    }
}
