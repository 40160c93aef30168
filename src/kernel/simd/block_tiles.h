// The arithmetic that the types of block_types.h share. A tile is a strip's rows by a few tokens.
#pragma once

#include "kernel/simd/block_operands.h"

// Whether tiles fetch the coming weights between their products. Otherwise that is done while a strip is
// decoded, as it always is for the codebook types.
#define TILES_FETCH (!SIGNED_CODES)

#define FOR_TILE(t, v) UNROLLED for (size_t t = 0; (t) < n_tokens; (t)++) FOR_STRIP(v)

typedef u32s strip_sums[STRIP_TOKENS][STRIP_VECTORS];
typedef run_sum strip_runs[STRIP_TOKENS][STRIP_VECTORS];
// Adds some groups of the strip to the tile's sums. `quants` is the first token's block.
typedef void add_groups_fn(strip_sums dots, const strip *s, method m, const uint8_t *quants,
                           size_t first_group, size_t n_groups, size_t n_tokens);

// For the run from quad `first` of group `g`, whose `quants` are the first token's.
static WF_INLINE void start_run(strip_runs runs, method m, const uint8_t *quants, size_t g, size_t first,
                                size_t n_tokens) {
    const size_t run = g * (GROUP_QUADS / m.run_quads) + first / m.run_quads;
    const size_t at = m.long_blocks ? offsetof(centred_input, starts) + 4 * run - g * WF_GROUP
                                    : offsetof(short_input, start);
    const u32s plain = u32s_set(WITH_VNNI && !m.long_blocks ? WF_MAGIC_BITS : 0);
    FOR_TILE(t, v) {
        runs[t][v] = (run_sum)(m.centred ? u32s_broadcast(quants + t * input_size(m) + at) : plain);
    }
}

static WF_INLINE void add_code_quad(strip_runs runs, const u32s codes[STRIP_VECTORS], method m,
                                    const uint8_t *quants, size_t j, size_t n_tokens) {
#ifdef PAIRS_PRODUCTS
    // A token's products go together, and then its sums. A Zen 3 loses 7% if they alternate.
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        run_sum products[STRIP_VECTORS];
        FOR_STRIP(v) products[v] = add_to_run((run_sum){0}, codes[v], quants + t * input_size(m), j);
        FOR_STRIP(v) PIN(products[v]);
        FOR_STRIP(v) runs[t][v] += products[v];
        FOR_STRIP(v) PIN(runs[t][v]);
    }
#else
    FOR_TILE(t, v) {
        runs[t][v] = add_to_run(runs[t][v], codes[v], quants + t * input_size(m), j);
        PIN(runs[t][v]);
    }
#endif
}

static WF_INLINE void end_run(strip_sums dots, strip_runs runs, const strip *s, method m, size_t quad,
                              size_t n_tokens) {
    FOR_TILE(t, v) {
        dots[t][v] += m.long_blocks ? scale_run(runs[t][v], s->decoded->multipliers[quad >> m.sub_shift][v])
                                    : widen_run(runs[t][v]);
        if (n_tokens == 1) PIN(dots[t][v]);
    }
}

static WF_INLINE void add_decoded_group(strip_sums dots, const strip *s, method m, const uint8_t *quants,
                                        size_t g, size_t n_tokens) {
#if WITH_VNNI
    if (m.scaled) {
        UNROLLED for (size_t j = 0; j < GROUP_QUADS; j++)
            add_code_quad(dots, s->decoded->codes[g * GROUP_QUADS + j], m, quants, j, n_tokens);
        return;
    }
#endif
    UNROLLED for (size_t first = 0; first < GROUP_QUADS; first += m.run_quads) {
        strip_runs runs;
        start_run(runs, m, quants, g, first, n_tokens);
        UNROLLED for (size_t j = first; j < first + m.run_quads; j++) {
            u32s codes[STRIP_VECTORS];
            FOR_STRIP(v) {
                codes[v] = s->decoded->codes[g * GROUP_QUADS + j][v];
#ifdef PAIRS_PRODUCTS
                if (n_tokens > 1) HIDE(codes[v]); // or gcc loads it again for each token
#endif
            }
            add_code_quad(runs, codes, m, quants, j, n_tokens);
        }
        end_run(dots, runs, s, m, g * GROUP_QUADS + first, n_tokens);
    }
}

typedef u32s codes_fn(const strip *s, size_t quad, size_t v);

// Adds the extra quads of the token whose block is `x`.
static WF_INLINE void add_splits(u32s dots[STRIP_VECTORS], const strip *s, method m, const long_input *x,
                                 codes_fn *codes) {
    if (SIGNED_CODES || m.run_quads > 1 || !m.splits) return;
    const split_quads *list = s->splits + (x - (const long_input *)s->input);
    wf_prefetch(list, 2 * sizeof *list * STRIP_TOKENS);
    ROLLED for (size_t i = 0; i < list->count; i++) {
        const size_t quad = list->extra[i].quad;
        FOR_STRIP(v) {
            const run_sum run = add_to_run((run_sum){0}, codes(s, quad, v), list->extra[i].quants, 0);
            dots[v] += scale_run(run, s->decoded->multipliers[quad >> m.sub_shift][v]);
        }
    }
}

static WF_INLINE u32s decoded_codes(const strip *s, size_t quad, size_t v) {
    return s->decoded->codes[quad][v];
}

// With VNNI, a tile is over before the CPU would fetch the next one's input and totals by itself.
static WF_INLINE void fetch_next_input(method m, const uint8_t *quants, size_t g, size_t n_tokens) {
    const size_t n_bytes = n_tokens * input_size(m), share = m.long_blocks ? n_bytes / STRIP_GROUPS : n_bytes;
    wf_prefetch_span(quants, n_bytes + g * share, share);
}

static WF_INLINE void fetch_next_totals(const strip *s, size_t token) {
    UNROLLED for (size_t t = STRIP_TOKENS; t < (size_t)2 * STRIP_TOKENS; t++) {
        wf_prefetch_span(s->out, (token + t) * WF_PANEL_ROWS * sizeof(float), STRIP_ROWS * sizeof(float));
    }
}

static WF_INLINE void add_decoded(strip_sums dots, const strip *s, method m, const uint8_t *quants,
                                  size_t first_group, size_t n_groups, size_t n_tokens) {
    ROLLED for (size_t g = 0; g < n_groups; g++) {
        if (TILES_FETCH) fetch_lines(s->fetch, s->fetch_end);
        if (WITH_VNNI) fetch_next_input(m, quants, g, n_tokens);
        add_decoded_group(dots, s, m, quants + g * WF_GROUP, first_group + g, n_tokens);
    }
    if (!m.long_blocks) return;
    UNROLLED for (size_t t = 0; t < n_tokens; t++)
        add_splits(dots[t], s, m, (const long_input *)quants + t, decoded_codes);
}

// Whether the registers can hold a tile's float totals beside its sums.
#define KEEPS_TOTALS (WITH_VNNI && N_REGISTERS >= 32)

static WF_INLINE void add_to_total(vf *kept, float *stored, vf a, vf b) {
    if (KEEPS_TOTALS)
        *kept = vf_fma(a, b, *kept);
    else
        vf_store(stored, vf_fma(a, b, vf_load(stored)));
}

static WF_INLINE uint32_t start_of_dot(method m, const short_input *x) {
    if (WITH_VNNI) return 0; // its one run starts with all of this
    return (uint32_t)(WF_MAGIC_BITS - (m.centred ? 0 : m.offset) * x->sum);
}

static WF_INLINE void add_short_blocks(const strip *s, method m, add_groups_fn *add, size_t token,
                                       size_t n_tokens) {
    const decoded_strip *d = s->decoded;
    float *out = s->out + token * WF_PANEL_ROWS;
    vf totals[STRIP_TOKENS][STRIP_VECTORS];
    FOR_TILE(t, v) if (KEEPS_TOTALS) totals[t][v] = vf_load(out + t * WF_PANEL_ROWS + v * LANES);
    for (size_t g = 0; g < s->n_groups; g++) {
        const short_input *x = (const short_input *)s->input + g * s->n_tokens + token;
        strip_sums dots;
        FOR_TILE(t, v) dots[t][v] = u32s_set(start_of_dot(m, &x[t]));
        add(dots, s, m, (const uint8_t *)x, g, 1, n_tokens);
        FOR_TILE(t, v) {
            float *at = out + t * WF_PANEL_ROWS + v * LANES;
            const vf dot = vf_fma((vf)dots[t][v], vf_set(x[t].scale), vf_set(x[t].bias));
            add_to_total(&totals[t][v], at, dot, d->scales[g][v]);
        }
        if (!m.has_mins) continue;
        FOR_TILE(t, v) {
            float *at = out + t * WF_PANEL_ROWS + v * LANES;
            add_to_total(&totals[t][v], at, vf_set(x[t].scaled_sum), d->min_weights[g][v]);
        }
    }
    FOR_TILE(t, v) if (KEEPS_TOTALS) vf_store(out + t * WF_PANEL_ROWS + v * LANES, totals[t][v]);
}

static WF_INLINE vf scale_of(const uint8_t *x, method m, size_t token) {
    return vf_set(((const long_input *)(x + token * input_size(m)))->scale);
}

static WF_INLINE void add_long_block(const strip *s, method m, add_groups_fn *add, size_t token,
                                     size_t n_tokens) {
    const decoded_strip *d = s->decoded;
    const uint8_t *x = (const uint8_t *)s->input + token * input_size(m);
    strip_sums dots, from_sums;
    FOR_TILE(t, v) dots[t][v] = from_sums[t][v] = u32s_set(0);
    if (m.scaled && m.centred) {
        FOR_TILE(t, v)
        dots[t][v] = u32s_broadcast(x + t * input_size(m) + offsetof(long_input, scaled_start));
    }
    add(dots, s, m, x, 0, STRIP_GROUPS, n_tokens);
    const uint8_t *sums =
        x + (m.sub_shift == 2 ? offsetof(long_input, sums_of_16) : offsetof(long_input, sums_of_32));
    for (size_t i = 0; !m.centred && i < (size_t)STRIP_QUADS / 2 >> m.sub_shift; i++) {
        FOR_TILE(t, v)
        from_sums[t][v] += dot_words(d->sum_weights[i][v], u32s_broadcast(sums + t * input_size(m) + 4 * i));
    }
    const u32s offset_mask = u32s_set(m.has_mins ? 0 : UINT32_MAX);
    float *out = s->out + token * WF_PANEL_ROWS;
    FOR_TILE(t, v) {
        float *at = out + t * WF_PANEL_ROWS + v * LANES;
        const vf dot = to_floats(dots[t][v] + (from_sums[t][v] & offset_mask));
        vf_store(at, vf_fma(vf_mul(dot, scale_of(x, m, t)), d->scales[0][v], vf_load(at)));
    }
    if (!m.has_mins) return;
    FOR_TILE(t, v) {
        float *at = out + t * WF_PANEL_ROWS + v * LANES;
        vf_store(at, vf_fma(vf_mul(to_floats(from_sums[t][v]), scale_of(x, m, t)), d->min_weights[0][v],
                            vf_load(at)));
    }
}

static WF_INLINE void add_strip_tile(const strip *s, method m, add_groups_fn *add, size_t token,
                                     size_t n_tokens) {
    if (WITH_VNNI && n_tokens == STRIP_TOKENS) fetch_next_totals(s, token);
    if (m.long_blocks)
        add_long_block(s, m, add, token, n_tokens);
    else
        add_short_blocks(s, m, add, token, n_tokens);
}

// A decoded strip times all tokens. Only what shapes the inner loop is a constant, so that many types share
// one copy of it.
#define DEFINE_TILES(name, ...)                                                                              \
    static __attribute__((noinline)) void AT_LEVEL(name)(const strip *from, method m) {                      \
        const strip s = *from;                                                                               \
        const method shape = {__VA_ARGS__};                                                                  \
        m.long_blocks = shape.long_blocks, m.run_quads = shape.run_quads;                                    \
        m.centred = shape.centred, m.scaled = shape.scaled;                                                  \
        if (m.centred) m.has_mins = false;                                                                   \
        size_t t = 0;                                                                                        \
        for (; t + STRIP_TOKENS <= s.n_tokens; t += STRIP_TOKENS)                                            \
            add_strip_tile(&s, m, add_decoded, t, STRIP_TOKENS);                                             \
        for (; WITH_VNNI && t + 2 <= s.n_tokens; t += 2) add_strip_tile(&s, m, add_decoded, t, 2);           \
        for (; t < s.n_tokens; t++) add_strip_tile(&s, m, add_decoded, t, 1);                                \
    }

DEFINE_TILES(short_tiles_by_8, .run_quads = 8)
DEFINE_TILES(short_tiles_by_4, .run_quads = 4)
DEFINE_TILES(long_tiles_by_8, .long_blocks = true, .run_quads = 8)
DEFINE_TILES(long_tiles_by_4, .long_blocks = true, .run_quads = 4)
DEFINE_TILES(long_tiles_by_2, .long_blocks = true, .run_quads = 2,
             .centred = CENTRES_RUNS) // all have offsets
DEFINE_TILES(long_tiles_by_1, .long_blocks = true, .run_quads = 1)
DEFINE_TILES(centred_short_tiles, .run_quads = 8, .centred = true)
DEFINE_TILES(centred_tiles_by_8, .long_blocks = true, .run_quads = 8, .centred = true)
DEFINE_TILES(centred_tiles_by_4, .long_blocks = true, .run_quads = 4, .centred = true)
DEFINE_TILES(scaled_tiles, .long_blocks = true, .run_quads = 4, .scaled = true)
DEFINE_TILES(centred_scaled_tiles, .long_blocks = true, .run_quads = 4, .centred = true, .scaled = true)

typedef void tiles_fn(const strip *s, method m);

static WF_INLINE tiles_fn *tiles_for(method m) {
    if (WITH_VNNI && m.scaled) return m.centred ? AT_LEVEL(centred_scaled_tiles) : AT_LEVEL(scaled_tiles);
    if (CENTRES_RUNS && m.centred && !m.long_blocks) return AT_LEVEL(centred_short_tiles);
    if (CENTRES_RUNS && m.centred && m.run_quads >= 4)
        return m.run_quads == 8 ? AT_LEVEL(centred_tiles_by_8) : AT_LEVEL(centred_tiles_by_4);
    if (!m.long_blocks) return m.run_quads == 8 ? AT_LEVEL(short_tiles_by_8) : AT_LEVEL(short_tiles_by_4);
    if (m.run_quads >= 4) return m.run_quads == 8 ? AT_LEVEL(long_tiles_by_8) : AT_LEVEL(long_tiles_by_4);
    return m.run_quads == 2 ? AT_LEVEL(long_tiles_by_2) : AT_LEVEL(long_tiles_by_1);
}
