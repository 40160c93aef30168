// Both ends of the orders for engines and passes. A follower has no sequences: it keeps a twin of each of the
// leader's cache pages, and a pass names the pages of its rows.
#include "engine/ranks.h"

#include "base/float_mode.h"
#include "engine/inspect.h"
#include "engine/internal.h"
#include "engine/leader.h"
#include "model/layers/pooling.h"

#include <stdlib.h>

enum { IS_SECOND = 1, WANTS_LOGITS = 2, IS_REPLAY = 4 };

// The leader

weft_status wf_lead_engine(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    wf_team *t = e->model->net.team;
    if (!wf_leads(t)) return WEFT_OK;
    if (t->has_engine) return wf_fail(err, WEFT_UNSUPPORTED, "several ranks run one engine at a time");
    const uint64_t n_context = e->cache.n_tokens;
    const size_t words[] = {
        WF_ORDER_START_ENGINE, n_context >> 32,    n_context,         e->n_batch,
        o->n_threads,          o->n_batch_threads, e->cache.key_type, e->cache.value_type};
    for (size_t i = 0; i < WF_COUNT(words); i++) wf_order_put(t, words[i]);
    wf_order_send(t);
    WF_TRY(wf_team_agree(t, WEFT_OK, err));
    for (size_t i = 0; i < WF_PAGE_KINDS; i++) wf_cache_pool(&e->cache, i)->followed_by = t;
    t->has_engine = true;
    return WEFT_OK;
}

void wf_lead_engine_end(weft_engine *e) {
    wf_team *t = e->cache.whole.followed_by;
    if (!t) return;
    wf_order_put(t, WF_ORDER_END_ENGINE);
    wf_order_send(t);
    t->has_engine = false;
}

void wf_dismiss(wf_team *t) {
    wf_order_put(t, WF_ORDER_DISMISS);
    wf_order_send(t);
}

static void put_page(wf_team *t, const wf_page *page) { wf_order_put(t, page ? page->number : 0); }

// The spans that a row is the first to name: all of its sequence's, if it is the sequence's last row.
static size_t spans_named(const wf_pass *p, const wf_row *row) {
    return row + 1 < p->rows + p->n_rows && row[1].spans == row->spans ? 0 : wf_spans_for(row->position + 1);
}

void wf_lead_pass(wf_pass *p, wf_sequel sequel) {
    wf_team *t = p->net->team;
    if (!wf_leads(t)) return;
    p->n_leader_threads = wf_pool_threads(p->pool);
    size_t n_spans = 0;
    for (const wf_row *row = p->rows; row < p->rows + p->n_rows; row++) n_spans += spans_named(p, row);
    const size_t words[] = {WF_ORDER_PASS, sequel, p->n_leader_threads, p->n_rows, n_spans};
    for (size_t i = 0; i < WF_COUNT(words); i++) wf_order_put(t, words[i]);
    for (const wf_row *row = p->rows; row < p->rows + p->n_rows; row++) {
        wf_order_put(t, row->position);
        wf_order_put(t, (size_t)row->token);
        wf_order_put(t, IS_SECOND * row->is_second | WANTS_LOGITS * row->wants_logits |
                            IS_REPLAY * row->is_replay);
        put_page(t, row->state);
        put_page(t, row->record);
        put_page(t, row->snapshot);
        wf_order_put(t, row->replayed.count);
        const wf_page *replayed = row->replayed.first;
        for (size_t i = 0; i < row->replayed.count; i++, replayed = replayed->next) put_page(t, replayed);
        wf_order_put(t, spans_named(p, row));
        for (const wf_span *span = row->spans; span < row->spans + spans_named(p, row); span++) {
            put_page(t, span->whole);
            put_page(t, span->windowed);
            put_page(t, span->embeddings);
            put_page(t, span->state);
            wf_order_put(t, span->is_long);
        }
    }
    wf_order_send(t);
}

// A follower

typedef struct {
    wf_page **pages; // by the leader's numbers, from 1
    size_t capacity;
} twins;

typedef struct {
    const weft_model *model;
    wf_team *team;
    size_t n_threads, n_batch_threads;
    weft_engine *engine;
    twins twins[WF_PAGE_KINDS];
    wf_span *spans;
    size_t span_capacity;
    weft_error *err;
} follower;

static void end_engine(follower *f) {
    for (twins *t = f->twins; t < f->twins + WF_PAGE_KINDS; t++) {
        for (size_t i = 0; i < t->capacity; i++) wf_page_release(&t->pages[i]);
        free(t->pages);
        *t = (twins){0};
    }
    weft_engine_free(f->engine);
    f->engine = NULL;
}

static size_t get_unless(wf_team *t, size_t own) {
    const size_t leaders = wf_order_get(t);
    return own ? own : leaders;
}

static void start_engine(follower *f) {
    wf_team *t = f->team;
    weft_engine_options o = {.size = sizeof o};
    o.n_context = (size_t)((uint64_t)wf_order_get(t) << 32);
    o.n_context |= wf_order_get(t);
    o.n_batch = wf_order_get(t);
    o.n_threads = get_unless(t, f->n_threads);
    o.n_batch_threads = get_unless(t, f->n_batch_threads);
    o.key_type = wf_type_name(wf_order_get(t));
    o.value_type = wf_type_name(wf_order_get(t));
    wf_order_send(t);
    weft_error why;
    if (wf_team_agree(t, weft_engine_new(&f->engine, f->model, &o, &why), &why) != WEFT_OK) end_engine(f);
}

static weft_status find_twin(wf_page **out, follower *f, size_t kind, size_t number) {
    twins *t = &f->twins[kind];
    if (number >= t->capacity) {
        wf_page **pages = realloc(t->pages, 2 * number * sizeof(wf_page *));
        if (!pages) return wf_fail_memory(f->err, "growing the cache");
        for (t->pages = pages; t->capacity < 2 * number;) pages[t->capacity++] = NULL;
    }
    wf_page_pool *pool = wf_cache_pool(&f->engine->cache, kind);
    if (!t->pages[number]) WF_TRY(wf_page_reserve(pool, 1, f->err));
    wf_page_own(&t->pages[number], pool);
    *out = t->pages[number];
    return WEFT_OK;
}

static weft_status get_page(wf_page **out, follower *f, size_t kind) {
    const size_t number = wf_order_get(f->team);
    *out = NULL;
    return number ? find_twin(out, f, kind, number) : WEFT_OK;
}

static weft_status change_page(follower *f, wf_order order) {
    const size_t kind = wf_order_get(f->team);
    wf_page *page, *from;
    WF_TRY(find_twin(&page, f, kind, wf_order_get(f->team)));
    if (order == WF_ORDER_COPY_PAGE) {
        WF_TRY(find_twin(&from, f, kind, wf_order_get(f->team)));
        wf_page_copy(page, from);
    } else if (order == WF_ORDER_ZERO_PAGE) {
        wf_page_zero(page);
    } else {
        wf_order_send(f->team);
        f->team->broadcast(f->team->user, page->memory, page->pool->page_bytes);
    }
    return WEFT_OK;
}

// Moves `*spans` past those that the row names.
static weft_status get_row(wf_row *row, follower *f, wf_span **spans) {
    *row = (wf_row){.spans = *spans, .position = wf_order_get(f->team)};
    row->token = (weft_token)wf_order_get(f->team);
    const unsigned flags = wf_order_get(f->team);
    row->is_second = flags & IS_SECOND;
    row->wants_logits = flags & WANTS_LOGITS;
    row->is_replay = flags & IS_REPLAY;
    WF_TRY(get_page(&row->state, f, WF_STATE_PAGES));
    WF_TRY(get_page(&row->record, f, WF_RECORD_PAGES));
    WF_TRY(get_page(&row->snapshot, f, WF_STATE_PAGES));
    row->replayed.count = wf_order_get(f->team);
    wf_page **link = &row->replayed.first;
    for (size_t i = 0; i < row->replayed.count; i++, link = &(*link)->next)
        WF_TRY(find_twin(link, f, WF_RECORD_PAGES, wf_order_get(f->team)));
    for (size_t n = wf_order_get(f->team); n > 0; n--, ++*spans) {
        WF_TRY(get_page(&(*spans)->whole, f, WF_WHOLE_PAGES));
        WF_TRY(get_page(&(*spans)->windowed, f, WF_WINDOWED_PAGES));
        WF_TRY(get_page(&(*spans)->embeddings, f, WF_EMBEDDING_PAGES));
        WF_TRY(get_page(&(*spans)->state, f, WF_STATE_PAGES));
        (*spans)->is_long = wf_order_get(f->team);
    }
    return WEFT_OK;
}

// The leader waits for this rank's logits, so it gets none from layers whose file has changed.
static weft_status run_pass(weft_engine *e, wf_sequel sequel, weft_error *err) {
    wf_pass *p = &e->pass;
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    wf_affinity *affinity = wf_nodes_enter(&p->net->nodes);
    p->pool = p->n_rows == 1 ? e->pool : e->batch_pool;
    wf_pass_forward(p);
    const weft_status status = wf_model_check(e->model, err);
    if (status == WEFT_OK && sequel == WF_THEN_SCORES) wf_read_scores(p);
    if (status == WEFT_OK && sequel == WF_THEN_LOGITS)
        for (size_t first = 0; first < p->n_rows;) first += wf_pass_logits(p, first);
    wf_nodes_leave(&p->net->nodes, affinity);
    wf_float_mode_leave(&mode);
    return status;
}

static weft_status follow_pass(follower *f) {
    wf_pass *p = &f->engine->pass;
    const wf_sequel sequel = wf_order_get(f->team);
    p->n_leader_threads = wf_order_get(f->team);
    p->n_rows = wf_order_get(f->team);
    const size_t n_spans = wf_order_get(f->team);
    if (n_spans > f->span_capacity) {
        free(f->spans);
        f->span_capacity = 2 * n_spans;
        if (!(f->spans = calloc(f->span_capacity, sizeof *f->spans)))
            return wf_fail_memory(f->err, "for a pass");
    }
    wf_span *spans = f->spans;
    for (size_t r = 0; r < p->n_rows; r++) WF_TRY(get_row(&p->rows[r], f, &spans));
    wf_order_send(f->team);
    WF_TRY(wf_model_check(f->model, f->err));
    return run_pass(f->engine, sequel, f->err);
}

static weft_status follow(follower *f) {
    for (wf_order order; (order = wf_order_get(f->team)) != WF_ORDER_DISMISS;) {
        if (order == WF_ORDER_START_ENGINE) {
            start_engine(f);
        } else if (!f->engine) {
            return wf_fail(f->err, WEFT_IO, "order %d came before an engine", (int)order);
        } else if (order == WF_ORDER_END_ENGINE) {
            wf_order_send(f->team);
            end_engine(f);
        } else {
            WF_TRY(order == WF_ORDER_PASS ? follow_pass(f) : change_page(f, order));
        }
    }
    wf_order_send(f->team);
    return WEFT_OK;
}

weft_status wf_follow(const weft_model *model, size_t n_threads, size_t n_batch_threads, weft_error *err) {
    follower f = {model, model->net.team, n_threads, n_batch_threads, .err = err};
    const weft_status status = follow(&f);
    end_engine(&f);
    free(f.spans);
    return status;
}
