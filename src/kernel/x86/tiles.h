// The AMX instructions. gcc 12's intrinsics do not declare the memory that they read, so it deletes the
// stores before them; these do.
#pragma once

#include <stdint.h>

typedef struct {
    _Alignas(64) uint8_t palette;
    uint8_t start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t n_rows[16];
} tile_config;

#ifndef WF_SOFTWARE_MODEL
#define TILE_CONFIGURE(config) __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory")
#define TILE_RELEASE() __asm__ volatile("tilerelease")
#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm%c0" : : "i"(tile))
#define TILE_LOAD(tile, base, stride)                                                                        \
    __asm__ volatile("tileloadd (%1,%2,1), %%tmm%c0"                                                         \
                     :                                                                                       \
                     : "i"(tile), "r"(base), "r"((size_t)(stride))                                           \
                     : "memory")
#define TILE_STORE(tile, base, stride)                                                                       \
    __asm__ volatile("tilestored %%tmm%c0, (%1,%2,1)"                                                        \
                     :                                                                                       \
                     : "i"(tile), "r"(base), "r"((size_t)(stride))                                           \
                     : "memory")
// sums += signed_rows times unsigned_quads
#define TILE_ADD_DOT(sums, signed_rows, unsigned_quads)                                                      \
    __asm__ volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0"                                                  \
                     :                                                                                       \
                     : "i"(sums), "i"(signed_rows), "i"(unsigned_quads))
#define TILE_ADD_SIGNED_DOT(sums, signed_rows, signed_quads)                                                 \
    __asm__ volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0"                                                  \
                     :                                                                                       \
                     : "i"(sums), "i"(signed_rows), "i"(signed_quads))
// On vectors: sums += dot_words(a, b)
#define ADD_WORD_DOTS(sums, a, b) __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(b), "vm"(a))
#endif
