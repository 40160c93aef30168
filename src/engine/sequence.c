// Sequences: their tokens, and the cache pages that hold them. Pages are taken when tokens are appended, so
// that a step cannot run out of them.
#include "base/float_mode.h"
#include "base/size.h"
#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

static size_t pages_for(size_t n_tokens) { return wf_div_up(n_tokens, WF_CHUNK); }
static size_t vocab_size(const weft_sequence *s) { return s->engine->sampler.n_vocab; }

weft_status weft_sequence_new(weft_sequence **out, weft_engine *engine, weft_error *err) {
    *out = NULL;
    weft_sequence *s = malloc(sizeof *s);
    float *logits = calloc(engine->sampler.n_vocab, sizeof *logits);
    if (!s || !logits) {
        free(s);
        free(logits);
        return wf_fail_memory(err, "making a sequence");
    }
    *s = (weft_sequence){
        .engine = engine, .logits = logits, .logits_position = WF_NOWHERE, .not_finite_position = WF_NOWHERE};
    weft_sequence **last = &engine->sequences;
    while (*last) last = &(*last)->next;
    *out = *last = s;
    return WEFT_OK;
}

void weft_sequence_free(weft_sequence *s) {
    if (!s) return;
    weft_sequence_truncate(s, 0);
    weft_sequence **link = &s->engine->sequences;
    while (*link != s) link = &(*link)->next;
    *link = s->next;
    free(s->tokens);
    free(s->pages);
    free(s->logits);
    free(s);
}

static weft_status make_room(weft_sequence *s, size_t n_tokens, weft_error *err) {
    if (n_tokens <= s->capacity) return WEFT_OK;
    const size_t capacity = wf_max(n_tokens, 2 * s->capacity);
    weft_token *tokens = realloc(s->tokens, capacity * sizeof *tokens);
    if (tokens) s->tokens = tokens;
    wf_page *pages = realloc(s->pages, (capacity / WF_CHUNK + 1) * sizeof *pages);
    if (pages) s->pages = pages;
    if (!tokens || !pages) return wf_fail_memory(err, "extending a sequence");
    s->capacity = capacity;
    return WEFT_OK;
}

// Gives the sequence pages of its own for the positions from its end up to `n_tokens`.
static weft_status take_pages(weft_sequence *s, size_t n_tokens, weft_error *err) {
    wf_cache *cache = &s->engine->cache;
    const size_t n_held = pages_for(s->n_tokens);
    const bool last_is_shared = s->n_tokens % WF_CHUNK != 0 && cache->n_owners[s->pages[n_held - 1]] > 1;
    const size_t n_needed = pages_for(n_tokens) - n_held + last_is_shared;
    if (n_needed > cache->n_free)
        return wf_fail(
            err, WEFT_CONTEXT_FULL,
            "other sequences fill the context: room for %zu more tokens is needed, and %zu is free",
            n_needed * WF_CHUNK, cache->n_free * WF_CHUNK);
    if (last_is_shared) s->pages[n_held - 1] = wf_cache_unshare(cache, s->pages[n_held - 1]);
    for (size_t i = n_held; i < pages_for(n_tokens); i++) s->pages[i] = wf_cache_take(cache);
    return WEFT_OK;
}

weft_status weft_sequence_append(weft_sequence *s, const weft_token *tokens, size_t n_tokens,
                                 weft_error *err) {
    if (n_tokens == 0) return WEFT_OK;
    if (n_tokens > s->engine->n_context - s->n_tokens)
        return wf_fail(err, WEFT_CONTEXT_FULL, "%zu tokens do not fit in the context of %zu",
                       s->n_tokens + n_tokens, s->engine->n_context);
    for (size_t i = 0; i < n_tokens; i++)
        if (tokens[i] < 0 || (size_t)tokens[i] >= vocab_size(s))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "token %d is outside the vocabulary of %zu",
                           (int)tokens[i], vocab_size(s));
    WF_TRY(make_room(s, s->n_tokens + n_tokens, err));
    WF_TRY(take_pages(s, s->n_tokens + n_tokens, err));
    memcpy(s->tokens + s->n_tokens, tokens, n_tokens * sizeof *tokens);
    s->n_tokens += n_tokens;
    return WEFT_OK;
}

// The original may still write its pending tokens into a page that it now shares. That is safe: they lie past
// all that the copy reads there, and the copy takes a page of its own before it writes.
static weft_status copy_sequence(weft_sequence *copy, const weft_sequence *s, weft_error *err) {
    if (s->n_tokens == 0) return WEFT_OK;
    WF_TRY(make_room(copy, s->n_tokens, err));
    for (size_t i = 0; i < pages_for(s->n_evaluated); i++)
        wf_cache_share(&s->engine->cache, copy->pages[i] = s->pages[i]);
    memcpy(copy->tokens, s->tokens, s->n_evaluated * sizeof *s->tokens);
    memcpy(copy->logits, s->logits, vocab_size(s) * sizeof *s->logits);
    copy->n_tokens = copy->n_evaluated = s->n_evaluated;
    copy->logits_position = s->logits_position;
    copy->not_finite_position = s->not_finite_position;
    return weft_sequence_append(copy, s->tokens + s->n_evaluated, weft_sequence_pending(s), err);
}

weft_status weft_sequence_fork(weft_sequence **out, const weft_sequence *s, weft_error *err) {
    WF_TRY(weft_sequence_new(out, s->engine, err));
    const weft_status status = copy_sequence(*out, s, err);
    if (status != WEFT_OK) {
        weft_sequence_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_sequence_truncate(weft_sequence *s, size_t n_tokens) {
    if (n_tokens >= s->n_tokens) return;
    for (size_t i = pages_for(s->n_tokens); i > pages_for(n_tokens); i--)
        wf_cache_release(&s->engine->cache, s->pages[i - 1]);
    s->n_tokens = n_tokens;
    s->n_evaluated = wf_min(s->n_evaluated, n_tokens);
    if (s->logits_position >= n_tokens) s->logits_position = WF_NOWHERE;
    if (s->not_finite_position >= n_tokens) s->not_finite_position = WF_NOWHERE;
}

size_t weft_sequence_length(const weft_sequence *s) { return s->n_tokens; }
size_t weft_sequence_pending(const weft_sequence *s) { return s->n_tokens - s->n_evaluated; }

void weft_sequence_watch(weft_sequence *s, size_t first_position, weft_logits_fn fn, void *user) {
    s->watcher = fn;
    s->watcher_user = user;
    s->watched_from = first_position;
}

weft_status weft_sequence_logits(weft_sequence *s, const float **logits, weft_error *err) {
    *logits = NULL;
    if (s->n_tokens == 0) return wf_fail(err, WEFT_BAD_ARGUMENT, "an empty sequence has no logits");
    const weft_logits_fn watcher = s->watcher;
    // After a truncation the last token runs again. It stores the same bits, so its page may be a shared one.
    if (s->n_evaluated == s->n_tokens && s->logits_position != s->n_tokens - 1 &&
        s->not_finite_position == WF_NOWHERE) {
        s->n_evaluated--;
        s->watcher = NULL;
    }
    while (weft_sequence_pending(s) > 0 && s->not_finite_position == WF_NOWHERE)
        wf_engine_run_batch(s->engine);
    s->watcher = watcher;
    if (s->not_finite_position != WF_NOWHERE) return wf_fail_not_finite(s, err);
    *logits = s->logits;
    return WEFT_OK;
}

weft_status weft_sequence_sample(weft_sequence *s, const weft_sampling *sampling, weft_token *token,
                                 weft_error *err) {
    weft_sampling options;
    const float *logits;
    WF_TRY(wf_read_options(&options, sizeof options, sampling, err));
    WF_TRY(wf_sampling_validate(&options, err));
    WF_TRY(weft_sequence_logits(s, &logits, err));
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    *token = wf_sample(&s->engine->sampler, logits, &options, s->n_tokens);
    wf_float_mode_leave(&mode);
    return WEFT_OK;
}
