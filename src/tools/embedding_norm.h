// The norms of llama.cpp's --embd-normalize.
#pragma once

#include <stddef.h>

enum { WF_NORM_INT16 = 0, WF_NORM_EUCLIDEAN = 2 };

// The largest value becomes 32760 under WF_NORM_INT16, and otherwise the p-norm becomes 1.
void wf_rescale_embedding(float *row, size_t n, size_t p);
