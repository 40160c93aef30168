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

#include "kernel/simd/block_columns.h"
#include "kernel/x86/q8_gemv.h"

// For so few tokens, a fourth instruction that makes the variant costs less than writing them all out.
enum { DIRECT_TOKENS = LANES == 16 ? 6 : 12 };

// What turns a quad of packed weights, which are offset by 128, into each variant.
static const uint8_t COMPLEMENTS[VARIANTS][4] = {
    {0x80, 0x80, 0x80, 0x80}, {0x80, 0x7F, 0x80, 0x80}, {0x80, 0x80, 0x80, 0x7F}, {0x80, 0x7F, 0x80, 0x7F}};

static WF_INLINE vi add_variant(vi sum, vi variant, vi magnitudes, vi signs) {
    return vi_add(sum, vi_dot_words(vi_dot_bytes(magnitudes, variant), signs));
}

static WF_INLINE vi add_flipped_quad(vi sum, vi weights, const void *input_group, int j) {
    const flipped_group *x = input_group;
    const vi complement = broadcast_quad(COMPLEMENTS[x->variants[j] / VARIANT_BYTES]);
    sum = add_variant(sum, vi_xor(weights, complement), broadcast_quad(x->magnitudes[j]),
                      broadcast_quad(x->signs[j]));
    PIN(sum);
    return sum;
}

typedef struct {
    _Alignas(64) uint8_t quads[QUADS][VARIANTS * VARIANT_BYTES];
    float scales[GEMM_ROWS];
} group_variants;

static WF_INLINE void write_variants(group_variants *out, const void *w, group_format format,
                                     size_t first_row) {
    UNROLLED for (int j = 0; j < QUADS; j++) {
        UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES) {
            const vi weights = format.quads(w, j, r);
            UNROLLED for (size_t f = 0; f < VARIANTS; f++)
                vi_store(&out->quads[j][f * VARIANT_BYTES + (first_row + r) * 4],
                         vi_xor(weights, broadcast_quad(COMPLEMENTS[f])));
        }
    }
    UNROLLED for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES)
        vf_store(out->scales + first_row + r, format.scales(w, r));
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
        UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
            sums[v] = add_variant(sums[v], vi_load(variants + j * sizeof w->quads[0] + v * sizeof(vi)),
                                  magnitudes, signs);
            HIDE(sums[v]); // as PIN, but leaves gcc free to move the loads
        }
    }
    const group_terms terms = x->terms;
    UNROLLED for (size_t v = 0; v < GEMM_VECTORS; v++) {
        float *total = output_vector(out, n_tokens, 0, v);
        vf_store(total, add_group(vf_load(total), sums[v], terms, vf_load(w->scales + v * LANES)));
    }
}

static WF_INLINE void gemm_flipped(const wf_product *p, group_format format) {
    const size_t n_tokens = p->n_tokens, n_groups = p->n_cols / WF_GROUP;
    const size_t n_lines = format.n_bytes / 64, lines_per_token = wf_div_up(n_lines, n_tokens);
    const flipped_group *x = p->input;
    float *out = p->out;
    group_variants variants;
    clear_output(p);
    for (size_t g = 0; g < n_groups; g++) {
        const uint8_t *w[WF_GEMM_PANELS];
        UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++) {
            w[i] = (const uint8_t *)p->panels[i] + g * format.n_bytes;
            write_variants(&variants, w[i], format, i * WF_PANEL_ROWS);
        }
        for (size_t t = 0, line = 0; t < n_tokens; t++, x++) {
            // The coming weights are fetched a few lines at a time, since a burst would stall the loop.
            for (size_t n = lines_per_token; line < n_lines && n > 0; n--, line++) {
                UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++)
                    wf_prefetch_far(w[i], GEMV_LEAD + line * 64);
            }
            wf_prefetch(x, 16 * sizeof *x);
            wf_prefetch(x, 16 * sizeof *x + 64);
            add_token(out + t * WF_PANEL_ROWS, n_tokens, &variants, x);
        }
    }
}

// IQ4_NL's values are as wide as Q8_0's, so it is multiplied in the same way, from the panels of
// block_panels.h.
static WF_INLINE vi iq4_nl_quads(const void *group, int j, size_t row) {
    const block_rows w = {(const uint8_t *)group + 4 * row, row};
    return (vi)look_up(wf_iq4_values, 128, byte_bits(w, (size_t)j % 4, (size_t)j / 4 * 4, 4));
}
static WF_INLINE vf iq4_nl_scales(const void *group, size_t row) {
    return block_scale((block_rows){(const uint8_t *)group + 4 * row, row}, WF_IQ4_NL);
}
#define IQ4_NL_GROUPS ((group_format){WF_PANEL_ROWS * wf_block_bytes(WF_IQ4_NL), iq4_nl_quads, iq4_nl_scales})

static WF_INLINE void multiply_directly(const wf_product *p, size_t n_tokens, group_format format) {
    gemv_groups(p, n_tokens, format, add_flipped_quad, sizeof(flipped_group), offsetof(flipped_group, terms));
}

#define DEFINE_FLIPPED(name, format)                                                                         \
    static void AT_LEVEL(gemv_##name)(const wf_product *p) { multiply_directly(p, 1, format); }              \
    static __attribute__((noinline)) void AT_LEVEL(few_tokens_flipped_##name)(const wf_product *p) {         \
        multiply_directly(p, p->n_tokens, format);                                                           \
    }                                                                                                        \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) {                                                 \
        if (p->n_tokens <= DIRECT_TOKENS)                                                                    \
            AT_LEVEL(few_tokens_flipped_##name)(p);                                                          \
        else                                                                                                 \
            gemm_flipped(p, format);                                                                         \
    }
DEFINE_FLIPPED(q8_0, Q8_0_GROUPS)
DEFINE_FLIPPED(iq4_nl_flipped, IQ4_NL_GROUPS)

static void fill_flipped(wf_kernels *k) {
    static const wf_matmul q8_0 = {&wf_input_flipped,     WF_SLOT(wf_pack_q8_0_x86),
                                   wf_unpack_q8_0_x86,    LEVEL_SLOT(gemv_q8_0),
                                   LEVEL_SLOT(gemm_q8_0), LEVEL_SLOT(outliers_q8_0)};
    static const wf_matmul iq4_nl = {&wf_input_flipped,
                                     WF_SLOT(wf_pack_iq4_nl),
                                     wf_unpack_iq4_nl,
                                     LEVEL_SLOT(gemv_iq4_nl_flipped),
                                     LEVEL_SLOT(gemm_iq4_nl_flipped),
                                     LEVEL_SLOT(outliers_iq4_nl)};
    k->matmul[WF_Q8_0] = &q8_0;
    k->matmul[WF_IQ4_NL] = &iq4_nl;
}
