// Picks a token from finite logits. The pick is a function of them, the options and the position.
#pragma once

#include "kernel/kernels.h"
#include "text/tokenizer.h"

typedef struct {
    const wf_vector_ops *ops;
    size_t n_vocab;
    weft_token *candidates;
    float *probabilities;
    weft_token *end_tokens;
    size_t n_end_tokens;
    float *endless; // logits with those left out
} wf_sampler;

// `s` starts zeroed; free it after a failure too.
weft_status wf_sampler_init(wf_sampler *s, const wf_vector_ops *ops, const wf_tokenizer *tokenizer,
                            weft_error *err);
void wf_sampler_free(wf_sampler *s);

weft_status wf_sampling_validate(const weft_sampling *options, weft_error *err);
weft_token wf_sample(wf_sampler *s, const float *logits, const weft_sampling *options, size_t position);
