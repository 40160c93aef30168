// The VNNI instruction, at the width of the primitives already included.
#pragma once

#include <string.h>

#define MAX_DOT_CODE 255

// In each lane, adds the dot product of four unsigned and four signed bytes.
static WF_INLINE vi vi_add_dot(vi sum, vi unsigned_bytes, vi signed_bytes) {
#ifdef WF_SOFTWARE_MODEL
    model_dpbusd(&sum, &unsigned_bytes, &signed_bytes, LANES);
#else // around the intrinsic, gcc copies every sum
    __asm__(VPDPBUSD " %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
#endif
    return sum;
}

static WF_INLINE vi vi_add_quad(vi sum, vi codes, const uint8_t *quants, size_t j) {
    int32_t quad;
    memcpy(&quad, quants + 4 * j, sizeof quad);
    return vi_add_dot(sum, codes, vi_set(quad));
}
