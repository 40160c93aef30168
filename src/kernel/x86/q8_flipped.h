// Q8_0 products without VNNI, in three instructions for each vector.
//
// maddubs adds two products of an unsigned and a signed byte, and saturates at 16 bits. With weights of 0 to
// 255 that cannot happen if the two activations have opposite signs. So where they do not, rounding negates
// the second, and the product takes the complement of its weight: (255 - u) * -a = u * a - 255 * a. The last
// term is the same for all rows, and is folded into the sum's start.
//
// A quad has two pairs, and so its weights have four variants. Gemm writes them all out once for a block of
// tokens, and each token loads the one that it needs, which costs no arithmetic.
#pragma once

#include "kernel/x86/q8_gemv.h"

enum { VARIANTS = 4, PASS_GROUPS = 2 };

static const int32_t COMPLEMENTS[VARIANTS] = {0, 0xFF00, ~0xFFFFFF, ~0xFF00FF};

static WF_INLINE vi add_flipped_quad(vi sum, vi weights, const input_group *x, int j) {
    const vi variant = vi_xor(weights, vi_set(COMPLEMENTS[x->flips[j] / FLIP_UNIT]));
    return vi_add(sum, vi_dot_pairs(variant, broadcast_quad(x->quads[j])));
}

static void AT_LEVEL(gemv_q8_0)(const wf_product *p) { gemv_q8_0(p, add_flipped_quad); }

typedef struct {
    _Alignas(64) uint8_t quads[QUADS][VARIANTS * GEMM_ROWS * 4];
    float scales[GEMM_ROWS];
} group_variants;

static WF_INLINE void write_variants(group_variants *out, const wf_product *p, size_t g) {
    for (size_t i = 0; i < WF_GEMM_PANELS; i++) {
        const weight_group *w = (const weight_group *)p->panels[i] + g;
        for (int j = 0; j < QUADS; j++) {
            wf_prefetch(w->quads[j], PASS_GROUPS * sizeof *w);
            wf_prefetch(w->quads[j], PASS_GROUPS * sizeof *w + 64);
            UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES) {
                const vi weights = vi_load(w->quads[j][r]);
                UNROLLED for (size_t f = 0; f < VARIANTS; f++)
                    vi_store(&out->quads[j][(f * GEMM_ROWS + i * WF_PANEL_ROWS + r) * 4],
                             vi_xor(weights, vi_set(COMPLEMENTS[f])));
            }
        }
        wf_prefetch(w->scales, PASS_GROUPS * sizeof *w);
        UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES)
            vf_store(out->scales + i * WF_PANEL_ROWS + r, vf_load_f16(w->scales + r));
    }
}

static WF_INLINE void add_token_group(float *out, size_t n_tokens, const group_variants *w,
                                      const input_group *x) {
    vi sums[GEMM_VECTORS];
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) sums[v] = vi_set(x->start);
    UNROLLED for (int j = 0; j < QUADS; j++) {
        const uint8_t *variant = w->quads[j] + (size_t)x->flips[j] * (GEMM_ROWS * 4 / FLIP_UNIT);
        const vi quad = broadcast_quad(x->quads[j]);
        UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
            sums[v] = vi_add(sums[v], vi_dot_pairs(vi_load(variant + v * sizeof(vi)), quad));
            PIN(sums[v]);
        }
    }
    const vf scale = vf_set(x->scale), bias = vf_mul(scale, vf_set(-WF_MAGIC));
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
        float *total = output_vector(out, n_tokens, 0, v);
        vf_store(total, add_group(vf_load(total), sums[v], scale, bias, vf_load(w->scales + v * LANES)));
    }
}

static void AT_LEVEL(gemm_q8_0)(const wf_product *p) {
    const size_t n_tokens = p->n_tokens, n_groups = p->n_cols / WF_GROUP;
    group_variants variants[PASS_GROUPS];
    float *out = p->out;
    clear_output(p);
    for (size_t first = 0; first < n_groups; first += PASS_GROUPS) {
        const size_t n = wf_min(PASS_GROUPS, n_groups - first);
        const input_group *x = (const input_group *)p->input + first * n_tokens;
        for (size_t g = 0; g < n; g++) write_variants(&variants[g], p, first + g);
        for (size_t t = 0; t < n_tokens; t++)
            for (size_t g = 0; g < n; g++) {
                wf_prefetch(x + g * n_tokens + t, 16 * sizeof *x);
                add_token_group(out + t * WF_PANEL_ROWS, n_tokens, &variants[g], x + g * n_tokens + t);
            }
    }
}

static const wf_matmul Q8_0_FLIPPED = {&wf_input_flipped, WF_SLOT(wf_pack_q8_0_x86), wf_unpack_q8_0_x86,
                                       LEVEL_SLOT(gemv_q8_0), LEVEL_SLOT(gemm_q8_0)};
