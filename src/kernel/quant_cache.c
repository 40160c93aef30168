#include "kernel/quant_cache.h"

#include "kernel/loops.h"

_Static_assert(WF_KEY_LENGTH *WF_QUERY_LENGTH <= INT16_MAX, "a run of scores must fit 16 bits");

// A group in the vectors that every CPU has, since compilers find none in these steps. Each is one quad.
typedef union {
    wf_four_floats quads[WF_RUN_QUADS];
    float values[WF_GROUP];
} group;

typedef int32_t four_ints __attribute__((vector_size(16)));

static WF_INLINE wf_four_floats swap_pairs(wf_four_floats v) {
    return (wf_four_floats){v[1], v[0], v[3], v[2]};
}

// A Hadamard transform, which shares a large value out over its group. It makes dot products 32 times larger.
static WF_INLINE void spread(wf_four_floats x[WF_RUN_QUADS]) {
    UNROLLED for (size_t step = WF_RUN_QUADS / 2; step > 0; step /= 2) {
        UNROLLED for (size_t j = 0; j < WF_RUN_QUADS; j++) {
            if (j & step) continue;
            const wf_four_floats sum = x[j] + x[j + step];
            x[j + step] = x[j] - x[j + step];
            x[j] = sum;
        }
    }
    UNROLLED for (size_t j = 0; j < WF_RUN_QUADS; j++) {
        const wf_four_floats v =
            (wf_four_floats){x[j][2], x[j][3], x[j][0], x[j][1]} + x[j] * (wf_four_floats){1, 1, -1, -1};
        x[j] = swap_pairs(v) + v * (wf_four_floats){1, -1, 1, -1};
    }
}

static WF_INLINE wf_four_floats rounded(wf_four_floats x, float multiplier) {
    return (x * multiplier + WF_MAGIC) - WF_MAGIC;
}

static WF_INLINE float larger(float a, float b) { return a > b ? a : b; }

// The share of the usual quants that keeps the bounds, of which `pair` may be 0 for none. A rounding moves a
// run's length by 2 at most, and a pair by 1. The sums are of small integers, and so exact.
static WF_INLINE float share_within(const group *x, float multiplier, float length, float pair) {
    wf_four_floats squares = {0}, pairs = {0};
    UNROLLED for (size_t j = 0; j < WF_RUN_QUADS; j++) {
        const wf_four_floats sizes =
            (wf_four_floats)((four_ints)rounded(x->quads[j], multiplier) & INT32_MAX);
        const wf_four_floats sums = sizes + swap_pairs(sizes);
        const four_ints is_larger = sums > pairs;
        squares += sizes * sizes;
        pairs = (wf_four_floats)(((four_ints)sums & is_larger) | ((four_ints)pairs & ~is_larger));
    }
    const float longest = larger(squares[0] + squares[1], squares[2] + squares[3]),
                largest = larger(pairs[0], pairs[2]);
    const float for_length = longest > length * length ? (length - 2) / (sqrtf(longest) + 2) : 1;
    const float for_pair = pair > 0 && largest > pair ? (pair - 1) / (largest + 1) : 1;
    return for_length < for_pair ? for_length : for_pair;
}

// Spreads the first group of `n` values, and rounds it. Also gives the sums of its runs.
static WF_INLINE float round_bounded(int8_t *quants, int run_sums[2], const float *values, size_t n,
                                     float length, float pair) {
    group x;
    if (n >= WF_GROUP)
        memcpy(&x, values, sizeof x);
    else
        memcpy(memset(&x, 0, sizeof x), values, n * sizeof *values);
    spread(x.quads);
    const uint32_t amax_bits = wf_amax_bits(x.values, WF_GROUP);
    wf_group_scale s = wf_scale_group(amax_bits);
    wf_four_floats sums = {0};
    if (s.multiplier != 0) {
        s = wf_scale_to(amax_bits, 127 * share_within(&x, s.multiplier, length, pair));
        UNROLLED for (size_t j = 0; j < WF_RUN_QUADS; j++) sums += rounded(x.quads[j], s.multiplier);
    }
    wf_round_by(quants, x.values, WF_GROUP, s);
    run_sums[0] = (int)(sums[0] + sums[1]);
    run_sums[1] = (int)(sums[2] + sums[3]);
    return s.scale;
}

void wf_store_quant_key(void *keys, size_t slot, const float *key, size_t key_size) {
    wf_key_block *block = (wf_key_block *)keys + slot / WF_BAND * wf_key_groups(key_size);
    for (size_t at = 0; at < key_size; at += WF_GROUP, block++) {
        int8_t quants[WF_GROUP];
        int sums[2];
        block->scales[slot % WF_BAND] =
            round_bounded(quants, sums, key + at, key_size - at, WF_KEY_LENGTH, 0);
        uint8_t codes[WF_GROUP];
        for (size_t i = 0; i < WF_GROUP; i++) codes[i] = (uint8_t)(quants[i] + WF_KEY_OFFSET);
        for (size_t j = 0; j < WF_RUN_QUADS; j++) memcpy(block->quads[j][slot % WF_BAND], codes + 4 * j, 4);
    }
}

void wf_store_quant_value(void *values, size_t slot, const float *value, size_t value_size) {
    wf_quant_values *v = values;
    const wf_group_scale s = wf_scale_group(wf_amax_bits(value, value_size));
    v->scales[slot] = s.scale;
    for (size_t at = 0; at < value_size; at += WF_BAND) {
        int8_t quants[WF_BAND] = {0};
        if (value_size - at >= WF_BAND)
            wf_round_by(quants, value + at, WF_BAND, s);
        else
            wf_round_by(quants, value + at, value_size - at, s);
        int8_t(*quads)[4] = v->blocks[at / WF_BAND].quads[slot % WF_CHUNK_QUADS];
        for (size_t i = 0; i < WF_BAND; i++) quads[i][slot / WF_CHUNK_QUADS] = quants[i];
    }
}

void wf_round_query(wf_query_group *g, const float *query, size_t key_size) {
    for (size_t at = 0; at < key_size; at += WF_GROUP, g++) {
        int sums[2];
        g->scale = round_bounded(g->quants, sums, query + at, key_size - at, WF_QUERY_LENGTH, WF_QUERY_PAIR) /
                   WF_GROUP;
        g->run_starts[0] = (int16_t)(-WF_KEY_OFFSET * sums[0]);
        g->run_starts[1] = (int16_t)(-WF_KEY_OFFSET * sums[1]);
        g->start = -WF_KEY_OFFSET * (sums[0] + sums[1]);
    }
}
