// Picks a token from finite logits, in two steps: adjust single tokens' logits, then filter and draw. The
// pick is a function of the logits, the options and the tokens so far.
#pragma once

#include "model/logits.h"
#include "text/buffer.h"
#include "text/tokenizer/tokenizer.h"

// Scratch memory: nothing in it lasts from one pick to the next.
typedef struct {
    const wf_vector_ops *ops;
    const wf_tokenizer *tokenizer;
    wf_pass *pass; // lends its threads. The sampler's owner sets it
    size_t n_vocab;
    weft_token *candidates;
    float *probabilities;
    weft_token *end_tokens;
    size_t n_end_tokens;
    const int32_t
        *suppressed; // the model's, which the sampler's owner sets; some may be outside the vocabulary
    size_t n_suppressed;
    float *adjusted; // logits, with -INFINITY for a token that is ruled out
    float *scores;
    float *maxima;     // of each stretch of logits
    size_t *tallies;   // by id; all zero between uses
    wf_buffer repeats; // DRY's, a size_t for each token of its window
} wf_sampler;

// `s` starts zeroed; free it after a failure too.
weft_status wf_sampler_init(wf_sampler *s, const wf_vector_ops *ops, const wf_tokenizer *tokenizer,
                            weft_error *err);
void wf_sampler_free(wf_sampler *s);

// Applies suppression, biases, penalties and DRY. If any is on, `*logits` moves to a copy in the sampler,
// which leaves at least one token in. A negative one of `tokens` stands for an embedding.
weft_status wf_adjust_logits(wf_sampler *s, const float **logits, const weft_sampling *options,
                             const weft_token *tokens, size_t n_tokens, weft_error *err);
weft_token wf_sample(wf_sampler *s, const float *logits, const weft_sampling *options, size_t position);
