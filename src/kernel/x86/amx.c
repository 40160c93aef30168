// AMX. Tiles multiply 16 tokens at a time; gemv and the tokens left over use AVX-512 VNNI on the same panels.
#define WF_LEVEL avx512
#include "kernel/x86/vector_512.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/x86/q8_vnni.h"
#include "kernel/x86/tiles.h"

enum { TILE_ROWS = 16, INPUT_TILE = 4 };

// Tiles 0 to 3 are the sums of 16 tokens by 16 rows, 4 is the input, and 5 to 7 take turns with the weights.
static const tile_config TILES = {.palette = 1,
                                  .row_bytes = {64, 64, 64, 64, WF_GROUP, 64, 64, 64},
                                  .n_rows = {16, 16, 16, 16, 16, QUADS, QUADS, QUADS}};

typedef struct {
    _Alignas(64) int32_t dots[TILE_ROWS][GEMM_ROWS];
} tile_sums;

#define MULTIPLY(v, weight_tile)                                                                             \
    do {                                                                                                     \
        const weight_group *w = (const weight_group *)p->panels[(v) / PANEL_VECTORS] + g;                    \
        TILE_LOAD(weight_tile, w->quads[0][(v) % PANEL_VECTORS * LANES], sizeof w->quads[0]);                \
        TILE_ZERO(v);                                                                                        \
        TILE_ADD_DOT(v, INPUT_TILE, weight_tile);                                                            \
    } while (0)

static WF_INLINE void start_group(const wf_product *p, size_t g, const plain_group *x) {
    TILE_LOAD(INPUT_TILE, x->quads, sizeof *x);
    MULTIPLY(0, 5);
    MULTIPLY(1, 6);
    MULTIPLY(2, 7);
    MULTIPLY(3, 5);
}

static WF_INLINE void store_sums(tile_sums *out) {
    TILE_STORE(0, &out->dots[0][0], sizeof out->dots[0]);
    TILE_STORE(1, &out->dots[0][16], sizeof out->dots[0]);
    TILE_STORE(2, &out->dots[0][32], sizeof out->dots[0]);
    TILE_STORE(3, &out->dots[0][48], sizeof out->dots[0]);
}

static WF_INLINE void finish_group(const wf_product *p, size_t g, size_t token, const tile_sums *sums) {
    const size_t n_tokens = p->n_tokens;
    const plain_group *x = (const plain_group *)p->input + g * n_tokens + token;
    float *out = p->out;
    vf scales[GEMM_VECTORS];
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
        const weight_group *w = (const weight_group *)p->panels[v / PANEL_VECTORS] + g;
        scales[v] = vf_load_f16(w->scales + v % PANEL_VECTORS * LANES);
    }
    for (size_t t = 0; t < TILE_ROWS; t++) {
        const group_terms terms = x[t].terms;
        const vi start = vi_set(terms.start);
        wf_prefetch(x + t, TILE_ROWS * sizeof *x);
        UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
            float *total = output_vector(out, n_tokens, token + t, v);
            const vi sum = vi_add(vi_load(&sums->dots[t][v * LANES]), start);
            vf_store(total, add_group(vf_load(total), sum, terms, scales[v]));
        }
    }
}

// The float step is the bottleneck, so each group's runs while the tiles work on the next.
static void add_tile_products(const wf_product *p, size_t first_group, size_t end_group, size_t token) {
    const plain_group *x = (const plain_group *)p->input + token;
    tile_sums sums;
    start_group(p, first_group, x + first_group * p->n_tokens);
    for (size_t g = first_group; g < end_group; g++) {
        store_sums(&sums);
        if (g + 1 < end_group) start_group(p, g + 1, x + (g + 1) * p->n_tokens);
        for (size_t at = 0; token == 0 && at < sizeof(weight_group); at += 64)
            for (size_t i = 0; i < WF_GEMM_PANELS; i++)
                wf_prefetch_far(p->panels[i], (g + PASS_GROUPS) * sizeof(weight_group) + at);
        finish_group(p, g, token, &sums);
    }
}

static void gemm_q8_0_amx(const wf_product *p) {
    const size_t n_groups = p->n_cols / WF_GROUP, n_tiled = p->n_tokens / TILE_ROWS * TILE_ROWS;
    if (n_tiled == 0) {
        gemm_q8_0_avx512(p);
        return;
    }
    clear_output(p);
    TILE_CONFIGURE(&TILES);
    for (size_t first = 0; first < n_groups; first += PASS_GROUPS)
        for (size_t t = 0; t < n_tiled; t += TILE_ROWS)
            add_tile_products(p, first, wf_min(first + PASS_GROUPS, n_groups), t);
    TILE_RELEASE();
    if (n_tiled < p->n_tokens) add_vnni_products(p, n_tiled);
}

void wf_fill_amx(wf_kernels *k) {
    static const wf_matmul q8_0 = Q8_0_VNNI_WITH(gemm_q8_0_amx);
    k->matmul[WF_Q8_0] = &q8_0;
}
