#include "base/elementary.h"
#include "engine/internal.h"
#include "kernel/levels.h"

const wf_source *wf_model_source(const weft_model *m) { return m->source; }
const wf_tokenizer *wf_model_tokenizer(const weft_model *m) { return m->tokenizer; }
const char *wf_model_isa(const weft_model *m) { return m->net.kernels.level; }
bool wf_model_lock(const weft_model *m) { return wf_network_lock(&m->net); }

size_t wf_engine_threads(const weft_engine *e) { return wf_pool_threads(e->pool); }
void wf_engine_profile(weft_engine *e, wf_profile *profile) { e->pass.profile = profile; }
void wf_engine_observe(weft_engine *e, wf_observer observer) { e->pass.observer = observer; }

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
