// The objects behind weft.h, for this folder's files.
#pragma once

#include "engine/inspect.h"
#include "engine/sampler.h"
#include "model/pass.h"

struct weft_model {
    wf_source *source;
    wf_tokenizer *tokenizer;
    wf_network net; // without an architecture if only the tokenizer was asked for
};

struct weft_engine {
    const weft_model *model;
    size_t n_context; // of one sequence
    wf_pool *pool;
    wf_cache cache;
    wf_pass pass;
    wf_sampler sampler;
    weft_sequence *sequences; // oldest first
};

#define WF_NOWHERE SIZE_MAX

struct weft_sequence {
    weft_engine *engine;
    weft_sequence *next;
    weft_token *tokens;
    wf_page *pages;
    size_t n_tokens, n_evaluated, capacity;
    float *logits;
    size_t logits_position;     // whose they are, or WF_NOWHERE
    size_t not_finite_position; // the first whose logits were not finite, or WF_NOWHERE
    weft_logits_fn watcher;
    void *watcher_user;
    size_t watched_from;
};

// Evaluates one batch. Returns a sequence that got logits which are not finite, if there is one.
const weft_sequence *wf_engine_run_batch(weft_engine *engine);
weft_status wf_fail_not_finite(const weft_sequence *s, weft_error *err);

// Copies a caller's size-tagged options, which may be NULL, or from an older or a newer release.
weft_status wf_read_options(void *out, size_t out_size, const void *options, weft_error *err);
