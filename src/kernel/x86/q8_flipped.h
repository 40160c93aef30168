// Q8_0 products without VNNI, in three instructions for each vector where the usual ways take four.
//
// maddubs multiplies unsigned by signed bytes and adds them in pairs, which fit 16 bits if the unsigned ones
// are the activations' magnitudes. Their signs then have to go somewhere. The first of a pair goes into the
// madd that widens the sum. The second, where it differs, goes into its weight, as the complement ~w = -w -
// 1, which unlike -w always fits a byte. The -1 adds that quant to every row alike, and the sum's start
// undoes it.
//
// A quad has two pairs, and so its weights have four variants. Gemm writes them all out once for a block of
// tokens, and each token reads the one that it needs, which costs no arithmetic.
#pragma once

#include "kernel/x86/q8_gemv.h"

// What turns a quad of packed weights, which are offset by 128, into each variant.
static const uint8_t COMPLEMENTS[VARIANTS][4] = {
    {0x80, 0x80, 0x80, 0x80}, {0x80, 0x7F, 0x80, 0x80}, {0x80, 0x80, 0x80, 0x7F}, {0x80, 0x7F, 0x80, 0x7F}};

static WF_INLINE vi add_variant(vi sum, vi variant, vi magnitudes, vi signs) {
    sum = vi_add(sum, vi_dot_words(vi_dot_bytes(magnitudes, variant), signs));
    PIN(sum);
    return sum;
}

static WF_INLINE void add_flipped_quad(vi sums[PANEL_VECTORS], const weight_group *w, const void *input_group,
                                       int j) {
    const flipped_group *x = input_group;
    const vi complement = broadcast_quad(COMPLEMENTS[x->variants[j] / VARIANT_BYTES]);
    const vi magnitudes = broadcast_quad(x->magnitudes[j]), signs = broadcast_quad(x->signs[j]);
    UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) sums[v] =
        add_variant(sums[v], vi_xor(vi_load(w->quads[j][v * LANES]), complement), magnitudes, signs);
}

static void AT_LEVEL(gemv_q8_0)(const wf_product *p) {
    gemv_q8_0(p, add_flipped_quad, sizeof(flipped_group), offsetof(flipped_group, terms));
}

typedef struct {
    _Alignas(64) uint8_t quads[QUADS][VARIANTS * VARIANT_BYTES];
    float scales[GEMM_ROWS];
} group_variants;

enum { GROUP_LINES = sizeof(weight_group) / 64 };

static WF_INLINE void write_variants(group_variants *out, const weight_group *w, size_t first_row) {
    UNROLLED for (int j = 0; j < QUADS; j++) {
        UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES) {
            const vi weights = vi_load(w->quads[j][r]);
            UNROLLED for (size_t f = 0; f < VARIANTS; f++)
                vi_store(&out->quads[j][f * VARIANT_BYTES + (first_row + r) * 4],
                         vi_xor(weights, broadcast_quad(COMPLEMENTS[f])));
        }
    }
    UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES)
        vf_store(out->scales + first_row + r, vf_load_f16(w->scales + r));
}

static WF_INLINE void add_token(float *out, size_t n_tokens, const group_variants *w,
                                const flipped_group *x) {
    vi sums[GEMM_VECTORS];
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) sums[v] = vi_set(x->terms.start);
    UNROLLED for (int j = 0; j < QUADS; j++) {
        const uint8_t *variants = w->quads[0] + x->variants[j];
        __asm__(
            ""
            : "+r"(variants)); // with an index in the address, Intel cores split each load off its multiply
        const vi magnitudes = broadcast_quad(x->magnitudes[j]), signs = broadcast_quad(x->signs[j]);
        UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) sums[v] = add_variant(
            sums[v], vi_load(variants + j * sizeof w->quads[0] + v * sizeof(vi)), magnitudes, signs);
    }
    const group_terms terms = x->terms;
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
        float *total = output_vector(out, n_tokens, 0, v);
        vf_store(total, add_group(vf_load(total), sums[v], terms, vf_load(w->scales + v * LANES)));
    }
}

static void AT_LEVEL(gemm_q8_0)(const wf_product *p) {
    const size_t n_tokens = p->n_tokens, n_groups = p->n_cols / WF_GROUP;
    const size_t lines_per_token = wf_div_up(GROUP_LINES, n_tokens);
    const flipped_group *x = p->input;
    float *out = p->out;
    group_variants variants;
    clear_output(p);
    for (size_t g = 0; g < n_groups; g++) {
        const weight_group *w[WF_GEMM_PANELS];
        UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++) {
            w[i] = (const weight_group *)p->panels[i] + g;
            write_variants(&variants, w[i], i * WF_PANEL_ROWS);
        }
        for (size_t t = 0, line = 0; t < n_tokens; t++, x++) {
            // The coming weights are fetched a few lines at a time, since a burst would stall the loop.
            for (size_t n = lines_per_token; line < GROUP_LINES && n > 0; n--, line++) {
                UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++)
                    wf_prefetch_far(w[i], GEMV_LEAD + line * 64);
            }
            wf_prefetch(x, 16 * sizeof *x);
            wf_prefetch(x, 16 * sizeof *x + 64);
            add_token(out + t * WF_PANEL_ROWS, n_tokens, &variants, x);
        }
    }
}

static const wf_matmul Q8_0_FLIPPED = {&wf_input_flipped, WF_SLOT(wf_pack_q8_0_x86), wf_unpack_q8_0_x86,
                                       LEVEL_SLOT(gemv_q8_0), LEVEL_SLOT(gemm_q8_0)};
