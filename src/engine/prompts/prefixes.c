#include "engine/prompts/prefixes.h"

#include "engine/checkpoints.h"

enum { WORTH_A_WAIT = 16 }; // tokens

static size_t n_common(const weft_sequence *s, wf_prefix wanted) {
    if (s->scope != wanted.scope || s->scope == WF_UNSHARED || !wf_can_lend(s, wanted.n_total)) return 0;
    const size_t end = wf_min(s->n_tokens, wanted.n_tokens);
    size_t n = 0;
    while (n < end && s->tokens[n] == wanted.tokens[n]) n++;
    return n;
}

// Starting

size_t wf_prefixes_known(const weft_engine *e, wf_prefix wanted) {
    size_t most = 0;
    for (const weft_sequence *s = e->sequences; s; s = s->next) most = wf_max(most, n_common(s, wanted));
    return most;
}

bool wf_prefixes_are_coming(const weft_engine *e, wf_prefix wanted) {
    for (const weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) >= WORTH_A_WAIT && n_common(s, wanted) >= s->n_evaluated + WORTH_A_WAIT)
            return true;
    return false;
}

weft_status wf_prefixes_start(weft_sequence **out, weft_engine *e, wf_prefix wanted, weft_error *err) {
    weft_sequence *source = NULL;
    size_t n_shared = 0;
    for (weft_sequence *s = e->sequences; s; s = s->next) {
        const size_t n = n_common(s, wanted);
        if (n <= n_shared) continue;
        wf_discard_drafts(s);
        if (wf_resume_position(s, n) <= n_shared) continue;
        source = s;
        n_shared = wf_resume_position(s, n);
    }
    WF_TRY(source ? wf_fork_evaluated(out, source, err) : weft_sequence_new(out, e, err));
    (*out)->scope = wanted.scope;
    (*out)->n_planned = wanted.n_total;
    weft_sequence_truncate(*out, n_shared);
    return WEFT_OK;
}

// Capacity

typedef struct {
    size_t n_spans, n_bytes;
} idle_share;

// Moves a sequence's ownership of its pages by `change`, and adds up those that it leaves unowned.
static idle_share move_owner(const weft_sequence *s, int change) {
    idle_share unowned = {0};
    for (size_t k = 0, n = wf_spans_for(s->n_tokens); k < n; k++) {
        wf_page *pages[] = {s->spans[k].whole, s->spans[k].windowed, s->spans[k].state,
                            k + 1 == n ? s->state : NULL};
        for (size_t j = 0; j < WF_COUNT(pages); j++) {
            if (!pages[j] || (pages[j]->n_owners += (size_t)change) > 0) continue;
            unowned.n_spans += j == 0;
            unowned.n_bytes += pages[j]->pool->page_bytes;
        }
    }
    wf_page *record = s->records.first;
    for (size_t i = 0; i < s->records.count; i++, record = record->next)
        if ((record->n_owners += (size_t)change) == 0) unowned.n_bytes += record->pool->page_bytes;
    return unowned;
}

// The draft model's pages take memory, but none of the context.
static idle_share move_owners(const wf_prefixes *p, int change) {
    idle_share unowned = {0};
    for (size_t i = 0; i < p->n_idle; i++) {
        const weft_sequence *shadow = p->idle[i]->shadow;
        const idle_share own = move_owner(p->idle[i], change);
        unowned.n_spans += own.n_spans;
        unowned.n_bytes += own.n_bytes + (shadow ? move_owner(shadow, change).n_bytes : 0);
    }
    return unowned;
}

// What no running sequence shares.
static idle_share only_idle(const wf_prefixes *p) {
    const idle_share share = move_owners(p, -1);
    move_owners(p, 1);
    return share;
}

bool wf_prefixes_fit(const weft_sequence *s, size_t n_tokens, size_t n_others) {
    const weft_engine *e = s->engine;
    const size_t n_needed = wf_spans_for(n_tokens) - s->n_tokens / WF_CHUNK + n_others;
    const size_t n_free = e->n_spans - e->cache.whole.n_used;
    return n_needed <= n_free || n_needed <= n_free + only_idle(&e->prefixes).n_spans;
}

// Idle sequences

static void drop(wf_prefixes *p, size_t index) {
    weft_sequence_free(p->idle[index]);
    for (p->n_idle--; index < p->n_idle; index++) p->idle[index] = p->idle[index + 1];
}

bool wf_prefixes_evict(weft_engine *e) {
    wf_prefixes *p = &e->prefixes;
    if (p->n_idle == 0) return false;
    weft_sequence *s = p->idle[0];
    weft_sequence_truncate(s, wf_resume_position(s, (s->n_tokens - 1) / WF_CHUNK * WF_CHUNK));
    if (s->n_tokens == 0) drop(p, 0);
    return true;
}

static size_t used_bytes(const weft_engine *e) {
    if (!e) return 0;
    const wf_cache *c = &e->cache;
    return c->whole.n_used * c->whole.page_bytes + c->windowed.n_used * c->windowed.page_bytes +
           c->states.n_used * c->states.page_bytes + c->records.n_used * c->records.page_bytes +
           used_bytes(e->drafter);
}

void wf_prefixes_keep(weft_sequence *s) {
    weft_engine *e = s->engine;
    wf_prefixes *p = &e->prefixes;
    weft_sequence_truncate(s, s->n_evaluated);
    wf_discard_drafts(s);
    weft_sequence_watch(s, 0, NULL, NULL);
    if (s->n_tokens == 0 || s->scope == WF_UNSHARED || p->max_idle_bytes == 0 ||
        s->not_finite_position != WF_NOWHERE || weft_sequence_constrain(s, NULL, NULL, NULL) != WEFT_OK) {
        weft_sequence_free(s);
        return;
    }
    const wf_prefix all = {s->scope, s->tokens, s->n_tokens, s->is_long ? SIZE_MAX : 0};
    for (size_t i = p->n_idle; i-- > 0;)
        if (n_common(p->idle[i], all) == p->idle[i]->n_tokens) drop(p, i);
    if (p->n_idle == WF_MAX_IDLE) drop(p, 0);
    p->idle[p->n_idle++] = s;

    const size_t busy_bytes = used_bytes(e) - only_idle(p).n_bytes;
    while (used_bytes(e) - busy_bytes > p->max_idle_bytes && wf_prefixes_evict(e)) continue;
}
