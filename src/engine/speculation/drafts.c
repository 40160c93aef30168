#include "engine/checkpoints.h"

#include <string.h>

static size_t slot_ahead(const weft_sequence *s, size_t index) { return (s->n_evaluated + index) % WF_CHUNK; }

size_t wf_draft_capacity(const weft_sequence *s) {
    const size_t n_short = s->engine->model->net.shape.n_short;
    const size_t end = wf_min(wf_round_up(s->n_tokens, WF_CHUNK), s->engine->n_context);
    // The token that makes a sequence long has all of it evaluated again.
    return (s->n_tokens <= n_short ? wf_min(end, n_short) : end) - s->n_tokens;
}

// A page that is shared may hold another sequence's later tokens.
static bool can_write_ahead(const weft_sequence *s) {
    if (weft_sequence_pending(s) > 0 || s->drafts.count == wf_draft_capacity(s)) return false;
    const wf_span *span = &s->spans[s->n_tokens / WF_CHUNK];
    return wf_page_is_own(span->whole) && (!span->windowed || wf_page_is_own(span->windowed));
}

static bool reserve(wf_page_pool *pool, bool is_needed) {
    return wf_page_reserve(pool, is_needed, NULL) == WEFT_OK;
}

// A draft that follows a row of its sequence in the pass has a record, and at a span's end the state too, for
// a checkpoint. One that starts a pass, as a draft model's does, goes on from a copy of the state.
static bool take_recurrent_pages(weft_sequence *s, wf_draft *draft, wf_row *row) {
    wf_cache *cache = &s->engine->cache;
    const bool follows = s->engine->pass.n_rows > 0 && row[-1].owner == s;
    const bool has_state = !follows || row->position % WF_CHUNK == WF_CHUNK - 1;
    if (!reserve(&cache->records, follows) || !reserve(&cache->states, has_state)) return false;
    if (!follows) draft->state = wf_page_share(s->drafts.count ? draft[-1].state : s->state);
    if (has_state) wf_page_own(&draft->state, &cache->states);
    *(follows ? &row->snapshot : &row->state) = draft->state;
    if (!follows) return true;
    wf_page_own(&draft->record, &cache->records);
    row->record = draft->record;
    if (row[-1].record) row[-1].record->next = draft->record;
    return true;
}

bool wf_add_draft(weft_sequence *s, weft_token token) {
    weft_engine *e = s->engine;
    wf_pass *p = &e->pass;
    if (p->n_rows == p->max_rows || !can_write_ahead(s) || !reserve(&e->draft_logits, true)) return false;
    wf_draft *draft = &s->drafts.slots[slot_ahead(s, s->drafts.count)];
    wf_row *row = &p->rows[p->n_rows];
    *row = (wf_row){.spans = s->spans,
                    .position = s->n_tokens + s->drafts.count,
                    .token = token,
                    .wants_logits = true,
                    .owner = s};
    if (s->state && !take_recurrent_pages(s, draft, row)) return false;
    draft->token = token;
    wf_page_own(&draft->logits, &e->draft_logits);
    p->n_rows++;
    s->drafts.count++;
    s->drafts.counts.n_drafted++;
    return true;
}

float *wf_draft_logits(const weft_sequence *s, size_t position) {
    return (float *)s->drafts.slots[position % WF_CHUNK].logits->memory;
}

static const float *finite_logits(const weft_sequence *s, size_t index) {
    const float *logits = wf_draft_logits(s, s->n_evaluated + index);
    return s->not_finite_position == WF_NOWHERE &&
                   wf_logits_are_finite(&s->engine->pass, logits, s->engine->sampler.n_vocab)
               ? logits
               : NULL;
}

const float *wf_logits_ahead(const weft_sequence *s) {
    if (s->drafts.count) return finite_logits(s, s->drafts.count - 1);
    return s->n_tokens > 0 && s->logits_position == s->n_tokens - 1 ? s->logits : NULL;
}

void wf_accept_draft(weft_sequence *s) {
    if (s->drafts.count == 0) return;
    const size_t position = s->n_evaluated;
    wf_draft *draft = &s->drafts.slots[slot_ahead(s, 0)];
    const bool is_true = weft_sequence_pending(s) == 1 && draft->token == s->tokens[position];
    // Logits that are not finite are computed again, by a step that can report them.
    const float *logits = is_true ? finite_logits(s, 0) : NULL;
    if (!logits) {
        wf_discard_drafts(s);
        return;
    }
    wf_deliver(s, position, false, logits);
    const size_t n_vocab = s->engine->sampler.n_vocab;
    memcpy(s->logits + n_vocab, logits + n_vocab, draft->logits->pool->page_bytes - n_vocab * sizeof *logits);
    s->state_position = position;
    wf_page_release(&draft->logits);
    wf_advance_over_draft(s, draft);
    s->n_stored = s->n_evaluated;
    s->drafts.count--;
    s->drafts.counts.n_accepted++;
}

void wf_discard_drafts(weft_sequence *s) {
    while (s->drafts.count > 0) {
        wf_draft *draft = &s->drafts.slots[slot_ahead(s, --s->drafts.count)];
        wf_page_release(&draft->logits);
        wf_page_release(&draft->record);
        wf_page_release(&draft->state);
    }
}

wf_draft_counts wf_sequence_drafts(const weft_sequence *s) { return s->drafts.counts; }
