#include "kernel/quant_cache.h"

#include <stdlib.h>

_Static_assert(WF_KEY_LENGTH *WF_QUERY_LENGTH <= INT16_MAX, "a run of scores must fit 16 bits");

// The square of the longer run's length.
static WF_INLINE int longest_run(const int8_t *quants) {
    int both = 0, high = 0;
    for (size_t i = 0; i < WF_GROUP; i++) both += quants[i] * quants[i];
    for (size_t i = 0; i < WF_GROUP; i += 4)
        high += quants[i + 2] * quants[i + 2] + quants[i + 3] * quants[i + 3];
    return both - high > high ? both - high : high;
}

static WF_INLINE int largest_pair(const int8_t *quants) {
    int16_t largest = 0;
    for (size_t i = 0; i < WF_GROUP; i += 2) {
        const int16_t pair = (int16_t)(abs(quants[i]) + abs(quants[i + 1]));
        largest = pair > largest ? pair : largest;
    }
    return largest;
}

// A Hadamard transform, which shares a large value out over its group. It makes dot products 32 times larger.
static WF_INLINE void spread(float x[WF_GROUP]) {
    for (size_t step = WF_GROUP / 2; step > 0; step /= 2)
        for (size_t first = 0; first < WF_GROUP; first += 2 * step)
            for (size_t i = first; i < first + step; i++) {
                const float sum = x[i] + x[i + step];
                x[i + step] = x[i] - x[i + step];
                x[i] = sum;
            }
}

// Spreads up to a group of values. Rounds them as activations are rounded, and again more coarsely if that
// breaks a bound. A rounding moves a run's length by 2 at most and a pair by 1, so the second one cannot.
static WF_INLINE float round_bounded(int8_t *quants, const float *values, size_t n, int length, int pair) {
    float x[WF_GROUP] = {0};
    memcpy(x, values, wf_min(n, WF_GROUP) * sizeof *x);
    spread(x);
    const uint32_t amax_bits = wf_amax_bits(x, WF_GROUP);
    const wf_group_scale first = wf_scale_group(amax_bits);
    wf_round_by(quants, x, WF_GROUP, first);
    const int squares = longest_run(quants), sizes = pair ? largest_pair(quants) : 0;
    const float for_length =
        squares > length * length ? (float)(length - 2) / (sqrtf((float)squares) + 2) : 1;
    const float for_pair = sizes > pair ? (float)(pair - 1) / (float)(sizes + 1) : 1;
    const float share = for_length < for_pair ? for_length : for_pair;
    if (share == 1) return first.scale;
    const wf_group_scale second = wf_scale_to(amax_bits, 127 * share);
    wf_round_by(quants, x, WF_GROUP, second);
    return second.scale;
}

void wf_store_quant_key(void *keys, size_t slot, const float *key, size_t key_size) {
    wf_key_block *block = (wf_key_block *)keys + slot / WF_BAND * wf_key_groups(key_size);
    for (size_t at = 0; at < key_size; at += WF_GROUP, block++) {
        int8_t quants[WF_GROUP];
        block->scales[slot % WF_BAND] = round_bounded(quants, key + at, key_size - at, WF_KEY_LENGTH, 0);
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
        g->scale =
            round_bounded(g->quants, query + at, key_size - at, WF_QUERY_LENGTH, WF_QUERY_PAIR) / WF_GROUP;
        int low = 0, high = 0;
        for (size_t i = 0; i < WF_GROUP; i += 4) {
            low += g->quants[i] + g->quants[i + 1];
            high += g->quants[i + 2] + g->quants[i + 3];
        }
        g->run_starts[0] = (int16_t)(-WF_KEY_OFFSET * low);
        g->run_starts[1] = (int16_t)(-WF_KEY_OFFSET * high);
        g->start = -WF_KEY_OFFSET * (low + high);
    }
}
