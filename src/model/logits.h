// Sweeps over `n` logits. The pass's threads share a long one, each in the same part every time.
#pragma once

#include "model/pass.h"

enum { WF_STRETCH = 256 }; // logits that are dealt together

// Each of the first `n_rows` of the pass's logits = tanh(logits / cap) * cap
void wf_cap_logits(wf_pass *p, size_t n_rows, float cap);
bool wf_logits_are_finite(wf_pass *p, const float *logits, size_t n);
void wf_copy_logits(wf_pass *p, float *out, const float *logits, size_t n);
// The largest of each stretch, of which the last may be short. No logit may be a NaN.
void wf_find_maxima(wf_pass *p, float *maxima, const float *logits, size_t n);
