// Rounded activations for the types of block_types.h: [block][token] of short_input or long_input.
#pragma once

#include "kernel/block_types.h"
#include "kernel/simd/integers.h"

#include <stdlib.h>

// Whether a dot instruction sums unsigned codes in 32 bits.
#if defined(MAX_DOT_CODE) && !SIGNED_CODES
#define WITH_VNNI 1
#else
#define WITH_VNNI 0
#endif

typedef struct {
    int8_t quants[WF_GROUP];
    union {
        int32_t sum;
        uint32_t start; // for a centred type; see centred_input. With VNNI, it includes WF_MAGIC_BITS
    };
    float scale, bias; // bias = -WF_MAGIC * scale
    float scaled_sum;
} short_input;

// Sums of 16 and of 32 quants, each four in the order 0, 2, 1, 3: that of a quad's even bytes and then its
// odd.
typedef struct {
    _Alignas(64) int8_t quants[WF_LONG_GROUP];
    int16_t sums_of_16[16], sums_of_32[8];
    float scale;
    uint32_t scaled_start; // with VNNI, for Q3_K: -SCALED_OFFSET times the sum of all quants
} long_input;

enum { SCALED_OFFSET = 124 }; // makes Q3_K's quants times their sub-scales unsigned

// Biased, they can be summed in the quarters of one word. Compilers would add so few one by one.
static WF_INLINE int32_t sum_quants(const int8_t *quants) {
    const uint64_t ones = 0x0001000100010001;
    uint64_t sums = 0;
    for (size_t i = 0; i < WF_GROUP; i += 8) {
        uint64_t eight;
        memcpy(&eight, quants + i, sizeof eight);
        eight ^= 0x8080 * ones;
        sums += (eight & 0xFF * ones) + (eight >> 8 & 0xFF * ones);
    }
    return (int32_t)(sums * ones >> 48) - 128 * WF_GROUP;
}

static void AT_LEVEL(round_32_summed)(void *block, size_t token, size_t n_tokens, const float *x,
                                      size_t n_cols) {
    for (size_t b = 0; b < n_cols / WF_GROUP; b++) {
        short_input *out = (short_input *)block + b * n_tokens + token;
        out->scale = wf_round_group(out->quants, x + b * WF_GROUP, WF_GROUP);
        out->bias = -WF_MAGIC * out->scale;
        out->sum = sum_quants(out->quants);
        out->scaled_sum = (float)out->sum * out->scale;
    }
}

// The order in which block_grids.h finds each 16 values.
static const uint8_t GRID_ORDER[16] = {3, 1, 11, 9, 2, 0, 10, 8, 7, 5, 15, 13, 6, 4, 14, 12};

// Where sum `i` of a long_input is.
static WF_INLINE size_t place_of_sum(size_t i) { return (i & ~(size_t)3) | (i & 1) << 1 | (i >> 1 & 1); }

static WF_INLINE void sum_long_block(long_input *out) {
    int32_t quads[WF_LONG_GROUP / 4];
    for (size_t i = 0; i < WF_LONG_GROUP / 4; i += LANES) {
        const vi pairs = vi_dot_bytes((vi)u32s_set(EACH_BYTE(1)), (vi)u32s_load(out->quants + 4 * i));
        const u32s sums = dot_words((u32s)pairs, u32s_set(0x00010001));
        memcpy(quads + i, &sums, sizeof sums);
    }
    UNROLLED for (size_t i = 0; i < 8; i++) {
        const int32_t *q = quads + 8 * i, first = q[0] + q[1] + q[2] + q[3],
                      second = q[4] + q[5] + q[6] + q[7];
        out->sums_of_16[place_of_sum(2 * i)] = (int16_t)first;
        out->sums_of_16[place_of_sum(2 * i + 1)] = (int16_t)second;
        out->sums_of_32[place_of_sum(i)] = (int16_t)(first + second);
    }
}

static __attribute__((noinline)) void AT_LEVEL(round_long_block)(long_input *out, const float *x,
                                                                 bool for_grid) {
    wf_prefetch_span(x, sizeof *x * 2 * WF_LONG_GROUP, sizeof *x * WF_LONG_GROUP);
    out->scale = wf_round_group(out->quants, x, WF_LONG_GROUP);
    sum_long_block(out);
    for (size_t i = 0; for_grid && i < WF_LONG_GROUP; i += sizeof(u32s)) {
        const u32s moved = shuffle_bytes(u32s_load(out->quants + i), (u32s)vi_load_table(GRID_ORDER));
        memcpy(out->quants + i, &moved, sizeof moved);
    }
}

static WF_INLINE void round_long(long_input *out, size_t n_tokens, const float *x, size_t n_cols,
                                 bool for_grid) {
    for (size_t b = 0; b < n_cols / WF_LONG_GROUP; b++)
        AT_LEVEL(round_long_block)(out + b * n_tokens, x + b * WF_LONG_GROUP, for_grid);
}

static void AT_LEVEL(round_256)(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    round_long((long_input *)block + token, n_tokens, x, n_cols, false);
}

static void AT_LEVEL(round_256_grid)(void *block, size_t token, size_t n_tokens, const float *x,
                                     size_t n_cols) {
    round_long((long_input *)block + token, n_tokens, x, n_cols, true);
}

// A run that starts at -offset times its activations ends as if its codes were signed, and needs no other
// correction. One in 16 bits may wrap on the way, so it can be twice as long.
typedef struct {
    long_input plain;
    uint32_t starts[WF_LONG_GROUP / (WITH_VNNI ? 16 : 8)]; // a lane of each run
} centred_input;

static WF_INLINE uint32_t find_start(const int8_t *quants, int offset, size_t run_quads) {
    // Biased, a quad's two pairs can be summed in the halves of one word.
    uint32_t sums = 0;
    for (size_t j = 0; j < run_quads; j++) {
        uint32_t quad;
        memcpy(&quad, quants + 4 * j, sizeof quad);
        quad ^= EACH_BYTE(0x80);
        sums += (quad & 0x00FF00FF) + (quad >> 8 & 0x00FF00FF);
    }
    uint32_t start = 0;
    for (size_t h = 0; h < 2; h++)
        start |= (uint32_t)(uint16_t)((256 * run_quads - (sums >> 16 * h & 0xFFFF)) * (size_t)offset)
                 << 16 * h;
    return start;
}

// With VNNI, a run is all that shares a sub-scale.
static WF_INLINE void find_whole_starts(centred_input *out, int offset, size_t run_quads) {
    const int16_t *sums = run_quads == 4 ? out->plain.sums_of_16 : out->plain.sums_of_32;
    int32_t total = 0;
    UNROLLED for (size_t i = 0; i < WF_LONG_GROUP / 4 / run_quads; i++) {
        out->starts[i] = (uint32_t)(-offset * sums[place_of_sum(i)]);
        total += sums[i];
    }
    out->plain.scaled_start = (uint32_t)(-SCALED_OFFSET * total);
}

static WF_INLINE void round_centred(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols,
                                    wf_type type, size_t run_quads) {
    const wf_block_layout *l = wf_layout_of(type);
    if (!wf_has_long_blocks(type)) AT_LEVEL(round_32_summed)(block, token, n_tokens, x, n_cols);
    for (size_t b = 0; b < n_cols / l->n_values; b++) {
        if (wf_has_long_blocks(type)) {
            centred_input *out = (centred_input *)block + b * n_tokens + token;
            AT_LEVEL(round_long_block)(&out->plain, x + b * WF_LONG_GROUP, l->n_points);
            if (WITH_VNNI) find_whole_starts(out, l->offset, run_quads);
            ROLLED for (size_t i = 0; !WITH_VNNI && i < WF_LONG_GROUP / 4 / run_quads; i++) out->starts[i] =
                find_start(out->plain.quants + 4 * run_quads * i, l->offset, run_quads);
        } else {
            short_input *out = (short_input *)block + b * n_tokens + token;
            out->start = WITH_VNNI ? (uint32_t)(WF_MAGIC_BITS - l->offset * out->sum)
                                   : find_start(out->quants, l->offset, run_quads);
        }
    }
}

// IQ4's codes reach 240, so two products only fit 16 bits if their activations add up to 136 at most. Few do
// not. Their quads keep half of each value, and the other halves are listed as extra quads to multiply. The
// lists follow the last long_input, in the same order.
typedef struct {
    _Alignas(64) size_t count;
    struct {
        uint8_t quad, quants[4];
    } extra[WF_LONG_GROUP / 4];
} split_quads;

static WF_INLINE void split_large_quads(split_quads *out, int8_t *quants) {
    enum { LARGEST_PAIR = INT16_MAX / 240 };
    size_t count = 0;
    for (size_t j = 0; j < WF_LONG_GROUP / 4; j++, quants += 4) {
        if (abs(quants[0] + quants[1]) <= LARGEST_PAIR && abs(quants[2] + quants[3]) <= LARGEST_PAIR)
            continue;
        for (size_t i = 0; i < 4; i++) {
            out->extra[count].quants[i] = (uint8_t)(quants[i] - quants[i] / 2);
            quants[i] /= 2;
        }
        out->extra[count++].quad = (uint8_t)j;
    }
    out->count = count;
}

static void AT_LEVEL(round_256_split)(void *block, size_t token, size_t n_tokens, const float *x,
                                      size_t n_cols) {
    long_input *inputs = block;
    const size_t n_inputs = n_cols / WF_LONG_GROUP * n_tokens;
    round_long(inputs + token, n_tokens, x, n_cols, false);
    for (size_t i = token; i < n_inputs; i += n_tokens)
        split_large_quads((split_quads *)(inputs + n_inputs) + i, inputs[i].quants);
}

enum { LONG_GROUP_BYTES = sizeof(long_input) * WF_GROUP / WF_LONG_GROUP };

static const wf_input_format SHORT_INPUT = {LEVEL_SLOT(round_32_summed), sizeof(short_input), WF_GROUP};
static const wf_input_format LONG_INPUT = {LEVEL_SLOT(round_256), LONG_GROUP_BYTES, WF_LONG_GROUP};
static const wf_input_format GRID_INPUT = {LEVEL_SLOT(round_256_grid), LONG_GROUP_BYTES, WF_LONG_GROUP};
static const wf_input_format SPLIT_INPUT = {
    LEVEL_SLOT(round_256_split), LONG_GROUP_BYTES + sizeof(split_quads) * WF_GROUP / WF_LONG_GROUP, 0};
