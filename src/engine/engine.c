// Engines: what goes into a batch, and where its logits go.
#include "base/float_mode.h"
#include "base/floats.h"
#include "base/size.h"
#include "engine/checkpoints.h"

#include <float.h>
#include <stdlib.h>

enum { DEFAULT_BATCH = 512, LARGEST_BATCH = 1 << 16 };

static weft_status parse_cache_type(wf_type *type, const char *name, weft_error *err) {
    *type = WF_F16;
    if (!name || (wf_type_parse(type, name) && (*type == WF_F16 || *type == WF_F32))) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "the cache type '%s' is not supported; use f16 or f32", name);
}

static weft_status start_threads(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    WF_TRY(wf_pool_new(&e->pool, o->n_threads, err));
    e->batch_pool = e->pool;
    if (o->n_batch_threads == 0 || o->n_batch_threads == wf_pool_threads(e->pool)) return WEFT_OK;
    return wf_pool_new(&e->batch_pool, o->n_batch_threads, err);
}

// The pass has scratch memory for each of its threads.
static wf_pool *larger_pool(const weft_engine *e) {
    return wf_pool_threads(e->batch_pool) > wf_pool_threads(e->pool) ? e->batch_pool : e->pool;
}

static weft_status init_engine(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    const wf_network *net = &e->model->net;
    const wf_shape *shape = &net->shape;
    wf_type key_type, value_type;
    WF_TRY(parse_cache_type(&key_type, o->key_type, err));
    WF_TRY(parse_cache_type(&value_type, o->value_type, err));
    const size_t n_cached = o->n_context ? o->n_context : shape->n_context;
    e->n_context = shape->n_positions ? wf_min(n_cached, shape->n_positions) : n_cached;
    e->n_batch = wf_min(o->n_batch ? o->n_batch : DEFAULT_BATCH, LARGEST_BATCH);
    if (net->output) e->n_batch = wf_min(e->n_batch, n_cached);
    const size_t max_rows = net->is_encoder ? wf_max(e->n_batch, e->n_context) : e->n_batch;
    WF_TRY(start_threads(e, o, err));
    WF_TRY(wf_cache_init(&e->cache, net, n_cached, key_type, value_type, err));
    e->n_spans = wf_spans_for(n_cached);
    e->checkpoint_bytes = o->checkpoint_bytes ? o->checkpoint_bytes : wf_default_checkpoint_bytes(e);
    WF_TRY(wf_pass_init(&e->pass, net, larger_pool(e), &e->cache, max_rows, err));
    e->pass.pool = e->batch_pool;
    return wf_sampler_init(&e->sampler, net->kernels.ops, e->model->tokenizer, err);
}

weft_status weft_engine_new(weft_engine **out, const weft_model *model, const weft_engine_options *options,
                            weft_error *err) {
    *out = NULL;
    if (!model->net.architecture)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the model was opened with tokenizer_only, and cannot run");
    weft_engine_options o;
    WF_TRY(wf_read_options(&o, sizeof o, options, err));
    weft_engine *e = calloc(1, sizeof *e);
    if (!e) return wf_fail_memory(err, "making an engine");
    e->model = model;
    const weft_status status = init_engine(e, &o, err);
    if (status == WEFT_OK)
        *out = e;
    else
        weft_engine_free(e);
    return status;
}

void weft_engine_free(weft_engine *e) {
    if (!e) return;
    for (weft_sequence *s = e->sequences, *next; s; s = next) {
        next = s->next;
        weft_sequence_free(s);
    }
    wf_sampler_free(&e->sampler);
    wf_masking_free(&e->masking);
    wf_pass_free(&e->pass);
    wf_cache_free(&e->cache);
    if (e->batch_pool != e->pool) wf_pool_free(e->batch_pool);
    wf_pool_free(e->pool);
    free(e);
}

size_t weft_engine_context_size(const weft_engine *e) { return e->n_context; }

static bool is_watched(const wf_row *row) {
    const weft_sequence *s = row->owner;
    return s->watcher && row->position >= s->watched_from && !row->is_replay;
}

static weft_status add_rows(wf_pass *p, weft_sequence *s, weft_error *err) {
    const size_t first = s->n_evaluated, end = wf_min(s->n_tokens, first + p->max_rows - p->n_rows);
    if (first == end) return WEFT_OK;
    WF_TRY(wf_advance(s, end, err));
    for (size_t position = first; position < end; position++) {
        wf_row *row = &p->rows[p->n_rows++];
        *row = (wf_row){.spans = s->spans,
                        .state = s->state ? (float *)s->state->memory : NULL,
                        .position = position,
                        .token = s->tokens[position],
                        .is_replay = position < s->n_stored,
                        .owner = s};
        row->wants_logits = position + 1 == s->n_tokens || is_watched(row);
    }
    s->n_stored = wf_max(s->n_stored, end);
    return WEFT_OK;
}

// Sequences that are generating go first, so that a long prompt does not hold them up.
static weft_status fill_batch(weft_engine *e, weft_error *err) {
    e->pass.n_rows = 0;
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) == 1) WF_TRY(add_rows(&e->pass, s, err));
    for (weft_sequence *s = e->sequences; s; s = s->next) WF_TRY(add_rows(&e->pass, s, err));
    return WEFT_OK;
}

static void suppress(float *logits, const weft_model *m) {
    for (size_t i = 0; i < m->n_suppressed; i++)
        if ((size_t)m->suppressed[i] < m->net.shape.n_vocab) logits[m->suppressed[i]] = -FLT_MAX;
}

static bool deliver(const wf_row *row, const float *logits, size_t n_vocab) {
    weft_sequence *s = row->owner;
    if (s->not_finite_position == WF_NOWHERE && !wf_all_finite(logits, n_vocab))
        s->not_finite_position = row->position;
    if (s->not_finite_position != WF_NOWHERE) return false;
    if (is_watched(row)) s->watcher(s->watcher_user, row->position, logits);
    if (row->position + 1 == s->n_tokens) {
        memcpy(s->logits, logits, n_vocab * sizeof *logits);
        suppress(s->logits, s->engine->model);
        s->logits_position = row->position;
    }
    return true;
}

weft_status wf_engine_run_batch(weft_engine *e, const weft_sequence **not_finite, weft_error *err) {
    wf_pass *p = &e->pass;
    const size_t n_vocab = p->net->shape.n_vocab;
    *not_finite = NULL;
    const weft_status status = fill_batch(e, err); // after a failure, the rows before it still run
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    p->pool = p->n_rows > 1 ? e->batch_pool : e->pool;
    if (p->n_rows > 0) wf_pass_forward(p);
    for (size_t first = 0; first < p->n_rows; first += p->max_logit_rows) {
        const size_t n = wf_min(p->max_logit_rows, p->n_rows - first);
        wf_pass_logits(p, first, n);
        for (size_t i = 0; i < n; i++)
            if (!deliver(&p->rows[first + i], p->logits + i * n_vocab, n_vocab))
                *not_finite = p->rows[first + i].owner;
    }
    wf_float_mode_leave(&mode);
    for (weft_sequence *s = e->sequences; s; s = s->next) wf_forget(s);
    return status;
}

weft_status wf_fail_not_finite(const weft_sequence *s, weft_error *err) {
    return wf_fail(err, WEFT_NOT_FINITE,
                   "the logits at position %zu are NaN or infinite; the model's weights are probably damaged",
                   s->not_finite_position);
}

weft_status weft_engine_step(weft_engine *e, weft_error *err) {
    const weft_sequence *failed;
    WF_TRY(wf_engine_run_batch(e, &failed, err));
    return failed ? wf_fail_not_finite(failed, err) : WEFT_OK;
}
