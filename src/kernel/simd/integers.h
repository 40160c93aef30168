// Integer vectors as the compiler's own types, which need no intrinsics for shifts, masks and sums.
//
// Beyond those of vector.h, a level's primitives for quantised weights are, on a type `vi` of the same size:
//   vi_dot_bytes(a, b): unsigned a times signed b, neighbours added to 16 bits; a is under 128
//   vi_dot_words(a, b): signed 16-bit products, neighbours added to 32 bits
//   vi_shuffle_bytes(table, indices): indices from 0 to 15, within each 16 bytes
// and where one instruction does it, with MAX_DOT_CODE defined as the largest `a` that it takes:
//   vi_add_dot(sum, a, b): sum plus the products of four bytes
#pragma once

#include "kernel/simd/vector.h"

typedef uint32_t u32s __attribute__((vector_size(4 * LANES)));
typedef int32_t i32s __attribute__((vector_size(4 * LANES)));
typedef uint16_t u16s __attribute__((vector_size(4 * LANES)));
typedef int16_t i16s __attribute__((vector_size(4 * LANES)));
typedef uint8_t u8s __attribute__((vector_size(4 * LANES)));
typedef float f32s __attribute__((vector_size(4 * LANES)));

static WF_INLINE u32s u32s_set(uint32_t x) { return (u32s){0} + x; }

static WF_INLINE u32s u32s_load(const void *x) {
    u32s v;
    memcpy(&v, x, sizeof v);
    return v;
}

static WF_INLINE u32s u32s_broadcast(const void *four_bytes) {
    uint32_t bits;
    memcpy(&bits, four_bytes, sizeof bits);
    return u32s_set(bits);
}

static WF_INLINE u32s shuffle_bytes(u32s table, u32s indices) {
    return (u32s)vi_shuffle_bytes((vi)table, (vi)indices);
}
static WF_INLINE u32s dot_words(u32s a, u32s b) { return (u32s)vi_dot_words((vi)a, (vi)b); }
static WF_INLINE u32s add_to_bytes(u32s v, int amount) { return (u32s)((u8s)v + (uint8_t)amount); }
static WF_INLINE vf to_floats(u32s v) { return (vf) __builtin_convertvector((i32s)v, f32s); }

// For shuffle_bytes: each lane's first byte, four times.
static WF_INLINE u32s first_byte_of_lanes(void) {
    static const uint32_t PLACES[16] = {0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12};
    return u32s_load(PLACES) * 0x01010101;
}
