// The arithmetic that the types of block_types.h share.
//
// It works on a strip of two vectors of rows by 256 columns. The columns go in runs: a few quads whose
// products are summed first, and then join the block's sum with their sub-scale. Codes are unsigned, and the
// offset that made them so comes out through the sums of the activations, as a type's minimums do, or through
// the runs' starts.
#pragma once

#include "kernel/simd/block_input.h"
#include "kernel/simd/integers.h"

enum {
    STRIP_VECTORS = 2,
    STRIP_ROWS = STRIP_VECTORS * LANES,
    STRIP_GROUPS = WF_LONG_GROUP / WF_GROUP,
    GROUP_QUADS = WF_GROUP / 4,
    STRIP_QUADS = WF_LONG_GROUP / 4,
    STRIP_TOKENS = LANES == 16 || WITH_VNNI ? 6 : 4,
};

// Whether tiles fetch the coming weights between their products. Otherwise that is done while a strip is
// decoded, as it always is for the codebook types.
#define TILES_FETCH (!SIGNED_CODES)

#define FOR_STRIP(v) UNROLLED for (size_t v = 0; (v) < STRIP_VECTORS; (v)++)
#define FOR_TILE(t, v) UNROLLED for (size_t t = 0; (t) < n_tokens; (t)++) FOR_STRIP(v)

// Runs

#define CENTRES_RUNS (!SIGNED_CODES)

#ifdef MAX_DOT_CODE
typedef u32s run_sum;

static WF_INLINE size_t longest_run(int max_code) { return max_code ? GROUP_QUADS : 0; }
static WF_INLINE run_sum add_to_run(run_sum run, u32s codes, const uint8_t *quants, size_t j) {
    return (u32s)vi_add_quad((vi)run, (vi)codes, quants, j);
}
static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    return (u32s)((i32s)(which ? pair : pair << 16) >> 16);
}
enum { MULTIPLIER_HALVES = 1 }; // of a lane, that hold it
static WF_INLINE u32s scale_run(run_sum run, u32s multiplier) { return run * multiplier; }
static WF_INLINE u32s widen_run(run_sum run) { return run; }
static WF_INLINE run_sum lower_run(run_sum run, int n_bits) { return (run_sum)((i32s)run >> n_bits); }
#else
// Without a dot instruction, a run is as many quads as cannot overflow sums of 16 bits.
#define MAX_DOT_CODE 127
#if !SIGNED_CODES
#define PAIRS_PRODUCTS
#endif
typedef u16s run_sum;

static WF_INLINE size_t longest_run(int max_code) {
    const int fits = INT16_MAX / (2 * 127 * max_code);
    return fits >= 8 ? 8 : fits >= 4 ? 4 : fits >= 2 ? 2 : 1;
}

static WF_INLINE run_sum add_to_run(run_sum run, u32s codes, const uint8_t *quants, size_t j) {
    return run + (u16s)vi_dot_bytes((vi)codes, (vi)u32s_broadcast(quants + 4 * j));
}

static WF_INLINE u32s multiplier_of(u32s pair, size_t which) {
    return shuffle_bytes(pair, first_byte_of_lanes() + (which ? 0x03020302 : 0x01000100));
}

enum { MULTIPLIER_HALVES = 2 };
static WF_INLINE u32s scale_run(run_sum run, u32s multiplier) { return dot_words((u32s)run, multiplier); }
static WF_INLINE u32s widen_run(run_sum run) { return dot_words((u32s)run, u32s_set(0x00010001)); }
static WF_INLINE run_sum lower_run(run_sum run, int n_bits) { return (run_sum)((i16s)run >> n_bits); }
#endif

// From byte `index` of each lane, which is under 128.
static WF_INLINE u32s small_multiplier_of(u32s quad, size_t index) {
    const u32s places = first_byte_of_lanes() + EACH_BYTE((uint32_t)index);
    return shuffle_bytes(quad, places | (MULTIPLIER_HALVES == 2 ? 0x80008000 : 0x80808000));
}

// Strips

// Fetches the same stretch of several panels, a line of each in turn. A core reads memory a fifth faster
// while several streams advance at once than if they take turns by the block.
typedef struct {
    const void *const *panels;
    size_t n_panels, next, at, step;
} panel_fetcher;

static WF_INLINE void fetch_from_next_panel(panel_fetcher *f) {
    wf_prefetch(f->panels[f->next], f->at);
    f->next = f->next + 1 == f->n_panels ? 0 : f->next + 1;
    f->at += f->step;
}

typedef struct {
    u32s codes[STRIP_QUADS][STRIP_VECTORS];
    u32s multipliers[16][STRIP_VECTORS]; // the sub-scales
    u32s sum_weights[8][STRIP_VECTORS];  // pairs for the input's sums: sub-minimums, or -offset * sub-scales
    vf scales[STRIP_GROUPS][STRIP_VECTORS], min_weights[STRIP_GROUPS][STRIP_VECTORS]; // of each block
} decoded_strip;

typedef struct {
    decoded_strip *decoded;
    const uint8_t *words; // of the strip's first row, in its first block
    size_t row, n_groups;
    const void *input;         // the first token's first block
    const split_quads *splits; // and its list, if the input has them
    const uint16_t *points;    // of a codebook type, where they were found in advance
    size_t n_tokens;
    float *out;
    fetcher *fetch;              // at the strip's share of a coming block
    size_t fetch_end;            // of that share
    panel_fetcher *fetch_panels; // in its place, for tiles that multiply straight from the panels
} strip;

// What the arithmetic needs to know of a type.
typedef struct {
    bool long_blocks, has_mins;
    bool splits;  // its codes are so large that the input comes with split_quads
    bool centred; // the input has the starts of its runs; see centred_input
    bool scaled;  // its decoded codes include their sub-scales, so a block is one run
    int offset;
    size_t run_quads, sub_shift; // a sub-scale covers 1 << sub_shift quads
} method;

static WF_INLINE size_t input_size(method m) {
    return !m.long_blocks ? sizeof(short_input) : m.centred ? sizeof(centred_input) : sizeof(long_input);
}

// Tiles: the strip's rows by a few tokens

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
