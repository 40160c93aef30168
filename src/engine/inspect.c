#include "base/elementary.h"
#include "base/os.h"
#include "engine/checkpoints.h"
#include "kernel/levels.h"

const char *wf_model_path(const weft_model *m) { return m->path; }
bool wf_model_has_head(const weft_model *model) { return model->net.draft_head != NULL; }
const wf_source *wf_model_source(const weft_model *m) { return m->source; }
const wf_tokenizer *wf_model_tokenizer(const weft_model *m) { return m->tokenizer; }
const char *wf_model_isa(const weft_model *m) { return m->net.kernels.level; }
const wf_kernels *wf_model_kernels(const weft_model *m) { return &m->net.kernels; }
bool wf_model_lock(const weft_model *m) { return wf_network_lock(&m->net); }

size_t wf_free_memory(void) { return wf_os_available_memory("").n_bytes; }
size_t wf_usual_prompt_cache_bytes(void) { return wf_min((size_t)8 << 30, wf_free_memory() / 4); }
size_t wf_engine_cache_tokens(const weft_engine *e) { return e->cache.n_tokens; }
size_t wf_engine_threads(const weft_engine *e) { return wf_pool_threads(e->pool); }
void wf_engine_profile(weft_engine *e, wf_profile *profile) { e->pass.profile = profile; }
void wf_engine_observe(weft_engine *e, wf_observer observer) { e->pass.observer = observer; }

static void copy_page(const wf_page *page, const wf_page *from) {
    if (page) wf_page_copy(page, from);
}

weft_status wf_sequence_fill(weft_sequence *s, const weft_token *tokens, size_t n_tokens, weft_error *err) {
    const float *logits;
    if (n_tokens == 0) return WEFT_OK;
    WF_TRY(weft_sequence_append(s, tokens, wf_min(n_tokens, WF_CHUNK), err));
    WF_TRY(weft_sequence_logits(s, &logits, err));
    WF_TRY(weft_sequence_append(s, tokens + s->n_tokens, n_tokens - s->n_tokens, err));
    for (size_t i = 1; i + 1 < wf_spans_for(n_tokens); i++) {
        WF_TRY(wf_advance(s, (i + 1) * WF_CHUNK, err));
        s->n_stored = s->n_evaluated;
        copy_page(s->spans[i].whole, s->spans[0].whole);
        copy_page(s->spans[i].windowed, s->spans[i - 1].windowed);
        copy_page(s->spans[i].state, s->state);
        wf_forget(s->engine);
    }
    return weft_sequence_logits(s, &logits, err);
}

double wf_engine_log_sum_exp(weft_engine *e, const float *logits) {
    const wf_softmax_totals totals =
        e->pass.ops->softmax.run(e->sampler.probabilities, logits, e->sampler.n_vocab, 1);
    return totals.max + wf_log(totals.sum);
}

weft_status wf_isa_resolve(const char **level, const char *isa, weft_error *err) {
    wf_kernels k;
    WF_TRY(wf_kernels_init(&k, isa, err));
    *level = k.level;
    return WEFT_OK;
}

const char *wf_isa_name(size_t index) { return wf_level_at(index) ? wf_level_at(index)->name : NULL; }
