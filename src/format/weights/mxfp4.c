// Writes MXFP4: 32 four-bit floats under one power of two.
#include "base/floats.h"
#include "format/weights/codebooks.h"
#include "format/weights/fit.h"

#include <math.h>

enum { N_VALUES = 32, BLOCK_BYTES = 17, N_MAGNITUDES = 8, LEAST_EXPONENT = 2 };

// Returns the weighted squared error.
static double round_block(uint8_t out[BLOCK_BYTES], const float *in, const float *importance,
                          uint32_t exponent) {
    const double scale = wf_float_from_bits((exponent - 1) << 23); // the table's values are doubled
    double error = 0;
    memset(out, 0, BLOCK_BYTES);
    out[0] = (uint8_t)exponent;
    for (size_t i = 0; i < N_VALUES; i++) {
        const double size = fabsf(in[i]);
        unsigned code = 0;
        for (size_t c = 1; c < N_MAGNITUDES; c++)
            code += 2 * size > scale * (wf_mxfp4_values[c - 1] + wf_mxfp4_values[c]);
        const double miss = size - scale * wf_mxfp4_values[code];
        error += miss * miss * (importance ? importance[i] : 1);
        if (code && in[i] < 0) code += N_MAGNITUDES;
        out[1 + i % 16] |= (uint8_t)(code << i / 16 * 4);
    }
    return error;
}

// The usual exponent puts the largest weight between 4 and 8, and clips it to 6. Its neighbours can do
// better.
void wf_mxfp4_encode(uint8_t *out, const float *in, const float *importance, size_t n_values) {
    for (size_t first = 0; first < n_values; first += N_VALUES, out += BLOCK_BYTES) {
        uint32_t usual = LEAST_EXPONENT + 1;
        for (size_t i = first; i < first + N_VALUES; i++) {
            const uint32_t exponent = wf_float_bits(in[i]) >> 23 & 0xFF;
            if (exponent > usual + 2) usual = exponent - 2;
        }
        const float *weights = importance ? importance + first : NULL;
        double least = round_block(out, in + first, weights, usual);
        for (uint32_t other = usual - 1; other <= usual + 1; other += 2) {
            uint8_t block[BLOCK_BYTES];
            const double error = round_block(block, in + first, weights, other);
            if (error >= least) continue;
            least = error;
            memcpy(out, block, BLOCK_BYTES);
        }
    }
}
