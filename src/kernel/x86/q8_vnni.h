// Q8_0 products with VNNI.
#pragma once

#include "kernel/x86/q8_gemv.h"
#include "kernel/x86/vnni.h"

static WF_INLINE vi add_plain_quad(vi sum, vi weights, const void *input_group, int j) {
    return vi_add_dot(sum, weights, broadcast_quad(((const plain_group *)input_group)->quads[j]));
}

// With 32 registers a tile is 64 rows by 3 tokens, and its float totals stay in registers too. With 16 it is
// 16 rows by 6 tokens, and they stay in memory. Either way twelve integer sums hide the latency.
enum {
    TOTALS_IN_REGISTERS = N_REGISTERS >= 32,
    VNNI_VECTORS = TOTALS_IN_REGISTERS ? 4 : 2,
    VNNI_TOKENS = 12 / VNNI_VECTORS,
    PASS_GROUPS = 8, // 17 KiB of weights, which stay in the first cache for all tokens
};

// Some groups of both panels.
typedef struct {
    _Alignas(64) float scales[PASS_GROUPS][GEMM_ROWS];
    const weight_group *weights[WF_GEMM_PANELS];
    const plain_group *x;
    float *out;
    size_t n_groups, n_tokens;
} vnni_pass;

static WF_INLINE void sum_group(vi sums[][VNNI_VECTORS], const vnni_pass *p, size_t g, const plain_group *x,
                                size_t first_vector, size_t n_tokens) {
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) sums[t][v] = vi_set(x[t].terms.start);
    }
    UNROLLED for (int j = 0; j < QUADS; j++) {
        vi w[VNNI_VECTORS];
        UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) {
            const weight_group *group = &p->weights[first_vector / PANEL_VECTORS + v / PANEL_VECTORS][g];
            w[v] = vi_load(group->quads[j][(first_vector % PANEL_VECTORS + v % PANEL_VECTORS) * LANES]);
        }
        UNROLLED for (size_t t = 0; t < n_tokens; t++) {
            const vi quad = broadcast_quad(x[t].quads[j]);
            UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) sums[t][v] =
                vi_add_dot(sums[t][v], w[v], quad);
        }
    }
}

static WF_INLINE void vnni_tile(const vnni_pass *p, size_t token, size_t first_vector, size_t n_tokens) {
    float *out = output_vector(p->out, p->n_tokens, token, first_vector);
    vf totals[VNNI_TOKENS][VNNI_VECTORS];
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) totals[t][v] =
            vf_load(output_vector(out, p->n_tokens, t, v));
    }
    for (size_t g = 0; g < p->n_groups; g++) {
        const plain_group *x = p->x + g * p->n_tokens + token;
        vi sums[VNNI_TOKENS][VNNI_VECTORS];
        wf_prefetch(x, 4 * n_tokens * sizeof *x);
        sum_group(sums, p, g, x, first_vector, n_tokens);
        UNROLLED for (size_t t = 0; t < n_tokens; t++) {
            UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) {
                if (!TOTALS_IN_REGISTERS) totals[t][v] = vf_load(output_vector(out, p->n_tokens, t, v));
                totals[t][v] = add_group(totals[t][v], sums[t][v], x[t].terms,
                                         vf_load(p->scales[g] + (first_vector + v) * LANES));
                if (!TOTALS_IN_REGISTERS) vf_store(output_vector(out, p->n_tokens, t, v), totals[t][v]);
            }
        }
    }
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) if (TOTALS_IN_REGISTERS)
            vf_store(output_vector(out, p->n_tokens, t, v), totals[t][v]);
    }
}

static WF_INLINE void vnni_tokens(const vnni_pass *p, size_t token, size_t n_tokens) {
    for (size_t v = 0; v < GEMM_VECTORS; v += VNNI_VECTORS) vnni_tile(p, token, v, n_tokens);
}

// Adds the products of the tokens from `first_token` on to the output.
static WF_INLINE void add_vnni_products(const wf_product *p, size_t first_token) {
    const size_t n_groups = p->n_cols / WF_GROUP;
    // The next pass's weights are fetched a share with each tile, so that memory works while we compute.
    const size_t pass_bytes = PASS_GROUPS * sizeof(weight_group);
    const size_t share =
        wf_round_up(wf_div_up(pass_bytes, wf_div_up(p->n_tokens - first_token, VNNI_TOKENS)), 64);
    vnni_pass pass;
    pass.out = p->out;
    pass.n_tokens = p->n_tokens;
    for (size_t first = 0; first < n_groups; first += PASS_GROUPS) {
        pass.n_groups = wf_min(PASS_GROUPS, n_groups - first);
        pass.x = (const plain_group *)p->input + first * p->n_tokens;
        for (size_t i = 0; i < WF_GEMM_PANELS; i++) {
            pass.weights[i] = (const weight_group *)p->panels[i] + first;
            for (size_t g = 0; g < pass.n_groups; g++)
                for (size_t r = 0; r < WF_PANEL_ROWS; r += LANES)
                    vf_store(pass.scales[g] + i * WF_PANEL_ROWS + r,
                             vf_load_f16(pass.weights[i][g].scales + r));
        }
        for (size_t t = first_token, fetched = 0; t < p->n_tokens; t += VNNI_TOKENS) {
            for (const size_t end = wf_min(fetched + share, pass_bytes); fetched < end; fetched += 64)
                for (size_t i = 0; i < WF_GEMM_PANELS; i++)
                    wf_prefetch_far(pass.weights[i], pass_bytes + fetched);
            if (t + VNNI_TOKENS <= p->n_tokens) {
                vnni_tokens(&pass, t, VNNI_TOKENS);
                continue;
            }
            for (; t + 2 <= p->n_tokens; t += 2) vnni_tokens(&pass, t, 2);
            if (t < p->n_tokens) vnni_tokens(&pass, t, 1);
        }
    }
}

static void AT_LEVEL(gemv_q8_0)(const wf_product *p) {
    gemv_groups(p, 1, Q8_0_GROUPS, add_plain_quad, sizeof(plain_group), offsetof(plain_group, terms));
}

static void AT_LEVEL(gemm_q8_0)(const wf_product *p) {
    clear_output(p);
    add_vnni_products(p, 0);
}

// The entry for this file's gemv, and a gemm that reads the same layout.
#define Q8_0_VNNI_WITH(gemm)                                                                                 \
    { &wf_input_plain, WF_SLOT(wf_pack_q8_0_x86), wf_unpack_q8_0_x86, LEVEL_SLOT(gemv_q8_0), WF_SLOT(gemm) }
