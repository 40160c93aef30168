// Embeddings and rerank scores, behind weft.h. Texts share passes, in order. An encoder's text is whole in
// one pass; a decoder's may go on in the next. Their pages are lent by the cache, outside its context.

#include "base/float_mode.h"
#include "base/floats.h"
#include "engine/embedding/text_tokens.h"
#include "engine/inspect.h"
#include "engine/internal.h"
#include "engine/leader.h"
#include "model/layers/layers.h"
#include "model/layers/pooling.h"

#include <math.h>
#include <stdlib.h>

// A short text takes a whole page, which in a decoder is megabytes.
enum { PAGE_BUDGET = 128 << 20 };

typedef struct {
    wf_text_tokens text;
    size_t n_evaluated;
    wf_span *spans; // while it is being evaluated
    wf_page *state;
    size_t n_lent_bytes; // if it takes several passes
    float *out;          // its first row
} item;

typedef struct {
    weft_engine *engine;
    weft_embed_options options; // with the pooling that is used
    bool scores;
    item *items;
    size_t n_items, n_done;
    size_t n_tokens, n_evaluated; // of all items
    size_t width;                 // of the output
    float *out;
} job;

static size_t rows_of(const job *j, const item *it) {
    return j->options.pooling == WEFT_POOL_NONE ? it->text.n_tokens : 1;
}

// Pages

static size_t page_bytes(const wf_cache *c, size_t n_tokens) {
    return wf_spans_for(n_tokens) * (c->whole.page_bytes + c->windowed.page_bytes) + c->states.page_bytes;
}

// For a text that outlasts its pass. Those that must wait take turns, so that none waits for ever.
static bool take_loan(job *j, item *it) {
    weft_engine *e = j->engine;
    const size_t n_bytes = page_bytes(&e->cache, it->text.n_tokens);
    if (!e->first_borrower) e->first_borrower = j;
    if (e->first_borrower != j ||
        e->n_lent_bytes + n_bytes > page_bytes(&e->cache, e->n_context) + PAGE_BUDGET)
        return false;
    e->first_borrower = NULL;
    e->n_lent_bytes += it->n_lent_bytes = n_bytes;
    return true;
}

static weft_status borrow_pages(weft_engine *e, item *it, weft_error *err) {
    wf_cache *c = &e->cache;
    const size_t n_spans = wf_spans_for(it->text.n_tokens);
    it->spans = calloc(n_spans, sizeof *it->spans);
    if (!it->spans) return wf_fail_memory(err, "embedding");
    e->n_spans += n_spans; // the sequences keep all of the context
    WF_TRY(wf_page_reserve(&c->whole, c->whole.page_bytes ? n_spans : 0, err));
    WF_TRY(wf_page_reserve(&c->windowed, c->windowed.page_bytes ? n_spans : 0, err));
    WF_TRY(wf_page_reserve(&c->states, c->states.page_bytes ? 1 : 0, err));
    for (size_t i = 0; i < n_spans; i++) {
        it->spans[i].is_long = wf_is_long(&e->model->net.shape, it->text.n_tokens);
        if (c->whole.page_bytes) wf_page_own(&it->spans[i].whole, &c->whole);
        if (c->windowed.page_bytes) wf_page_own(&it->spans[i].windowed, &c->windowed);
    }
    if (!c->states.page_bytes) return WEFT_OK;
    wf_page_own(&it->state, &c->states);
    wf_page_zero(it->state);
    return WEFT_OK;
}

static void return_pages(const job *j, item *it) {
    j->engine->n_lent_bytes -= it->n_lent_bytes;
    it->n_lent_bytes = 0;
    if (!it->spans) return;
    j->engine->n_spans -= wf_spans_for(it->text.n_tokens);
    for (size_t i = 0; i < wf_spans_for(it->text.n_tokens); i++) {
        wf_page_release(&it->spans[i].whole);
        wf_page_release(&it->spans[i].windowed);
    }
    wf_page_release(&it->state);
    free(it->spans);
    it->spans = NULL;
}

// Passes

static bool is_pooled(weft_pooling pooling, size_t position, size_t n_tokens) {
    if (pooling == WEFT_POOL_FIRST) return position == 0;
    return pooling != WEFT_POOL_LAST || position + 1 == n_tokens;
}

static void add_rows(job *j, item *it, size_t n_rows) {
    wf_pass *p = &j->engine->pass;
    const wf_text_tokens *t = &it->text;
    for (size_t position = it->n_evaluated; position < it->n_evaluated + n_rows; position++)
        p->rows[p->n_rows++] = (wf_row){.spans = it->spans,
                                        .state = it->state,
                                        .position = position,
                                        .token = t->tokens[position],
                                        .is_second = position >= t->n_first,
                                        .wants_logits = is_pooled(j->options.pooling, position, t->n_tokens),
                                        .owner = it};
    it->n_evaluated += n_rows;
    j->n_evaluated += n_rows;
}

static weft_status fill_pass(job *j, size_t max_rows, weft_error *err) {
    weft_engine *e = j->engine;
    wf_pass *p = &e->pass;
    p->n_rows = 0;
    size_t n_bytes = 0;
    item *first = j->items + j->n_done;
    for (item *it = first; it < j->items + j->n_items && p->n_rows < max_rows; it++) {
        const size_t n_free = max_rows - p->n_rows, n_left = it->text.n_tokens - it->n_evaluated;
        const size_t n_rows = p->net->is_encoder ? n_left : wf_min(n_left, n_free);
        n_bytes += page_bytes(&e->cache, it->text.n_tokens);
        if (it > first && (n_rows > n_free || n_bytes > PAGE_BUDGET)) break;
        if (!it->spans && n_rows < n_left && !take_loan(j, it)) break;
        if (!it->spans) WF_TRY(borrow_pages(e, it, err));
        add_rows(j, it, n_rows);
    }
    return WEFT_OK;
}

// A mean adds its rows in the order of their positions, however the passes cut them.
static void collect(const job *j, const float *rows) {
    const wf_pass *p = &j->engine->pass;
    for (size_t r = 0; r < p->n_rows; r++, rows += j->width) {
        const item *it = p->rows[r].owner;
        const size_t row = j->options.pooling == WEFT_POOL_NONE ? p->rows[r].position : 0;
        wf_add_row(p->ops, it->out + row * j->width, rows, j->width);
    }
}

static void normalize(const wf_vector_ops *ops, float *row, size_t n) {
    double squares = 0;
    for (size_t i = 0; i < n; i++) squares += (double)row[i] * row[i];
    if (squares > 0) ops->scale.run(row, row, n, (float)(1 / sqrt(squares)));
}

static bool finish(const job *j, item *it) {
    const wf_vector_ops *ops = j->engine->pass.ops;
    return_pages(j, it);
    if (j->options.pooling == WEFT_POOL_MEAN)
        ops->scale.run(it->out, it->out, j->width, 1 / (float)it->text.n_tokens);
    for (size_t r = 0; j->options.normalize && r < rows_of(j, it); r++)
        normalize(ops, it->out + r * j->width, j->width);
    return wf_all_finite(it->out, rows_of(j, it) * j->width);
}

static weft_status run_pass(job *j, size_t max_rows, weft_error *err) {
    wf_pass *p = &j->engine->pass;
    WF_TRY(wf_model_check(j->engine->model, err));
    WF_TRY(fill_pass(j, max_rows, err));
    if (p->n_rows == 0) return WEFT_OK;
    p->pool = j->engine->batch_pool;
    wf_lead_pass(p, j->scores ? WF_THEN_SCORES : WF_THEN_EMBEDDINGS);
    wf_pass_forward(p);
    collect(j, j->scores ? wf_read_scores(p) : wf_read_embeddings(p));
    WF_TRY(wf_model_check(j->engine->model, err));
    for (item *it = j->items + j->n_done; j->n_done < j->n_items && it->n_evaluated == it->text.n_tokens;
         j->n_done++)
        if (!finish(j, it++))
            return wf_fail(err, WEFT_NOT_FINITE,
                           "the result for the text at index %zu is NaN or infinite; the model's weights are "
                           "probably damaged",
                           j->n_done);
    return WEFT_OK;
}

// One pass, or none while other jobs hold the pages.
static weft_status step(job *j, weft_error *err) {
    const wf_nodes *nodes = &j->engine->model->net.nodes;
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    wf_affinity *affinity = wf_nodes_enter(nodes);
    weft_status status = run_pass(j, wf_prompt_rows(j->engine), err);
    wf_nodes_leave(nodes, affinity);
    wf_float_mode_leave(&mode);
    if (status == WEFT_OK && j->options.progress &&
        !j->options.progress(j->options.progress_user, j->n_evaluated, j->n_tokens))
        status = wf_fail(err, WEFT_CANCELLED, "%s was cancelled", j->scores ? "scoring" : "embedding");
    if (status == WEFT_OK) return WEFT_OK;
    for (size_t i = j->n_done; i < j->n_items; i++) return_pages(j, &j->items[i]);
    if (j->engine->first_borrower == j) j->engine->first_borrower = NULL;
    return status;
}

// Jobs

static weft_status read_texts(job *j, const weft_input *query, const weft_input *texts, size_t *lengths,
                              weft_error *err) {
    const weft_embed_options *o = &j->options;
    const size_t limit = wf_min(j->engine->n_context, o->max_tokens ? o->max_tokens : SIZE_MAX);
    const wf_text_rules rules = {j->engine->model,    limit,
                                 o->truncate,         o->flags & WEFT_CUT_START,
                                 o->max_query_tokens, o->max_document_tokens};
    for (size_t i = 0; i < j->n_items; i++) {
        wf_text_tokens *t = &j->items[i].text;
        const weft_status status = query ? wf_tokens_of_pair(t, &rules, query, &texts[i], err)
                                         : wf_tokens_of_text(t, &rules, &texts[i], err);
        if (lengths) lengths[i] = t->n_whole;
        if (status != WEFT_OK) wf_error_prefix(err, "the text at index %zu", i);
        WF_TRY(status);
        j->n_tokens += t->n_tokens;
    }
    return WEFT_OK;
}

static weft_status make_output(job *j, weft_error *err) {
    const size_t n_rows = j->options.pooling == WEFT_POOL_NONE ? j->n_tokens : j->n_items;
    j->out = calloc(n_rows + 1, j->width * sizeof *j->out);
    if (!j->out) return wf_fail_memory(err, "keeping the results");
    float *row = j->out;
    for (item *it = j->items; it < j->items + j->n_items; row += rows_of(j, it++) * j->width) it->out = row;
    return WEFT_OK;
}

static weft_status choose_pooling(job *j, weft_error *err) {
    const weft_model *model = j->engine->model;
    j->width = weft_model_embedding_size(model);
    if ((unsigned)j->options.pooling > WEFT_POOL_NONE)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the pooling %d is unknown", (int)j->options.pooling);
    if (!j->options.pooling) j->options.pooling = weft_model_pooling(model);
    if (j->options.pooling) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED,
                   "this model %s, and was not made for embeddings; to embed with it anyway, choose a "
                   "pooling",
                   weft_model_score_count(model) ? "is a reranker" : "generates text");
}

static weft_status choose_scoring(job *j, const weft_input *query, weft_error *err) {
    const wf_network *net = &j->engine->model->net;
    j->width = net->head.n_scores;
    if (j->width == 0)
        return wf_fail(err, WEFT_UNSUPPORTED, "this model %s, and has no classifier to rerank with",
                       net->output ? "generates text" : "gives embeddings");
    if (!query && net->head.question) return wf_fail(err, WEFT_BAD_ARGUMENT, "this reranker needs a query");
    j->options.pooling = net->is_encoder ? WEFT_POOL_FIRST : WEFT_POOL_LAST;
    j->options.normalize = false;
    return WEFT_OK;
}

static weft_status start_job(job *j, const weft_input *query, const weft_input *texts,
                             const weft_embed_options *options, size_t *lengths, weft_error *err) {
    WF_TRY(wf_read_options(&j->options, sizeof j->options, options, err));
    if (j->options.flags > WEFT_CUT_START)
        return wf_fail(err, WEFT_UNSUPPORTED, "the options have a flag of a later release");
    WF_TRY(j->scores ? choose_scoring(j, query, err) : choose_pooling(j, err));
    j->items = calloc(j->n_items + 1, sizeof *j->items);
    if (!j->items) return wf_fail_memory(err, "listing the texts");
    WF_TRY(read_texts(j, query, texts, lengths, err));
    return make_output(j, err);
}

static weft_status run_job(job j, const weft_input *query, const weft_input *texts,
                           const weft_embed_options *options, float **out, size_t *lengths, weft_error *err) {
    weft_status status = start_job(&j, query, texts, options, lengths, err);
    while (status == WEFT_OK && j.n_done < j.n_items) {
        weft_engine_lock(j.engine);
        status = step(&j, err);
        weft_engine_unlock(j.engine);
    }
    for (size_t i = 0; j.items && i < j.n_items; i++) free(j.items[i].text.tokens);
    free(j.items);
    if (status != WEFT_OK) free(j.out);
    *out = status == WEFT_OK ? j.out : NULL;
    return status;
}

size_t weft_model_embedding_size(const weft_model *m) { return m->net.shape.width; }
weft_pooling weft_model_pooling(const weft_model *m) { return m->net.head.pooling; }
size_t weft_model_score_count(const weft_model *m) { return m->net.head.n_scores; }

weft_status weft_embed(weft_engine *e, const weft_input *texts, size_t n_texts,
                       const weft_embed_options *options, float **vectors, size_t *lengths, weft_error *err) {
    return run_job((job){.engine = e, .n_items = n_texts}, NULL, texts, options, vectors, lengths, err);
}

weft_status weft_rerank(weft_engine *e, const weft_input *query, const weft_input *documents,
                        size_t n_documents, const weft_embed_options *options, float **scores,
                        size_t *lengths, weft_error *err) {
    const job j = {.engine = e, .scores = true, .n_items = n_documents};
    return run_job(j, query, documents, options, scores, lengths, err);
}
