// Integer vectors as the compiler's own types, which need no intrinsics for shifts, masks and sums.
//
// Beyond those of vector.h, a level's primitives for quantised weights are, on a type `vi` of the same size:
//   vi_dot_bytes(a, b): unsigned a times signed b, neighbours added to 16 bits; a is under 128
//   vi_dot_words(a, b): signed 16-bit products, neighbours added to 32 bits
//   vi_shuffle_bytes(table, indices): indices from 0 to 15, within each 16 bytes; from 128 on they give 0
//   vi_load_table(bytes): the same 16 bytes, repeated
// Where one instruction does it, with MAX_DOT_CODE defined as the largest code that it takes:
//   vi_add_quad(sum, codes, quants, j): sum plus the products of each lane's bytes and quad `j` of `quants`
// Where registers can hold a table of up to MAX_TABLE_WORDS:
//   vi_look_up_words(table, n_words, indices): on 16-bit lanes
// A level may also define SIGNED_CODES as 1, if its products take signed codes, and BYTE_SHIFTS.
#pragma once

#include "kernel/simd/vector.h"

#ifndef SIGNED_CODES
#define SIGNED_CODES 0
#endif

#define EACH_BYTE(x) (0x01010101u * (x))

typedef uint32_t u32s __attribute__((vector_size(4 * LANES)));
typedef int32_t i32s __attribute__((vector_size(4 * LANES)));
typedef uint16_t u16s __attribute__((vector_size(4 * LANES)));
typedef int16_t i16s __attribute__((vector_size(4 * LANES)));
typedef uint8_t u8s __attribute__((vector_size(4 * LANES)));
typedef float f32s __attribute__((vector_size(4 * LANES)));

static WF_INLINE u32s u32s_set(uint32_t x) { return (u32s){0} + x; }

static WF_INLINE u32s u32s_load(const void *x) {
    typedef u32s unaligned
        __attribute__((aligned(1), may_alias)); // with memcpy, gcc's ARM addresses are poor
    return *(const unaligned *)x;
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
static WF_INLINE u32s high_nibbles(u32s v) {
#ifdef BYTE_SHIFTS
    return (u32s)((u8s)v >> 4);
#else
    return v >> 4 & EACH_BYTE(15);
#endif
}
// Hides the factor, or gcc makes several shifts and sums of one multiply.
static WF_INLINE u32s scale_words(u32s v, int factor) {
    u16s factors = (u16s){0} + (uint16_t)factor;
    HIDE(factors);
    return (u32s)((u16s)v * factors);
}
static WF_INLINE vf to_floats(u32s v) { return (vf) __builtin_convertvector((i32s)v, f32s); }

// For shuffle_bytes: each lane's first byte, four times.
static WF_INLINE u32s first_byte_of_lanes(void) {
    static const uint32_t PLACES[16] = {0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12};
    return u32s_load(PLACES) * 0x01010101;
}
