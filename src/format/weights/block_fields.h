// How blocks store their numbers, for the files that read and write them.
#pragma once

#include "base/floats.h"
#include "format/weights/blocks.h"

enum { WF_SUB_BLOCKS = WF_MAX_BLOCK_VALUES / WF_SUB_VALUES };

// Some bits of each number of a list. `run` numbers fill the lowest `bits` of `run` bytes, the next `run`
// numbers the bits above them, and so on until the bytes are full and the next `run` bytes begin.
typedef struct {
    size_t offset; // in the block
    size_t bits, run;
    unsigned shift; // where the bits go in the number
} wf_field;

// Inlined so that the field is a constant, and the loops become vector shifts.
#define WF_FIELD_FUNCTION static inline __attribute__((always_inline))

// Adds the field's bits to `numbers`.
WF_FIELD_FUNCTION void wf_field_read(uint8_t *restrict numbers, const uint8_t *restrict block, size_t n,
                                     wf_field f) {
    const uint8_t *bytes = block + f.offset;
    for (size_t done = 0; done < n; bytes += f.run)
#pragma GCC unroll 8
        for (size_t bit = 0; bit < 8; bit += f.bits, done += f.run)
#pragma GCC unroll 1
            for (size_t i = 0; i < f.run; i++)
                numbers[done + i] |= (uint8_t)((bytes[i] >> bit & ((1U << f.bits) - 1)) << f.shift);
}

// Adds the field's bits of `numbers` to the block.
WF_FIELD_FUNCTION void wf_field_write(uint8_t *restrict block, const uint8_t *restrict numbers, size_t n,
                                      wf_field f) {
    uint8_t *bytes = block + f.offset;
    for (size_t done = 0; done < n; bytes += f.run)
        for (size_t bit = 0; bit < 8; bit += f.bits, done += f.run)
            for (size_t i = 0; i < f.run; i++)
                bytes[i] |= (uint8_t)((numbers[done + i] >> f.shift & ((1U << f.bits) - 1)) << bit);
}

static inline uint16_t wf_load_16(const uint8_t *in) { return (uint16_t)(in[0] | in[1] << 8); }
static inline uint32_t wf_load_32(const uint8_t *in) {
    return wf_load_16(in) | (uint32_t)wf_load_16(in + 2) << 16;
}
static inline float wf_load_half(const uint8_t *in) { return wf_f16_to_f32(wf_load_16(in)); }
static inline void wf_store_16(uint8_t *out, uint16_t bits) { memcpy(out, &bits, sizeof bits); }

// wf_block_read for the IQ1, IQ2 and IQ3 types.
void wf_grid_block_read(wf_block *out, const uint8_t *in, wf_type type);
