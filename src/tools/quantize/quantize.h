// Writes a model as GGUF in another weight type.
#pragma once

#include "base/error.h"

#define WF_QUANTIZE_TYPES                                                                                    \
    "Q4_K_M, Q4_K_S, Q5_K_M, Q5_K_S, Q6_K, Q3_K_M, Q2_K, IQ4_XS, IQ4_NL, Q4_0, Q5_0, Q8_0, "                 \
    "MXFP4_MOE, F16, BF16 or F32"

typedef struct {
    const char *input;  // a GGUF file or a Hugging Face folder
    const char *output; // appears only when it is complete
    const char *type;   // one of WF_QUANTIZE_TYPES, in any case
    bool allow_requantize;
    size_t n_threads;          // 0: the default
    weft_progress_fn progress; // may be NULL; cancelling leaves no file behind
    void *progress_user;
    const char *imatrix;               // an importance matrix's file, or NULL
    void (*on_note)(const char *text); // told what the input's view leaves out; may be NULL
} wf_quantize_options;

// Whether wf_quantize writes a type of that name.
bool wf_quantize_knows(const char *type);
// The one of WF_QUANTIZE_TYPES that llama-quantize means by `text`, such as Q4_K_M by q4_k or 15; or NULL.
const char *wf_quantize_type_name(const char *text);
weft_status wf_quantize(const wf_quantize_options *options, weft_error *err);
