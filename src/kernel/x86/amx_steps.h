// The product of AMX's tiles and its float step, for every quantised type.
//
// A step multiplies up to 16 tokens by a panel's 32 rows, in four quarters. With blocks of 256, a quarter is
// 64 columns, and the block's whole sum stays in the tiles. With blocks of 32, a quarter is one block. Sums
// leave the tiles only through memory, and late, so each quarter is followed by a quarter of the float step
// of the step before. The tiles and the vector units then work at the same time.
#pragma once

#include "kernel/simd/block_tiles.h"
#include "kernel/x86/tiles.h"

enum { TILE_ROWS = 16, QUARTERS = 4, QUAD_BYTES = WF_PANEL_ROWS * 4, MAX_MIN_PAIRS = 8 };

// Tiles 0 to 3 are sums. Tiles have no renaming, so three take turns with the weights.
enum { INPUT_TILE = 4, WEIGHTS_A, WEIGHTS_B, WEIGHTS_C };

// What shapes the loops. A type without minimums has a centred input.
typedef struct {
    bool long_blocks, two_planes;
    size_t n_mins; // in a block
} step_shape;

// A panel's 256 columns, as [quad][row] of four bytes. A weight is low + (high << high_shift), where the low
// plane is unsigned and the high one signed.
typedef struct {
    const uint8_t *low, *high;
    size_t group_bytes; // from one 32 columns of a plane to the next
    uint32_t high_shift;
} planes;

// All that the float step needs, since the next strip may have been decoded by then.
typedef struct {
    u32s sums[QUARTERS][TILE_ROWS][STRIP_VECTORS]; // of each short block, or of each plane
    vf scales[QUARTERS][STRIP_VECTORS], min_weights[QUARTERS][STRIP_VECTORS];
    u32s sub_mins[MAX_MIN_PAIRS][STRIP_VECTORS];
    const uint8_t *input; // the first token's first block
    float *out;
    size_t n_tokens, n_blocks;
} step;

typedef struct {
    step *ahead, *behind; // in the tiles, and in its float step
    planes weights;
    size_t n_tokens, n_tiles;
} pipeline;

static WF_INLINE size_t token_bytes(step_shape shape) {
    return input_size((method){.long_blocks = shape.long_blocks, .centred = shape.n_mins == 0});
}

// Tokens are shared evenly among the tiles, so one configuration serves all and none are left over. A tile
// with a token fewer also multiplies the next one's first, and the last tile is always full.
static WF_INLINE size_t first_token(const pipeline *p, size_t tile) {
    return tile * p->n_tokens / p->n_tiles;
}

static WF_INLINE void configure_tiles(const pipeline *p, bool long_blocks) {
    const size_t n_rows = wf_div_up(p->n_tokens, p->n_tiles),
                 n_cols = long_blocks ? WF_LONG_GROUP / QUARTERS : WF_GROUP;
    tile_config config = {.palette = 1};
    for (size_t i = 0; i <= WEIGHTS_C; i++) {
        config.row_bytes[i] = (uint16_t)(i == INPUT_TILE ? n_cols : sizeof(u32s));
        config.n_rows[i] = (uint8_t)(i <= INPUT_TILE ? n_rows : n_cols / 4);
    }
    TILE_CONFIGURE(&config);
}

// The float step

static WF_INLINE void finish_short(const step *s, step_shape shape, size_t block_bytes, size_t first,
                                   size_t end) {
    const size_t n_blocks = s->n_blocks;
    vf scales[QUARTERS][STRIP_VECTORS];
    UNROLLED for (size_t b = 0; b < QUARTERS; b++) FOR_STRIP(v) scales[b][v] = s->scales[b][v];
    for (size_t t = first; t < end; t++) {
        float *out = s->out + t * WF_PANEL_ROWS;
        vf totals[STRIP_VECTORS];
        FOR_STRIP(v) totals[v] = vf_load(out + v * LANES);
        UNROLLED for (size_t b = 0; b < QUARTERS; b++) {
            if (b >= n_blocks) continue;
            const short_input *x = (const short_input *)(s->input + b * block_bytes) + t;
            const u32s start = u32s_set(shape.n_mins ? WF_MAGIC_BITS : x->start);
            FOR_STRIP(v) {
                const vf dot = vf_fma((vf)(s->sums[b][t][v] + start), vf_set(x->scale), vf_set(x->bias));
                totals[v] = vf_fma(dot, scales[b][v], totals[v]);
                if (shape.n_mins) totals[v] = vf_fma(vf_set(x->scaled_sum), s->min_weights[b][v], totals[v]);
            }
        }
        FOR_STRIP(v) vf_store(out + v * LANES, totals[v]);
    }
}

static WF_INLINE void finish_long(const step *s, step_shape shape, uint32_t high_shift, size_t first,
                                  size_t end) {
    for (size_t t = first; t < end; t++) {
        const long_input *x = (const long_input *)(s->input + t * token_bytes(shape));
        const int16_t *sums = shape.n_mins == WF_COUNT(x->sums_of_16) ? x->sums_of_16 : x->sums_of_32;
        float *out = s->out + t * WF_PANEL_ROWS;
        vf totals[STRIP_VECTORS];
        FOR_STRIP(v) {
            u32s dot = s->sums[0][t][v], min_dot = {0};
            if (shape.two_planes) dot += s->sums[1][t][v] << u32s_set(high_shift);
            if (!shape.two_planes && !shape.n_mins) dot += x->scaled_start;
            totals[v] =
                vf_fma(vf_mul(to_floats(dot), vf_set(x->scale)), s->scales[0][v], vf_load(out + v * LANES));
            if (!shape.n_mins) continue;
            UNROLLED for (size_t i = 0; i < shape.n_mins / 2; i++)
                ADD_WORD_DOTS(min_dot, s->sub_mins[i][v], u32s_broadcast(sums + 2 * i));
            totals[v] = vf_fma(vf_mul(to_floats(min_dot), vf_set(x->scale)), s->min_weights[0][v], totals[v]);
        }
        FOR_STRIP(v) vf_store(out + v * LANES, totals[v]);
    }
}

static WF_INLINE void finish_quarter(const pipeline *p, step_shape shape, size_t q) {
    const step *s = p->behind;
    const size_t first = q * s->n_tokens / QUARTERS, end = (q + 1) * s->n_tokens / QUARTERS;
    if (first == end) return;
    if (shape.long_blocks)
        finish_long(s, shape, p->weights.high_shift, first, end);
    else
        finish_short(s, shape, p->n_tokens * sizeof(short_input), first, end);
}

// The tiles. An instruction holds the numbers of its tiles, so these are macros over a pair of sums.

#define CLEAR_PAIR(sums)                                                                                     \
    do {                                                                                                     \
        TILE_ZERO(sums);                                                                                     \
        TILE_ZERO((sums) + 1);                                                                               \
    } while (0)

#define MULTIPLY_PAIR(add_dot, sums, left, right, quads)                                                     \
    do {                                                                                                     \
        TILE_LOAD(left, quads, QUAD_BYTES);                                                                  \
        add_dot(sums, INPUT_TILE, left);                                                                     \
        TILE_LOAD(right, (quads) + sizeof(u32s), QUAD_BYTES);                                                \
        add_dot((sums) + 1, INPUT_TILE, right);                                                              \
    } while (0)

#define STORE_PAIR(sums, out)                                                                                \
    do {                                                                                                     \
        TILE_STORE(sums, &(out)[0][0], sizeof(out)[0]);                                                      \
        TILE_STORE((sums) + 1, &(out)[0][1], sizeof(out)[0]);                                                \
    } while (0)

static WF_INLINE void start_long_quarter(const pipeline *p, step_shape shape, size_t q) {
    const uint8_t *x = p->ahead->input + q * (WF_LONG_GROUP / QUARTERS);
    const size_t at = q * (STRIP_GROUPS / QUARTERS) * p->weights.group_bytes;
    if (q == 0) CLEAR_PAIR(0);
    if (q == 0 && shape.two_planes) CLEAR_PAIR(2);
    TILE_LOAD(INPUT_TILE, x, token_bytes(shape));
    MULTIPLY_PAIR(TILE_ADD_DOT, 0, WEIGHTS_A, WEIGHTS_B, p->weights.low + at);
    if (shape.two_planes) MULTIPLY_PAIR(TILE_ADD_SIGNED_DOT, 2, WEIGHTS_C, WEIGHTS_A, p->weights.high + at);
    UNROLLED for (size_t t = 0; t < TILE_ROWS; t++) wf_prefetch(x, (TILE_ROWS + t) * token_bytes(shape));
}

// The two pairs of sums take turns, so that a block need not wait until the last one is stored.
static WF_INLINE void start_short_quarter(const pipeline *p, size_t first_block, size_t q) {
    enum { TILE_BYTES = TILE_ROWS * sizeof(short_input) };
    const uint8_t *x = p->ahead->input + q * p->n_tokens * sizeof(short_input);
    const uint8_t *quads = p->weights.low + (first_block + q) * p->weights.group_bytes;
    TILE_LOAD(INPUT_TILE, x, sizeof(short_input));
    if (q % 2 == 0) {
        CLEAR_PAIR(0);
        MULTIPLY_PAIR(TILE_ADD_DOT, 0, WEIGHTS_A, WEIGHTS_B, quads);
    } else {
        CLEAR_PAIR(2);
        MULTIPLY_PAIR(TILE_ADD_DOT, 2, WEIGHTS_C, WEIGHTS_A, quads);
    }
    wf_prefetch_span(x, TILE_BYTES, TILE_BYTES);
}

static WF_INLINE void store_sums(step *s, size_t index) {
    if (index % 2 == 0)
        STORE_PAIR(0, s->sums[index]);
    else
        STORE_PAIR(2, s->sums[index]);
}

// Steps

static WF_INLINE void describe_step(pipeline *p, const strip *from, step_shape shape, size_t first_block,
                                    size_t tile) {
    step *s = p->ahead;
    const size_t token = first_token(p, tile);
    s->input = (const uint8_t *)from->input + (first_block * p->n_tokens + token) * token_bytes(shape);
    s->out = from->out + token * WF_PANEL_ROWS;
    s->n_tokens = first_token(p, tile + 1) - token;
    s->n_blocks = shape.long_blocks ? 1 : wf_min(QUARTERS, from->n_groups - first_block);
    if (tile >= 2) return; // both steps have these blocks' scales by now
    const size_t n_bytes = (shape.long_blocks ? 1 : QUARTERS) * sizeof s->scales[0];
    memcpy(s->scales, from->decoded->scales + first_block, n_bytes);
    if (shape.n_mins) memcpy(s->min_weights, from->decoded->min_weights + first_block, n_bytes);
    if (shape.n_mins > 1)
        memcpy(s->sub_mins, from->decoded->sum_weights, shape.n_mins / 2 * sizeof s->sub_mins[0]);
}

static WF_INLINE void run_step(pipeline *p, const strip *from, step_shape shape, size_t first_block) {
    step *s = p->ahead;
    ROLLED for (size_t q = 0; q < QUARTERS; q++) {
        const bool has_block = !shape.long_blocks && q < s->n_blocks;
        if (shape.long_blocks) start_long_quarter(p, shape, q);
        if (has_block) start_short_quarter(p, first_block, q);
        fetch_lines(from->fetch, from->fetch_end);
        finish_quarter(p, shape, q);
        if (has_block) store_sums(s, q);
    }
    if (shape.long_blocks) store_sums(s, 0);
    if (shape.two_planes) store_sums(s, 1);
    p->ahead = p->behind;
    p->behind = s;
}

// Multiplies a strip by all tokens, but leaves the last float step to the next call. One without a strip does
// only that.
static WF_INLINE void run_steps(pipeline *p, const strip *s, step_shape shape) {
    if (!s) {
        ROLLED for (size_t q = 0; q < QUARTERS; q++) finish_quarter(p, shape, q);
        return;
    }
    for (size_t block = 0; block < (shape.long_blocks ? 1 : s->n_groups); block += QUARTERS)
        for (size_t tile = 0; tile < p->n_tiles; tile++) {
            describe_step(p, s, shape, block, tile);
            run_step(p, s, shape, block);
        }
}

typedef void steps_fn(pipeline *p, const strip *s);

#define DEFINE_STEPS(name, ...)                                                                              \
    static void name(pipeline *p, const strip *s) { run_steps(p, s, (step_shape){__VA_ARGS__}); }

DEFINE_STEPS(short_steps, .n_mins = 0)
DEFINE_STEPS(short_steps_with_mins, .n_mins = 1)
DEFINE_STEPS(one_plane_steps, .long_blocks = true)
DEFINE_STEPS(one_plane_steps_with_mins, .long_blocks = true, .n_mins = 16)
DEFINE_STEPS(two_plane_steps, .long_blocks = true, .two_planes = true)
DEFINE_STEPS(two_plane_steps_with_mins, .long_blocks = true, .two_planes = true, .n_mins = 8)

static WF_INLINE steps_fn *steps_for(method m) {
    if (!m.long_blocks) return m.has_mins ? short_steps_with_mins : short_steps;
    if (m.scaled) return m.has_mins ? one_plane_steps_with_mins : one_plane_steps;
    return m.has_mins ? two_plane_steps_with_mins : two_plane_steps;
}
