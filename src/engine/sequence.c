// Sequences: their tokens, and the cache pages that hold them. A token's place in the context is taken when
// it is appended, so that a step cannot find the context full.
#include "base/floats.h"
#include "base/size.h"
#include "engine/checkpoints.h"

#include <stdlib.h>
#include <string.h>

static size_t vocab_size(const weft_sequence *s) { return s->engine->sampler.n_vocab; }

weft_status weft_sequence_new(weft_sequence **out, weft_engine *engine, weft_error *err) {
    *out = NULL;
    const wf_network *net = &engine->model->net;
    if (!net->output)
        return wf_fail(err, WEFT_UNSUPPORTED, "this %s model gives %s, and cannot predict text",
                       net->architecture->name, net->head.pooling ? "embeddings" : "rerank scores");
    weft_sequence *s = malloc(sizeof *s);
    float *logits = calloc(1, engine->draft_logits.page_bytes);
    if (!s || !logits) {
        free(s);
        free(logits);
        return wf_fail_memory(err, "making a sequence");
    }
    *s = (weft_sequence){.engine = engine,
                         .logits = logits,
                         .state_position = WF_NOWHERE,
                         .draft_end = WF_NOWHERE,
                         .logits_position = WF_NOWHERE,
                         .not_finite_position = WF_NOWHERE};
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
    wf_constraint_free(&s->constraint);
    wf_lookup_free(&s->lookup);
    weft_sequence_free(s->shadow);
    free(s->tokens);
    free(s->spans);
    free(s->logits);
    free(s);
}

static weft_status grow(weft_sequence *s, size_t n_tokens, weft_error *err) {
    if (n_tokens <= s->capacity) return WEFT_OK;
    const size_t n_before = wf_spans_for(s->capacity), n_spans = wf_max(wf_spans_for(n_tokens), 2 * n_before);
    weft_token *tokens = realloc(s->tokens, n_spans * WF_CHUNK * sizeof *tokens);
    if (tokens) s->tokens = tokens;
    wf_span *spans = realloc(s->spans, n_spans * sizeof *spans);
    if (spans) s->spans = spans;
    if (!tokens || !spans) return wf_fail_memory(err, "extending a sequence");
    memset(spans + n_before, 0, (n_spans - n_before) * sizeof *spans);
    s->capacity = n_spans * WF_CHUNK;
    return WEFT_OK;
}

static weft_status reserve_free_pages(weft_sequence *s, size_t first, size_t end, weft_error *err) {
    wf_page_pool *pool = &s->engine->cache.whole;
    const size_t n_free = s->engine->n_spans - pool->n_used;
    size_t n_needed = 0;
    for (size_t i = first / WF_CHUNK; i < wf_spans_for(end); i++)
        n_needed += !wf_page_is_own(s->spans[i].whole);
    if (n_needed > n_free)
        return wf_fail(err, WEFT_CONTEXT_FULL,
                       "other sequences fill the context: %zu more tokens are needed, and %zu are free",
                       n_needed * WF_CHUNK, n_free * WF_CHUNK);
    return wf_page_reserve(pool, n_needed, err);
}

// Makes sure of pages of its own for the keys and values of positions `first` to `end`. Idle prompts give
// way.
static weft_status reserve_pages(weft_sequence *s, size_t first, size_t end, weft_error *err) {
    while (reserve_free_pages(s, first, end, NULL) != WEFT_OK)
        if (!wf_prefixes_evict(s->engine)) return reserve_free_pages(s, first, end, err);
    return WEFT_OK;
}

static weft_status take_pages(weft_sequence *s, size_t first, size_t end, weft_error *err) {
    WF_TRY(reserve_pages(s, first, end, err));
    for (size_t i = first / WF_CHUNK; i < wf_spans_for(end); i++) {
        wf_page_own(&s->spans[i].whole, &s->engine->cache.whole);
        s->spans[i].is_long = s->is_long;
    }
    return WEFT_OK;
}

// Starts again with the other set of LongRoPE's factors, and with pages for `n_tokens`.
static weft_status change_factors(weft_sequence *s, size_t n_tokens, weft_error *err) {
    WF_TRY(reserve_pages(s, 0, n_tokens, err));
    wf_rewind(s, 0);
    s->is_long = !s->is_long;
    s->n_repeated = wf_max(s->n_repeated, s->n_stored);
    s->n_stored = 0;
    s->logits_position = s->not_finite_position = WF_NOWHERE;
    for (size_t i = 0; i < wf_spans_for(s->n_tokens); i++) // a shared page is not worth copying
        if (!wf_page_is_own(s->spans[i].whole)) wf_page_release(&s->spans[i].whole);
    return take_pages(s, 0, n_tokens, err);
}

static bool has_right_factors(const weft_sequence *s, size_t n_tokens) {
    return s->is_long == wf_needs_long(s, n_tokens);
}

weft_status wf_match_factors(weft_sequence *s, weft_error *err) {
    return has_right_factors(s, s->n_tokens) ? WEFT_OK : change_factors(s, s->n_tokens, err);
}

static weft_status check_fit(const weft_sequence *s, size_t n_more, weft_error *err) {
    if (n_more <= s->engine->n_context - s->n_tokens) return WEFT_OK;
    return wf_fail(err, WEFT_CONTEXT_FULL, "%zu tokens do not fit in the context of %zu",
                   s->n_tokens + n_more, s->engine->n_context);
}

// The caller fills the new positions.
static weft_status extend(weft_sequence *s, size_t n_more, weft_error *err) {
    const size_t end = s->n_tokens + n_more;
    WF_TRY(grow(s, end, err));
    WF_TRY(has_right_factors(s, end) ? take_pages(s, s->n_tokens, end, err) : change_factors(s, end, err));
    s->n_tokens = end;
    if (n_more > 1) s->prompt_end = s->n_tokens;
    return WEFT_OK;
}

weft_status weft_sequence_append(weft_sequence *s, const weft_token *tokens, size_t n_tokens,
                                 weft_error *err) {
    if (n_tokens == 0) return WEFT_OK;
    WF_TRY(check_fit(s, n_tokens, err));
    for (size_t i = 0; i < n_tokens; i++)
        if (tokens[i] < 0 || (size_t)tokens[i] >= vocab_size(s))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "token %d is outside the vocabulary of %zu",
                           (int)tokens[i], vocab_size(s));
    WF_TRY(extend(s, n_tokens, err));
    memcpy(s->tokens + s->n_tokens - n_tokens, tokens, n_tokens * sizeof *tokens);
    wf_accept_draft(s);
    return WEFT_OK;
}

// The rows stay for as long as their positions do, since a replay reads them again.
weft_status weft_sequence_append_embeddings(weft_sequence *s, const float *rows, size_t n_rows,
                                            weft_error *err) {
    if (n_rows == 0) return WEFT_OK;
    WF_TRY(check_fit(s, n_rows, err));
    const size_t width = s->engine->model->net.shape.width, first = s->n_tokens;
    for (size_t r = 0; r < n_rows; r++)
        if (!wf_all_finite(rows + r * width, width))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "row %zu of the embeddings holds a NaN or an infinity", r);
    wf_page_pool *pool = &s->engine->cache.embeddings;
    WF_TRY(wf_page_reserve(pool, wf_spans_for(first + n_rows) - first / WF_CHUNK, err));
    WF_TRY(extend(s, n_rows, err));
    wf_discard_drafts(s);
    for (size_t position = first; position < s->n_tokens; position++, rows += width) {
        wf_page **page = &s->spans[position / WF_CHUNK].embeddings;
        wf_page_own(page, pool);
        memcpy((float *)(*page)->memory + position % WF_CHUNK * width, rows, width * sizeof *rows);
        s->tokens[position] = WF_EMBEDDED;
        if (position + 1 == s->n_tokens || (position + 1) % WF_CHUNK == 0) wf_page_publish(*page);
    }
    return WEFT_OK;
}

static void truncate_guesses(weft_sequence *s, size_t n_tokens) {
    s->guesses.count = 0;
    if (s->shadow) weft_sequence_truncate(s->shadow, n_tokens);
}

// The original may still write its pending tokens into a page that it now shares. That is safe: they lie past
// all that the copy reads there, and the copy takes a page of its own before it writes.
static weft_status copy_sequence(weft_sequence *copy, const weft_sequence *s, weft_error *err) {
    WF_TRY(wf_constraint_fork(&copy->constraint, &s->constraint, err));
    if (s->n_tokens == 0) return WEFT_OK;
    WF_TRY(grow(copy, s->n_tokens, err));
    for (size_t i = 0; i < wf_spans_for(s->n_tokens); i++) {
        const wf_span *span = &s->spans[i];
        copy->spans[i] = (wf_span){.whole = i < wf_spans_for(s->n_stored) ? wf_page_share(span->whole) : NULL,
                                   .windowed = wf_page_share(span->windowed),
                                   .embeddings = wf_page_share(span->embeddings),
                                   .state = wf_page_share(span->state),
                                   .is_checkpoint = span->is_checkpoint,
                                   .is_long = span->is_long};
    }
    copy->state = wf_page_share(s->state);
    copy->records = wf_records_share(s->records);
    copy->records_end = s->records_end;
    memcpy(copy->tokens, s->tokens, s->n_tokens * sizeof *s->tokens);
    memcpy(copy->logits, s->logits, s->engine->draft_logits.page_bytes);
    copy->state_position = s->state_position;
    copy->n_tokens = s->n_tokens;
    copy->n_evaluated = s->n_evaluated;
    copy->n_stored = s->n_stored;
    copy->is_long = s->is_long;
    copy->n_repeated = s->n_repeated;
    copy->guesses = s->guesses;
    if (s->shadow) (void)weft_sequence_fork(&copy->shadow, s->shadow, NULL); // or leaves none
    truncate_guesses(copy, s->n_tokens);
    copy->may_forget = s->may_forget;
    copy->prompt_end = s->prompt_end;
    copy->logits_position = s->logits_position;
    copy->not_finite_position = s->not_finite_position;
    return s->n_stored < s->n_tokens ? take_pages(copy, s->n_stored, s->n_tokens, err) : WEFT_OK;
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

weft_status wf_fork_evaluated(weft_sequence **out, const weft_sequence *s, weft_error *err) {
    weft_sequence view = *s;
    view.n_tokens = view.n_stored = s->n_evaluated;
    view.constraint = (wf_constraint){0};
    return weft_sequence_fork(out, &view, err);
}

void weft_sequence_truncate(weft_sequence *s, size_t n_tokens) {
    if (n_tokens >= s->n_tokens) return;
    wf_rewind(s, n_tokens);
    wf_constraint_truncate(&s->constraint, n_tokens);
    wf_lookup_truncate(&s->lookup, s->tokens, n_tokens);
    truncate_guesses(s, n_tokens);
    for (size_t i = wf_spans_for(s->n_tokens); i-- > wf_spans_for(n_tokens);) {
        wf_page_release(&s->spans[i].whole);
        wf_page_release(&s->spans[i].embeddings);
    }
    s->n_tokens = n_tokens;
    s->n_stored = wf_min(s->n_stored, n_tokens);
    s->n_repeated = wf_min(s->n_repeated, n_tokens);
    s->prompt_end = wf_min(s->prompt_end, n_tokens);
    if (s->state_position >= n_tokens) s->state_position = WF_NOWHERE;
    if (s->logits_position >= n_tokens) s->logits_position = WF_NOWHERE;
    if (s->not_finite_position >= n_tokens) s->not_finite_position = WF_NOWHERE;
    // The factors change only when they must, since an append may well make the sequence long again. But
    // a step must not go on with the wrong ones.
    if (s->n_evaluated < n_tokens && !has_right_factors(s, n_tokens)) wf_rewind(s, 0);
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
    WF_TRY(wf_match_factors(s, err));
    // After a truncation the last token runs again.
    if (s->logits_position != s->n_tokens - 1 && s->not_finite_position == WF_NOWHERE)
        wf_rewind(s, s->n_tokens - 1);
    while (weft_sequence_pending(s) > 0 && s->not_finite_position == WF_NOWHERE)
        WF_TRY(wf_engine_run_batch(s->engine, SIZE_MAX, err));
    if (s->not_finite_position != WF_NOWHERE) return wf_fail_not_finite(s, err);
    *logits = s->logits;
    return WEFT_OK;
}
