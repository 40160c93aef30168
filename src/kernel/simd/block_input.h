// Rounded activations for the types of block_types.h: [block][token] of short_input or long_input.
#pragma once

#include "kernel/block_types.h"
#include "kernel/simd/vector.h"

typedef struct {
    int8_t quants[WF_GROUP];
    int32_t sum;
    float scale, bias; // bias = -WF_MAGIC * scale
    float scaled_sum;
} short_input;

// Sums of 16 and of 32 quants, each four in the order 0, 2, 1, 3: that of a quad's even bytes and then its
// odd.
typedef struct {
    _Alignas(64) int8_t quants[WF_LONG_GROUP];
    int16_t sums_of_16[16], sums_of_32[8];
    float scale;
} long_input;

static WF_INLINE int32_t sum_quants(const int8_t *quants, size_t n) {
    int16_t sum = 0;
    for (size_t i = 0; i < n; i++) sum = (int16_t)(sum + quants[i]);
    return sum;
}

static void AT_LEVEL(round_32_summed)(void *block, size_t token, size_t n_tokens, const float *x,
                                      size_t n_cols) {
    for (size_t b = 0; b < n_cols / WF_GROUP; b++) {
        short_input *out = (short_input *)block + b * n_tokens + token;
        out->scale = wf_round_group(out->quants, x + b * WF_GROUP, WF_GROUP);
        out->bias = -WF_MAGIC * out->scale;
        out->sum = sum_quants(out->quants, WF_GROUP);
        out->scaled_sum = (float)out->sum * out->scale;
    }
}

static void AT_LEVEL(round_256)(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    static const uint8_t PLACES[16] = {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15};
    for (size_t b = 0; b < n_cols / WF_LONG_GROUP; b++) {
        long_input *out = (long_input *)block + b * n_tokens + token;
        out->scale = wf_round_group(out->quants, x + b * WF_LONG_GROUP, WF_LONG_GROUP);
        for (size_t i = 0; i < 16; i++)
            out->sums_of_16[PLACES[i]] = (int16_t)sum_quants(out->quants + 16 * i, 16);
        for (size_t i = 0; i < 8; i++)
            out->sums_of_32[PLACES[i]] =
                (int16_t)(out->sums_of_16[PLACES[2 * i]] + out->sums_of_16[PLACES[2 * i + 1]]);
    }
}

static const wf_input_format SHORT_INPUT = {LEVEL_SLOT(round_32_summed), sizeof(short_input)};
static const wf_input_format LONG_INPUT = {LEVEL_SLOT(round_256),
                                           sizeof(long_input) * WF_GROUP / WF_LONG_GROUP};
