// Whether weights and a context fit in memory. The system provides a page only when it is first touched, and
// then has no way to refuse but to kill the process, so this is decided in advance.
#pragma once

#include "engine/internal.h"

typedef struct {
    const weft_model *model;
    wf_pool *pool;
    const weft_engine_options *engine; // NULL if only weights are asked for
} wf_plan;

// A wf_admission for a wf_plan: refuses `n_bytes` of weights that would not leave room for its engine.
weft_status wf_admit_weights(const void *plan, size_t n_bytes, weft_error *err);
// The context of the plan's engine: the one asked for, or else the model's, or as much of that as fits.
weft_status wf_fit_context(size_t *n_context, const wf_plan *plan, weft_error *err);
