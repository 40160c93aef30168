// AMX: a second gemm for every quantised type, on the panels and the input of AVX-512 with VNNI.
//
// Tiles cannot apply a sub-scale, so weights are decoded with theirs applied. Q2_K's and Q3_K's then still
// fit a byte, and the other types with blocks of 256 take two planes of bytes.
#define WF_LEVEL amx
#include "kernel/x86/vector_512.h"

#include "kernel/x86/vnni.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_strips.h"
#include "kernel/x86/amx_steps.h"
#include "kernel/x86/q8_layout.h"

typedef u32s plane[STRIP_QUADS][STRIP_VECTORS];

// Each of these leaves the low plane in place of the strip's codes.
typedef void fold_fn(decoded_strip *d, plane high, const method *m);

// The planes are the bytes of each weight's 16 bits.
static void fold_by_bytes(decoded_strip *d, plane high, const method *m) {
    const size_t sub_shift = m->sub_shift;
    const uint16_t offset = (uint16_t)m->offset;
    ROLLED for (size_t first = 0; first < STRIP_QUADS; first += 4) FOR_STRIP(v) {
        const u16s scale =
            (u16s)shuffle_bytes(d->multipliers[first >> sub_shift][v], first_byte_of_lanes() + 0x01000100);
        const u16s start = scale * offset;
        UNROLLED for (size_t j = first; j < first + 4; j++) {
            const vi codes = (vi)d->codes[j][v];
            const u16s even = (u16s)vi_dot_bytes(codes, (vi)(scale & 0xFF)) - start;
            const u16s odd = (u16s)vi_dot_bytes(codes, (vi)(scale << 8)) - start;
            d->codes[j][v] = (u32s)((even & 0xFF) | odd << 8);
            high[j][v] = (u32s)(even >> 8 | (odd & 0xFF00));
        }
    }
}

enum { HALF_SCALE_BITS = 3 };

// Q4_K's codes times either half of a sub-scale fit a byte, which takes a quarter of those instructions.
static void fold_by_scales(decoded_strip *d, plane high, const method *m) {
    (void)m;
    ROLLED for (size_t g = 0; g < STRIP_GROUPS; g++) FOR_STRIP(v) {
        const u16s scale = (u16s)shuffle_bytes(d->multipliers[g][v], first_byte_of_lanes() + 0x01000100);
        UNROLLED for (size_t j = g * GROUP_QUADS; j < (g + 1) * GROUP_QUADS; j++) {
            const u16s codes = (u16s)d->codes[j][v];
            d->codes[j][v] = (u32s)(codes * (scale & ((1 << HALF_SCALE_BITS) - 1)));
            high[j][v] = (u32s)(codes * (scale >> HALF_SCALE_BITS));
        }
    }
}

// What a type adds to the shared loop.
typedef struct {
    method method;
    size_t strip_bytes;
    void (*decode)(const strip *s);
    fold_fn *fold; // NULL for one plane
    steps_fn *steps;
    bool stores_codes;   // as a plane, so that tiles read the panel itself
    bool decode_fetches; // the coming weights
} tiled_type;

static void multiply(const wf_product *p, const tiled_type *type) {
    const method *m = &type->method;
    const size_t input_bytes = p->n_tokens * input_size(*m) * (m->long_blocks ? 1 : STRIP_GROUPS);
    decoded_strip decoded;
    plane high;
    step steps[2];
    steps[1].n_tokens = 0;
    pipeline line = {
        .ahead = &steps[0],
        .behind = &steps[1],
        .weights = {.low = (const uint8_t *)decoded.codes,
                    .high = (const uint8_t *)high,
                    .group_bytes = type->stores_codes ? sizeof(weight_group) : sizeof(plane) / STRIP_GROUPS,
                    .high_shift = type->fold == fold_by_scales ? HALF_SCALE_BITS : 8},
        .n_tokens = p->n_tokens,
        .n_tiles = wf_div_up(p->n_tokens, TILE_ROWS)};
    const size_t n_quarters = line.n_tiles * (m->long_blocks ? QUARTERS : STRIP_GROUPS);
    fetcher fetch = {.step = wf_round_up(wf_div_up(type->strip_bytes, n_quarters), 64)};
    strip s = {.decoded = &decoded, .n_tokens = p->n_tokens, .fetch = &fetch};
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
    configure_tiles(&line, m->long_blocks);
    for (size_t k = 0; k * WF_LONG_GROUP < p->n_cols; k++) {
        s.n_groups = wf_min(STRIP_GROUPS, p->n_cols / WF_GROUP - k * STRIP_GROUPS);
        s.input = (const uint8_t *)p->input + k * input_bytes;
        for (size_t i = 0; i < p->n_panels; i++) {
            fetch.base = s.words = (const uint8_t *)p->panels[i] + k * type->strip_bytes;
            fetch.at = type->strip_bytes;
            s.fetch_end = type->decode_fetches ? 0 : 2 * type->strip_bytes;
            s.out = p->out + i * p->n_tokens * WF_PANEL_ROWS;
            type->decode(&s);
            if (type->fold) type->fold(&decoded, high, m);
            if (type->stores_codes) line.weights.low = s.words;
            type->steps(&line, &s);
        }
    }
    type->steps(&line, NULL);
    TILE_RELEASE(); // or the system would save 8 KiB of tiles at each switch of threads
}

static WF_INLINE fold_fn *fold_for(wf_type type) {
    if (!wf_has_long_blocks(type) || method_of(type).scaled) return NULL;
    return type == WF_Q4_K ? fold_by_scales : fold_by_bytes;
}

#define DEFINE_GEMM(name, type, n_values, n_points, ...)                                                     \
    static void decode_##name(const strip *s) { decode_strip(s, type); }                                     \
    static void gemm_##name##_amx(const wf_product *p) {                                                     \
        multiply(p, &(tiled_type){.method = method_of(type),                                                 \
                                  .strip_bytes = strip_bytes(type),                                          \
                                  .decode = decode_##name,                                                   \
                                  .fold = fold_for(type),                                                    \
                                  .steps = steps_for(method_of(type)),                                       \
                                  .decode_fetches = (n_points) > 0});                                        \
    }
WF_BLOCK_TYPES(DEFINE_GEMM)

#define SAME_PLACE(field) (offsetof(plain_group, terms.field) == offsetof(short_input, field))
_Static_assert(sizeof(plain_group) == sizeof(short_input) && SAME_PLACE(start) && SAME_PLACE(scale) &&
                   SAME_PLACE(bias),
               "Q8_0's input is read as that of a centred type");

static void decode_q8_0(const strip *s) {
    for (size_t g = 0; g < s->n_groups; g++) {
        const weight_group *w = (const weight_group *)s->words + g;
        FOR_STRIP(v) s->decoded->scales[g][v] = vf_load_f16(w->scales + v * LANES);
    }
}

static void gemm_q8_0_amx(const wf_product *p) {
    multiply(p, &(tiled_type){.method = {.centred = true},
                              .strip_bytes = STRIP_GROUPS * sizeof(weight_group),
                              .decode = decode_q8_0,
                              .steps = short_steps,
                              .stores_codes = true});
}

#define FILL_GEMM(name, type, ...) k->tile_gemm[type] = (wf_tile_gemm){WF_SLOT(gemm_##name##_amx), 0};

void wf_fill_amx(wf_kernels *k) {
    FILL_GEMM(q8_0, WF_Q8_0, 32)
    WF_BLOCK_TYPES(FILL_GEMM)
}
