// The tiles of long_tiles.h with smmla. Sum [t][v] has two tokens, t & ~1 and the next, by two rows of vector
// v: the first two for an even t, and the last two for an odd one.
//
// In a whole tile, each two tokens share the quants of their two long_inputs, an octet of each in turn.
#define WF_LEVEL i8mm
#define OCTET_TILES 1
#include "kernel/arm/long_tiles.h"

enum { INPUT_OCTETS = WF_LONG_GROUP / 16 }; // of a pair of tokens, in one long_input

// From the pair's first long_input.
static WF_INLINE size_t octets_at(size_t octet) {
    return octet / INPUT_OCTETS * sizeof(long_input) + octet % INPUT_OCTETS * 16;
}

static WF_INLINE void add_octet(wide_sums runs, const wide_strip *w, const long_input *x, size_t octet,
                                bool first) {
    FOR_WIDE(t, v) {
        const int8x16_t octets = vld1q_s8((const int8_t *)(x + t / 2 * 2) + octets_at(octet));
        runs[t][v] = vmmlaq_s32(first ? loaded_zero() : runs[t][v], octets,
                                vreinterpretq_s8_s32(w->quants[octet][v][t % 2]));
        MATERIALIZE_FOR_GCC(runs[t][v]);
    }
}

static WF_INLINE void sort_sums(wide_sums dots) {
    UNROLLED for (size_t t = 0; t < WIDE_TOKENS; t += 2) FOR_STRIP(v) {
        const int64x2_t first = vreinterpretq_s64_s32(dots[t][v]),
                        last = vreinterpretq_s64_s32(dots[t + 1][v]);
        dots[t][v] = vreinterpretq_s32_s64(vzip1q_s64(first, last));
        dots[t + 1][v] = vreinterpretq_s32_s64(vzip2q_s64(first, last));
    }
}

void wf_long_tiles_i8mm(const strip *s, method m) { add_whole_tiles(s, m); }

static void round_pairs(long_input *block, size_t token, size_t n_tokens, const float *x, size_t n_cols,
                        bool for_grid) {
    if (token >= n_tokens / WIDE_TOKENS * WIDE_TOKENS) {
        round_long(block + token, n_tokens, x, n_cols, for_grid);
        return;
    }
    for (const float *end = x + n_cols; x < end; x += WF_LONG_GROUP, block += n_tokens) {
        long_input own, *out = block + token;
        round_long_block_i8mm(&own, x, for_grid);
        int8_t *pair = (int8_t *)(out - token % 2);
        for (size_t o = 0; o < WF_LONG_GROUP / 8; o++)
            memcpy(pair + octets_at(o) + token % 2 * 8, own.quants + 8 * o, 8);
        memcpy(out->sums_of_16, own.sums_of_16, sizeof own.sums_of_16);
        memcpy(out->sums_of_32, own.sums_of_32, sizeof own.sums_of_32);
        out->scale = own.scale;
    }
}

static void round_256_pairs(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    round_pairs(block, token, n_tokens, x, n_cols, false);
}

static void round_256_grid_pairs(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    round_pairs(block, token, n_tokens, x, n_cols, true);
}

const wf_input_format wf_input_long_pairs = {WF_SLOT(round_256_pairs), LONG_GROUP_BYTES, 0};
const wf_input_format wf_input_grid_pairs = {WF_SLOT(round_256_grid_pairs), LONG_GROUP_BYTES, 0};
