#include "engine/footprint.h"

#include "engine/checkpoints.h"
#include "engine/inspect.h"
#include "engine/prompts/prefixes.h"
#include "engine/threads.h"

enum {
    CONTEXT_STEP = 256,
    USEFUL_CONTEXT = 4096, // which a model gets even if that is more than its share
    TOKEN_BYTES = 200,     // of the tokenizer and the metadata, for each token of the vocabulary
};

// Bytes are doubles, since a caller's numbers could overflow an integer.
typedef struct {
    const weft_model *model;
    weft_engine_options options;
    double weights;
    double buffers, pages; // of the engine that was measured last
    double states;         // those pages that grow with the number of sequences, and not with their tokens
    weft_error *err;
} planning;

static double least(double a, double b) { return a < b ? a : b; }

static void add_engine(planning *p, const weft_engine *e) {
    const weft_engine_options *o = &p->options;
    const wf_network *net = &e->model->net;
    const wf_cache *c = &e->cache;
    const double n_spans = (double)e->n_spans, windowed = (double)c->windowed.page_bytes,
                 state = (double)c->states.page_bytes;
    const double n_running = (double)wf_min(o->n_parallel, e->n_spans),
                 n_sequences = (double)wf_min(o->n_parallel + WF_MAX_IDLE, e->n_spans),
                 n_drafts = least(n_running * (double)o->max_draft, WF_COSTED_ROWS);
    const double logits = net->output ? (double)e->draft_logits.page_bytes : 0;
    p->buffers += (double)wf_pass_bytes(net, o->threads->pool, c, wf_engine_rows(e)) + n_sequences * logits;
    const wf_network *head = e->head.net;
    if (head) p->buffers += (double)wf_pass_bytes(head, o->threads->pool, c, wf_engine_rows(e));
    if (head && head->architecture->encode)
        p->buffers += (double)(wf_engine_rows(e) * head->needs.states * sizeof(float));
    if (net->is_encoder) return;

    const double window = (double)(wf_spans_for(net->needs.window) + 2) * windowed;
    const double kept = n_running * window + (double)wf_spans_for(e->n_batch) * windowed +
                        (double)e->checkpoint_bytes + (double)o->prompt_cache_bytes;
    // A draft has only a record of its row, but in a draft model's engine a whole state.
    const double states = (n_running + (e->model == p->model ? n_running : n_drafts)) * state +
                          2 * n_drafts * (double)c->records.page_bytes;
    p->states += states;
    p->pages += n_spans * (double)c->whole.page_bytes + states + n_drafts * logits +
                least(kept, n_spans * (windowed + state) + n_sequences * state);
}

static weft_status measure(planning *p, size_t n_context) {
    p->options.n_context = n_context;
    p->buffers = p->pages = p->states = 0;
    const weft_model *models[] = {p->model, wf_whole_draft_model(&p->options)};
    for (size_t i = 0; i < WF_COUNT(models) && models[i]; i++) {
        weft_engine e = {.model = models[i]};
        WF_TRY(wf_size_engine(&e, &p->options, p->err));
        add_engine(p, &e);
    }
    return WEFT_OK;
}

static bool fits(planning *p, size_t n_context, double n_bytes) {
    return measure(p, n_context) == WEFT_OK && p->buffers + p->pages <= n_bytes;
}

// The longest up to `most` whose engine takes at most `n_bytes`, or else the shortest.
static size_t longest_context(planning *p, size_t most, double n_bytes) {
    if (fits(p, most, n_bytes)) return most;
    size_t low = 1;
    for (size_t high = wf_div_up(most, CONTEXT_STEP); high > low + 1;) {
        const size_t middle = low + (high - low) / 2;
        *(fits(p, middle * CONTEXT_STEP, n_bytes) ? &low : &high) = middle;
    }
    return wf_min(low * CONTEXT_STEP, most);
}

// A recurrent state can be as large as thousands of tokens. Fewer drafts and replies at once change no reply.
static weft_status limit_states(planning *p, size_t n_context, bool may_narrow, double n_bytes) {
    weft_engine_options *o = &p->options;
    for (;;) {
        WF_TRY(measure(p, n_context));
        if (p->states <= n_bytes) return WEFT_OK;
        if (may_narrow && o->n_parallel > 1)
            o->n_parallel /= 2;
        else if (o->max_draft > 1)
            o->max_draft /= 2;
        else
            return WEFT_OK;
    }
}

static size_t loaded_bytes(const weft_model *m) {
    return m ? wf_weight_bytes(m) + TOKEN_BYTES * weft_model_vocab_size(m) : 0;
}

weft_status wf_plan_footprint(wf_footprint *out, weft_engine_options *engine, const weft_model *model,
                              size_t budget, double share, weft_error *err) {
    const size_t n_weight_bytes = loaded_bytes(model) + loaded_bytes(engine->draft_model);
    planning p = {model, *engine, (double)n_weight_bytes, .err = err};
    const double left = (double)budget - least(p.weights, (double)budget), allowance = left * share;
    const wf_needs *needs = &model->net.needs;
    weft_engine_options *o = &p.options;
    if (!o->n_parallel) o->n_parallel = WF_DEFAULT_PARALLEL;
    if (!o->max_draft) o->max_draft = WF_DEFAULT_DRAFT;
    // In other models the context bounds it.
    if (!o->prompt_cache_bytes)
        o->prompt_cache_bytes = needs->window || needs->state ? (size_t)(allowance / 4) + 2 : SIZE_MAX;

    size_t n_context = engine->n_context ? engine->n_context : weft_model_context_size(model);
    WF_TRY(limit_states(&p, n_context, !engine->n_parallel, allowance / 2));
    if (!engine->n_context)
        n_context = wf_max(longest_context(&p, n_context, allowance),
                           longest_context(&p, wf_min(n_context, USEFUL_CONTEXT), left));
    WF_TRY(measure(&p, n_context));
    const double most = p.weights + p.buffers + p.pages;
    if (most > (double)budget)
        return wf_fail(
            err, WEFT_NO_MEMORY,
            "with a context of %zu tokens the model needs %.1f MiB, of which its weights are %.1f, "
            "and all models together may take %.1f",
            n_context, most / 0x1p20, p.weights / 0x1p20, (double)budget / 0x1p20);
    *engine = p.options;
    *out = (wf_footprint){(size_t)(p.weights + p.buffers), (size_t)most};
    return WEFT_OK;
}

static size_t pool_bytes(const wf_page_pool *pool) {
    return (pool->n_used + pool->n_free) * pool->page_bytes;
}

size_t wf_engine_page_bytes(weft_engine *engine) {
    size_t n_bytes = 0;
    weft_engine_lock(engine);
    for (weft_engine *e = engine; e; e = e->drafter) {
        n_bytes += pool_bytes(&e->draft_logits);
        for (size_t kind = 0; kind < WF_PAGE_KINDS; kind++)
            n_bytes += pool_bytes(wf_cache_pool(&e->cache, kind));
    }
    weft_engine_unlock(engine);
    return n_bytes;
}
