#include "engine/checkpoints.h"

#include <math.h>

enum {
    DRAFT = WF_CHUNK, // positions that a window can always go back
    PROMPT_TAIL = 16, // a template may rewrite a prompt's last tokens in the next turn
    USUAL_CHECKPOINTS = 4,
    LEAST_BUDGET = 32 << 20,
};

static const wf_needs *needs_of(const weft_sequence *s) { return &s->engine->model->net.needs; }

size_t wf_default_checkpoint_bytes(const weft_engine *e) {
    const size_t n_pages = wf_spans_for(e->model->net.needs.window);
    return wf_max(USUAL_CHECKPOINTS * (e->cache.states.page_bytes + n_pages * e->cache.windowed.page_bytes),
                  LEAST_BUDGET);
}

// The first span whose window page the token at `position` reads.
static size_t first_read(const weft_sequence *s, size_t position) {
    const size_t window = needs_of(s)->window;
    return position < window ? 0 : (position + 1 - window) / WF_CHUNK;
}

static size_t first_live(const weft_sequence *s) {
    return first_read(s, wf_max(s->n_evaluated, DRAFT) - DRAFT);
}
static size_t end_of(size_t span) { return (span + 1) * WF_CHUNK; }

static void drop_checkpoint(wf_span *span) {
    span->is_checkpoint = false;
    wf_page_release(&span->state);
}

// The budget

// Owners share a page's cost. One that is NULL is about to be taken.
static double cost(const wf_page *page, const wf_page_pool *pool) {
    return (double)pool->page_bytes / (double)(page ? page->n_owners : 1);
}

static double checkpoint_bytes(const weft_sequence *s) {
    const wf_cache *cache = &s->engine->cache;
    const size_t live = first_live(s);
    double bytes = 0;
    for (size_t i = s->n_evaluated / WF_CHUNK, reach = SIZE_MAX; i-- > 0;) {
        if (s->spans[i].is_checkpoint) {
            bytes += cost(s->spans[i].state, &cache->states);
            reach = first_read(s, end_of(i));
        }
        if (i >= reach && i < live) bytes += cost(s->spans[i].windowed, &cache->windowed);
    }
    return bytes;
}

// The one whose loss lengthens a replay least, for how far back that replay is. That leaves checkpoints dense
// near the end and sparse before. The last of the latest prompt goes last, since a chat returns there.
static wf_span *least_useful(const weft_sequence *s) {
    const size_t n_spans = s->n_evaluated / WF_CHUNK, live = first_live(s);
    wf_span *choice = NULL;
    double least = INFINITY;
    for (size_t i = 0, previous = 0; i < n_spans; i++) {
        if (!s->spans[i].is_checkpoint) continue;
        if (!needs_of(s)->state && first_read(s, end_of(i)) >= live) break; // from here on they cost nothing
        size_t after = i + 1;
        while (after < n_spans && !s->spans[after].is_checkpoint) after++;
        const size_t next = after < n_spans ? end_of(after) : s->n_evaluated;
        const bool ends_prompt = end_of(i) + PROMPT_TAIL <= s->prompt_end &&
                                 (after == n_spans || next + PROMPT_TAIL > s->prompt_end);
        const double loss =
            ends_prompt ? INFINITY : (double)(next - previous) / (double)(s->n_evaluated - next + WF_CHUNK);
        if (loss <= least) {
            least = loss;
            choice = &s->spans[i];
        }
        previous = end_of(i);
    }
    return choice;
}

static void keep_budget(const weft_engine *e) {
    for (;;) {
        weft_sequence *dearest = NULL;
        double total = 0, most = 0;
        for (weft_sequence *s = e->sequences; s; s = s->next) {
            const double bytes = checkpoint_bytes(s);
            total += bytes;
            if (bytes <= most) continue;
            most = bytes;
            dearest = s;
        }
        if (!dearest || total <= (double)e->checkpoint_bytes) return;
        drop_checkpoint(least_useful(dearest));
        dearest->may_forget = true;
    }
}

// Going on

static weft_status take_pages(weft_sequence *s, size_t from, weft_error *err) {
    wf_cache *cache = &s->engine->cache;
    const bool has_window = needs_of(s)->window > 0, has_state = needs_of(s)->state > 0;
    wf_span *first = s->spans + from / WF_CHUNK, *end = s->spans + wf_spans_for(s->n_evaluated);
    size_t n_windowed = 0, n_states = !wf_page_is_own(s->state);
    for (const wf_span *span = first; span < end; span++) {
        n_windowed += !wf_page_is_own(span->windowed);
        n_states += span->is_checkpoint;
    }
    WF_TRY(wf_page_reserve(&cache->windowed, has_window ? n_windowed : 0, err));
    WF_TRY(wf_page_reserve(&cache->states, has_state ? n_states : 0, err));
    for (wf_span *span = first; span < end; span++) {
        if (has_window) wf_page_own(&span->windowed, &cache->windowed);
        if (has_state && span->is_checkpoint) wf_page_own(&span->state, &cache->states);
    }
    if (has_state) wf_page_own(&s->state, &cache->states);
    if (has_state && from == 0) wf_page_zero(s->state);
    return WEFT_OK;
}

weft_status wf_advance(weft_sequence *s, size_t end, weft_error *err) {
    const size_t from = s->n_evaluated;
    if (from == 0) WF_TRY(wf_match_factors(s, err));
    s->n_evaluated = end;
    if (!needs_of(s)->window && !needs_of(s)->state) return WEFT_OK;
    s->may_forget = true;
    for (size_t i = from / WF_CHUNK; i < end / WF_CHUNK; i++) s->spans[i].is_checkpoint = true;
    if (from / WF_CHUNK < end / WF_CHUNK) keep_budget(s->engine);
    const weft_status status = take_pages(s, from, err);
    if (status == WEFT_OK) return WEFT_OK;
    for (size_t i = from / WF_CHUNK; i < end / WF_CHUNK; i++) drop_checkpoint(&s->spans[i]);
    s->n_evaluated = from;
    return status;
}

void wf_advance_over_draft(weft_sequence *s, wf_draft *draft) {
    wf_span *span = &s->spans[s->n_evaluated++ / WF_CHUNK];
    if (draft->record && s->records.count++ == 0) s->records.first = draft->record;
    s->records_end = s->n_evaluated;
    if (draft->state) {
        wf_records_release(&s->records);
        wf_page_release(&s->state);
        s->state = draft->state;
    }
    draft->record = draft->state = NULL;
    if (s->n_evaluated % WF_CHUNK != 0 || (!needs_of(s)->window && !needs_of(s)->state)) return;
    span->is_checkpoint = true;
    span->state = wf_page_share(s->state);
    keep_budget(s->engine);
}

static void forget(weft_sequence *s) {
    s->may_forget = false;
    for (size_t i = s->n_evaluated / WF_CHUNK, reach = first_live(s); i-- > 0;) {
        if (s->spans[i].is_checkpoint) reach = wf_min(reach, first_read(s, end_of(i)));
        if (i < reach) wf_page_release(&s->spans[i].windowed);
    }
}

void wf_forget(weft_engine *e) {
    if (!e->model->net.needs.window) return;
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (s->may_forget) forget(s);
}

// Going back

static bool can_go_on_from(const weft_sequence *s, size_t position) {
    if (position == 0) return true;
    if (needs_of(s)->state && (position % WF_CHUNK != 0 || !s->spans[position / WF_CHUNK - 1].state))
        return false;
    for (size_t i = first_read(s, position); needs_of(s)->window && i < wf_spans_for(position); i++)
        if (!s->spans[i].windowed) return false;
    return true;
}

size_t wf_resume_position(const weft_sequence *s, size_t limit) {
    if (limit >= s->n_evaluated) return s->n_evaluated;
    while (!can_go_on_from(s, limit)) limit = (limit - 1) / WF_CHUNK * WF_CHUNK;
    return limit;
}

size_t wf_first_window_span(const weft_sequence *s, size_t position) { return first_read(s, position); }

void wf_rewind(weft_sequence *s, size_t limit) {
    if (limit >= s->n_evaluated) return;
    wf_discard_drafts(s);
    const size_t position = wf_resume_position(s, limit);
    for (size_t i = position / WF_CHUNK; i < wf_spans_for(s->n_evaluated); i++) {
        drop_checkpoint(&s->spans[i]);
        if (i >= wf_spans_for(position)) wf_page_release(&s->spans[i].windowed);
    }
    wf_page_release(&s->state);
    wf_records_release(&s->records);
    if (position >= WF_CHUNK) s->state = wf_page_share(s->spans[position / WF_CHUNK - 1].state);
    s->n_evaluated = position;
}
