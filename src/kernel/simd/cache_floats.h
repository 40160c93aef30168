// The products of attention with an F16 or F32 cache, which also fetch the next chunk at an even pace.
#pragma once

#include "kernel/simd/chains.h"

enum {
    WIDENED_SIDE = 64,   // a square of floats that stays in L1
    WIDENING_TOKENS = 9, // from here on, F16 is widened once for all queries
};

// With few queries the cache's bytes set the pace, so each step of a tile fetches its share.
static WF_INLINE void fetching_tiles(chains c, fetching *ahead, size_t token, int n_tokens) {
    size_t i = 0;
    if ((n_tokens + 1) * TILE_VECTORS < N_REGISTERS)
        for (; i + TILE_VECTORS * LANES <= c.n_outputs; i += TILE_VECTORS * LANES)
            chain_tile(&c, ahead, token, i, WF_F16, n_tokens, TILE_VECTORS);
    for (; i + 2 * LANES <= c.n_outputs; i += 2 * LANES) chain_tile(&c, ahead, token, i, WF_F16, n_tokens, 2);
    if (i < c.n_outputs) chain_tile(&c, ahead, token, i, WF_F16, n_tokens, 1);
}

static void multiply_few(const chains *c, const void *next) {
    fetching ahead = {next ? next : c->w, wf_div_up(2 * LANES, c->n_tokens)};
    size_t t = 0;
    for (; t + 4 <= c->n_tokens; t += 4) fetching_tiles(*c, &ahead, t, 4);
    for (; t + 2 <= c->n_tokens; t += 2) fetching_tiles(*c, &ahead, t, 2);
    if (t < c->n_tokens) fetching_tiles(*c, &ahead, t, 1);
}

// `c` is at most WIDENED_SIDE each way.
static void multiply_square(chains c, const void *next, size_t offset) {
    _Alignas(64) float widened[WIDENED_SIDE * WIDENED_SIDE];
    const size_t n_bytes = c.n_k * c.n_outputs * wf_float_bytes(c.type), n_tokens = c.n_tokens;
    if (c.type == WF_F16) {
        const uint16_t *halves = c.w;
        for (size_t k = 0; k < c.n_k; k++, halves += c.w_stride) {
            if (c.n_outputs == WIDENED_SIDE) {
                UNROLLED for (size_t i = 0; i < WIDENED_SIDE; i += LANES)
                    vf_store(widened + k * WIDENED_SIDE + i, vf_load_f16(halves + i));
            } else {
                for (size_t i = 0; i < c.n_outputs; i += LANES)
                    vf_store(widened + k * WIDENED_SIDE + i, vf_load_f16(halves + i));
            }
        }
        c.w = widened;
        c.w_stride = WIDENED_SIDE;
        c.type = WF_F32;
    }
    for (size_t done = 0, at = 0; done < n_tokens;) {
        c.n_tokens = n_tokens - done == 8 ? 4 : wf_min(TILE_TOKENS, n_tokens - done);
        done += c.n_tokens;
        for (; next && at * n_tokens < n_bytes * done; at += 64) wf_prefetch_far(next, offset + at);
        AT_LEVEL(run_chains)(&c);
        c.x += c.n_tokens * c.x_stride;
        c.out += c.n_tokens * c.out_stride;
    }
}

// Equals run_chains. `next` has as many bytes as `c->w`, or is NULL.
static void multiply_cached(const chains *c, const void *next) {
    if (c->type == WF_F16 && c->n_tokens < WIDENING_TOKENS) {
        multiply_few(c, next);
        return;
    }
    const size_t value_bytes = wf_float_bytes(c->type);
    for (size_t k = 0, offset = 0; k < c->n_k; k += WIDENED_SIDE)
        for (size_t i = 0; i < c->n_outputs; i += WIDENED_SIDE) {
            chains square = *c;
            square.out += i;
            square.x += k;
            square.w = (const uint8_t *)c->w + (k * c->w_stride + i) * value_bytes;
            square.n_k = wf_min(WIDENED_SIDE, c->n_k - k);
            square.n_outputs = wf_min(WIDENED_SIDE, c->n_outputs - i);
            square.resume = c->resume || k > 0;
            multiply_square(square, next, offset);
            offset += square.n_k * square.n_outputs * value_bytes;
        }
}
