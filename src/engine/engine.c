// Engines: their threads, cache and scratch memory.
#include "base/size.h"
#include "engine/checkpoints.h"
#include "engine/inspect.h"
#include "engine/leader.h"
#include "engine/memory_plan.h"
#include "engine/threads.h"

#include <stdlib.h>

enum { DEFAULT_BATCH = 512, LARGEST_BATCH = 1 << 16, MOST_PARALLEL = 1 << 16 };

static weft_status parse_cache_type(wf_type *type, const char *name, weft_error *err) {
    *type = WF_F16;
    if (!name || (wf_type_parse(type, name) && (*type == WF_F16 || *type == WF_F32 || *type == WF_Q8_0)))
        return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "the cache type '%s' is not supported; use f16, f32 or q8_0",
                   name);
}

static bool is_shared(const weft_engine *e, const wf_pool *pool) {
    return e->threads && pool == e->threads->pool;
}

static weft_status start_pool(wf_pool **out, const weft_engine *e, size_t n_threads, weft_error *err) {
    if (!e->threads || (n_threads && n_threads != wf_pool_threads(e->threads->pool)))
        return wf_pool_new_on(out, n_threads, &e->model->net.nodes, err);
    *out = e->threads->pool;
    return WEFT_OK;
}

static weft_status start_threads(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    const wf_team *team = e->model->net.team;
    e->threads = o->threads;
    e->tenant.timeshare = o->threads ? &o->threads->timeshare : NULL;
    WF_TRY(start_pool(&e->pool, e, team && !o->n_threads ? team->n_threads : o->n_threads, err));
    e->batch_pool = e->pool;
    if (o->n_batch_threads == 0 || o->n_batch_threads == wf_pool_threads(e->pool)) return WEFT_OK;
    return start_pool(&e->batch_pool, e, o->n_batch_threads, err);
}

static void stop_threads(weft_engine *e) {
    if (e->batch_pool != e->pool && !is_shared(e, e->batch_pool)) wf_pool_free(e->batch_pool);
    if (!is_shared(e, e->pool)) wf_pool_free(e->pool);
}

// The pass has scratch memory for each of its threads.
static wf_pool *larger_pool(const weft_engine *e) {
    return wf_pool_threads(e->batch_pool) > wf_pool_threads(e->pool) ? e->batch_pool : e->pool;
}

static void choose_head(weft_engine *e, const weft_engine_options *o) {
    const wf_network *own = o->draft_model || o->no_draft_head ? NULL : e->model->net.draft_head;
    const bool is_given = o->draft_model && o->draft_model->net.drafting.target == &e->model->net;
    if (!own && !is_given) return;
    e->head.model = own ? e->model : o->draft_model;
    e->head.net = own ? own : &o->draft_model->net;
    wf_head_size_pages(&e->cache, e->head.net);
}

weft_status wf_size_engine(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    const wf_network *net = &e->model->net;
    const wf_shape *shape = &net->shape;
    wf_type key_type, value_type;
    WF_TRY(parse_cache_type(&key_type, o->key_type, err));
    WF_TRY(parse_cache_type(&value_type, o->value_type, err));
    const size_t n_cached = o->n_context;
    e->n_context = shape->n_positions ? wf_min(n_cached, shape->n_positions) : n_cached;
    e->n_batch = wf_min(o->n_batch ? o->n_batch : DEFAULT_BATCH, LARGEST_BATCH);
    if (net->output) e->n_batch = wf_min(e->n_batch, n_cached);
    wf_cache_init(&e->cache, net, n_cached, key_type, value_type);
    choose_head(e, o);
    e->draft_logits.page_bytes =
        (shape->n_vocab + (e->head.net ? e->head.net->needs.states : 0)) * sizeof(float);
    e->n_spans = wf_spans_for(n_cached);
    e->checkpoint_bytes = o->checkpoint_bytes ? o->checkpoint_bytes : wf_default_checkpoint_bytes(e);
    return WEFT_OK;
}

static weft_status init_engine(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    const wf_network *net = &e->model->net;
    WF_TRY(wf_size_engine(e, o, err));
    WF_TRY(wf_pass_init(&e->pass, net, larger_pool(e), &e->cache, wf_engine_rows(e), err));
    e->pass.pool = e->batch_pool;
    WF_TRY(wf_sampler_init(&e->sampler, net->kernels.ops, e->model->tokenizer, err));
    e->sampler.pass = &e->pass;
    e->sampler.suppressed = e->model->suppressed;
    e->sampler.n_suppressed = e->model->n_suppressed;
    e->costs = wf_usual_pass_costs();
    return WEFT_OK;
}

static weft_status init_speculation(weft_engine *e, weft_engine_options o, weft_error *err) {
    e->max_draft = o.max_draft ? o.max_draft : WF_DEFAULT_DRAFT;
    e->fixed_draft = o.fixed_draft;
    if (o.lookup_drafts) e->sources[e->n_sources++] = &wf_grammar_source;
    if (o.lookup_drafts) e->sources[e->n_sources++] = &wf_lookup_source;
    if (!o.draft_model && !e->head.net) return WEFT_OK;
    e->sources[e->n_sources++] = e->head.net ? &wf_head_source : &wf_draft_model_source;
    e->guess_logits = calloc(e->sampler.n_vocab, sizeof *e->guess_logits);
    if (!e->guess_logits) return wf_fail_memory(err, "making an engine");
    if (e->head.net) return wf_head_init(e, larger_pool(e), err);
    e->drafter = malloc(sizeof *e->drafter);
    if (e->drafter)
        *e->drafter = (weft_engine){
            .model = o.draft_model, .pool = e->pool, .batch_pool = e->batch_pool, .is_drafter = true};
    if (!e->drafter) return wf_fail_memory(err, "making an engine");
    const weft_status status = init_engine(e->drafter, &o, err);
    if (status != WEFT_OK) wf_error_prefix(err, "the draft model");
    return status;
}

static weft_status init_requests(weft_engine *e, const weft_engine_options *o, weft_error *err) {
    const size_t n_bytes = o->prompt_cache_bytes ? o->prompt_cache_bytes : wf_usual_prompt_cache_bytes();
    e->prefixes.max_idle_bytes = n_bytes == WEFT_NO_PROMPT_CACHE ? 0 : n_bytes;
    WF_TRY(wf_scheduler_new(&e->scheduler, e,
                            wf_min(o->n_parallel ? o->n_parallel : WF_DEFAULT_PARALLEL, MOST_PARALLEL), err));
    if (!o->disk_cache || !e->model->net.output) return WEFT_OK;
    const uint64_t max_bytes = o->disk_cache_bytes ? o->disk_cache_bytes : (uint64_t)16 << 30;
    const weft_status status =
        wf_disk_cache_open(&e->disk, e, o->disk_cache, max_bytes, o->notice, o->notice_user, err);
    if (status != WEFT_OK) wf_error_prefix(err, "the disk cache");
    return status;
}

static weft_status start_engine(weft_engine *e, weft_engine_options o, weft_error *err) {
    if (o.draft_model) WF_TRY(wf_check_draft_model(o.draft_model, e->model, err));
    WF_TRY(start_threads(e, &o, err));
    size_t n_context;
    WF_TRY(wf_fit_context(&n_context, &(wf_plan){e->model, larger_pool(e), &o}, err));
    o.n_context = n_context;
    WF_TRY(init_engine(e, &o, err));
    WF_TRY(init_speculation(e, o, err));
    if (e->threads) e->pass.tenant = e->head.pass.tenant = &e->tenant;
    if (e->drafter) e->drafter->pass.tenant = e->pass.tenant;
    WF_TRY(wf_lead_engine(e, &o, err));
    return init_requests(e, &o, err);
}

weft_status weft_engine_new(weft_engine **out, const weft_model *model, const weft_engine_options *options,
                            weft_error *err) {
    *out = NULL;
    if (!model->net.architecture)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the model was opened with tokenizer_only, and cannot run");
    if (model->net.drafting.target)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "a draft head cannot run alone; give it as `draft_model`");
    weft_engine_options o;
    WF_TRY(wf_read_options(&o, sizeof o, options, err));
    weft_engine *e = calloc(1, sizeof *e);
    if (!e) return wf_fail_memory(err, "making an engine");
    e->model = model;
    wf_turns_init(&e->turns);
    const weft_status status = start_engine(e, o, err);
    if (status == WEFT_OK)
        *out = e;
    else
        weft_engine_free(e);
    return status;
}

void weft_engine_free(weft_engine *e) {
    if (!e) return;
    wf_scheduler_free(e->scheduler);
    wf_disk_cache_free(e->disk);
    e->prefixes.n_idle = 0;
    for (weft_sequence *s = e->sequences, *next; s; s = next) {
        next = s->next;
        weft_sequence_free(s);
    }
    wf_lead_engine_end(e);
    weft_engine_free(e->drafter);
    wf_head_free(&e->head);
    free(e->guess_logits);
    wf_page_pool_free(&e->draft_logits);
    wf_sampler_free(&e->sampler);
    wf_masking_free(&e->masking);
    wf_pass_free(&e->pass);
    wf_cache_free(&e->cache);
    if (!e->is_drafter) {
        stop_threads(e);
        wf_turns_destroy(&e->turns);
    }
    free(e);
}

size_t weft_engine_context_size(const weft_engine *e) { return e->n_context; }
void weft_engine_lock(weft_engine *e) { wf_turns_take(&e->turns); }

void weft_engine_unlock(weft_engine *e) {
    e->n_held = e->cache.whole.n_used * WF_CHUNK;
    wf_turns_give(&e->turns);
}
