// The types that a tensor's values are stored in.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The values are GGUF's.
typedef enum {
    WF_F32 = 0,
    WF_F16 = 1,
    WF_Q4_0 = 2,
    WF_Q4_1 = 3,
    WF_Q5_0 = 6,
    WF_Q5_1 = 7,
    WF_Q8_0 = 8,
    WF_Q2_K = 10,
    WF_Q3_K = 11,
    WF_Q4_K = 12,
    WF_Q5_K = 13,
    WF_Q6_K = 14,
    WF_IQ2_XXS = 16,
    WF_IQ2_XS = 17,
    WF_IQ3_XXS = 18,
    WF_IQ1_S = 19,
    WF_IQ4_NL = 20,
    WF_IQ3_S = 21,
    WF_IQ2_S = 22,
    WF_IQ4_XS = 23,
    WF_I64 = 27, // only for a list of tokens; no weights have it
    WF_IQ1_M = 29,
    WF_BF16 = 30,
    WF_MXFP4 = 39,
    WF_TYPE_LIMIT
} wf_type;

enum { WF_Q8_0_VALUES = 32, WF_Q8_0_BYTES = 34 }; // a block: an F16 scale, then 32 int8 quants

// As GGUF names it: "Q8_0".
const char *wf_type_name(wf_type type);
// Ignores case. False if no type has that name.
bool wf_type_parse(wf_type *out, const char *name);
// How many values share a block: 1 for floats.
size_t wf_type_block_values(wf_type type);
// `n_values` is a whole number of blocks, here and below.
size_t wf_type_bytes(wf_type type, size_t n_values);
// The stored side needs no alignment.
void wf_decode(float *out, const void *in, wf_type type, size_t n_values);
// For all types but IQ1 to IQ3, which hold nothing. `importance`, which may be NULL, weighs each value's
// squared error: finite, and not negative. Floats and Q8_0 ignore it.
void wf_encode(void *out, const float *in, const float *importance, wf_type type, size_t n_values);
// Whether every value is finite, and stays so when encoded. wf_encode needs that.
bool wf_type_holds(wf_type type, const float *values, size_t n_values);
// The `general.file_type` of a model whose matrices have this float type.
uint32_t wf_type_file_id(wf_type type);

// From a file's number for a type. False if this release cannot read it.
bool wf_type_from_id(wf_type *out, uint32_t id);
// The name of any type that GGUF defines, readable or not. NULL for other numbers.
const char *wf_type_id_name(uint32_t id);
// For a type that GGUF has retired, the name of the one that took its place. NULL for other numbers.
const char *wf_type_id_successor(uint32_t id);
