// Perplexity by llama-perplexity's method, with one value on every machine.
#pragma once

#include "tools/measure/kl.h"

typedef struct {
    weft_engine_options engine; // `n_context` is a chunk's length. 0 is 512, or the base file's
    const char *text;           // may be NULL with `compare`; otherwise it must be the base file's text
    size_t n_bytes;
    size_t max_chunks;         // at least 1
    const char *base_path;     // a file of kl_file.h to write, or NULL. It appears only when it is complete
    bool compare;              // read that file, and measure the divergence from it
    weft_progress_fn progress; // may be NULL
    void *progress_user;
} wf_perplexity_options;

typedef struct {
    double perplexity, perplexity_error;
    size_t n_scored, n_context, n_chunks;
    uint64_t logits_digest; // of every scored row, in order
    uint64_t model_digest;
    uint64_t text_digest; // of the token ids in the chunks
    wf_kl_result kl;      // with `compare`
} wf_perplexity_result;

weft_status wf_perplexity(wf_perplexity_result *out, const weft_model *model,
                          const wf_perplexity_options *options, weft_error *err);
