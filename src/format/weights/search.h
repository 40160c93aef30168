// Chooses the scales and quants of blocks.
#pragma once

#include "format/weights/types.h"

// wf_encode for the integer types of fewer than 8 bits, and for MXFP4. `importance` may be NULL.
void wf_search_encode(uint8_t *out, const float *in, const float *importance, wf_type type, size_t n_values);
void wf_mxfp4_encode(uint8_t *out, const float *in, const float *importance, size_t n_values);
