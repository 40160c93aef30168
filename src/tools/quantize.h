// Writes a model as GGUF in another weight type.
#pragma once

#include "base/error.h"

typedef struct {
    const char *input;  // a GGUF file or a Hugging Face folder
    const char *output; // appears only when it is complete
    const char *type;   // "Q8_0", "F16", "BF16" or "F32", in any case
    bool allow_requantize;
    size_t n_threads;          // 0: the default
    weft_progress_fn progress; // may be NULL; cancelling leaves no file behind
    void *progress_user;
} wf_quantize_options;

// Whether wf_quantize writes a type of that name.
bool wf_quantize_knows(const char *type);
weft_status wf_quantize(const wf_quantize_options *options, weft_error *err);
