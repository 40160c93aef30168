// The bits of floats, and the 16-bit formats, in portable C.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WF_F16_MAX 65504.0f

static inline uint32_t wf_float_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float wf_float_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float wf_f16_to_f32(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFF;
    if (magnitude >= 0x7C00) return wf_float_from_bits(sign | 0x7F800000 | magnitude << 13);
    if (magnitude < 0x0400) return wf_float_from_bits(sign | wf_float_bits((float)magnitude * 0x1p-24f));
    return wf_float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

// Rounds to nearest even; too large a value becomes infinite.
static inline uint16_t wf_f32_to_f16(float x) {
    const uint32_t sign = wf_float_bits(x) >> 16 & 0x8000, magnitude = wf_float_bits(x) & 0x7FFFFFFF;
    if (magnitude > 0x7F800000) return (uint16_t)(sign | 0x7E00);
    if (magnitude >= 0x477FF000) return (uint16_t)(sign | 0x7C00);
    // A half's denormals are as far apart as the floats above 0.5, so this addition does the rounding.
    if (magnitude < 0x38800000)
        return (uint16_t)(sign | (wf_float_bits(wf_float_from_bits(magnitude) + 0.5f) & 0x7FF));
    const uint32_t rounded = magnitude + 0xFFF + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (rounded - ((127 - 15) << 23)) >> 13);
}

static inline float wf_bf16_to_f32(uint16_t half) { return wf_float_from_bits((uint32_t)half << 16); }

// Rounds to nearest even.
static inline uint16_t wf_f32_to_bf16(float x) {
    const uint32_t bits = wf_float_bits(x);
    if ((bits & 0x7FFFFFFF) > 0x7F800000) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline bool wf_all_finite(const float *x, size_t n) {
    uint32_t carries = 0; // an exponent of all ones carries into the sign
    for (size_t i = 0; i < n; i++) carries |= (wf_float_bits(x[i]) & 0x7F800000) + 0x00800000;
    return carries >> 31 == 0;
}
