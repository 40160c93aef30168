// For a program that keeps several models within one budget of memory: it learns what a model will take
// before the weights are loaded.
#pragma once

#include "weft.h"

typedef enum { WF_UNKNOWN_KIND, WF_GENERATES, WF_EMBEDS, WF_SCORES, WF_DRAFTS } wf_model_kind;
wf_model_kind wf_kind_of(const weft_model *model);

typedef struct {
    wf_model_kind kind;
    size_t n_context, n_bytes; // the second of its tensors
} wf_survey;

// Checks a model's files in little time, without its weights or its tokenizer. A failure leaves zeros,
// but for the kind of a draft head.
weft_status wf_model_survey(wf_survey *out, const char *path, weft_error *err);

// The two halves of weft_model_open. After the first, the model has all but its packed weights, and can run
// no engine. Both take the same options; `planned` is as for wf_model_open_for.
weft_status wf_model_prepare(weft_model **out, const char *path, const weft_model_options *options,
                             weft_error *err);
weft_status wf_model_load(weft_model *model, const weft_model_options *options,
                          const weft_engine_options *planned, weft_error *err);

// Between those two: takes the memory of the weights of `donor`, which is about to be freed, if that saves
// time.
void wf_model_inherit(weft_model *model, weft_model *donor);

// Of a model with an engine. Weights that stay in their file do not count, since the system can drop them.
typedef struct {
    size_t fixed_bytes; // all but the cache's pages
    size_t most_bytes;  // with a full cache
} wf_footprint;

// Chooses what `engine` leaves open, such as the context, so that its cache takes `share` of what the weights
// leave of `budget`. It takes more for a short context. The choice depends on nothing else, and so is the
// same at each load. `engine` needs its `threads`.
weft_status wf_plan_footprint(wf_footprint *out, weft_engine_options *engine, const weft_model *model,
                              size_t budget, double share, weft_error *err);
// The memory of the cache's pages, which an engine keeps for reuse once it has had them.
size_t wf_engine_page_bytes(weft_engine *engine);
