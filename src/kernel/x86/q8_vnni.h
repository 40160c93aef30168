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
    PASS_GROUPS = 8, // 17 KiB of weights, which stay in L1 for all tokens
    PASS_BYTES = PASS_GROUPS * sizeof(weight_group),
    DIRECT_TOKENS = 3, // up to here, gemv's loop is the faster
};

// Some groups of both panels.
typedef struct {
    _Alignas(64) float scales[PASS_GROUPS][GEMM_ROWS];
    const weight_group *weights[WF_GEMM_PANELS];
    const plain_group *x;
    float *out;
    size_t n_groups, n_tokens;
    size_t fetched, fetch_step; // bytes of each panel's next pass
} vnni_pass;

// Each group of each tile fetches a share of the next pass's weights, so that memory works while we compute.
static WF_INLINE void fetch_weights(vnni_pass *p) {
    const size_t end = wf_min(p->fetched + p->fetch_step, PASS_BYTES);
    ROLLED for (; p->fetched < end; p->fetched += 64) {
        UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++)
            wf_prefetch(p->weights[i], PASS_BYTES + p->fetched);
    }
}

// A tile is over before the CPU would fetch the coming tiles' input and totals by itself.
static WF_INLINE void fetch_tokens(const plain_group *x, float *out, size_t panel_floats, size_t g) {
    enum { INPUT_BYTES = VNNI_TOKENS * sizeof *x, OUT_BYTES = VNNI_TOKENS * WF_PANEL_ROWS * sizeof *out };
    wf_prefetch_span(x, (size_t)2 * INPUT_BYTES, INPUT_BYTES);
    UNROLLED for (size_t i = 0; i < WF_GEMM_PANELS; i++) if (TOTALS_IN_REGISTERS)
        wf_prefetch(out + i * panel_floats, OUT_BYTES + g * OUT_BYTES / PASS_GROUPS);
}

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
            HIDE(w[v]); // or gcc loads it again for each token
        }
        UNROLLED for (size_t t = 0; t < n_tokens; t++) {
            const vi quad = broadcast_quad(x[t].quads[j]);
            UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) sums[t][v] =
                vi_add_dot(sums[t][v], w[v], quad);
        }
    }
}

static WF_INLINE void vnni_tile(vnni_pass *p, size_t token, size_t first_vector, size_t n_tokens) {
    float *out = output_vector(p->out, p->n_tokens, token, first_vector);
    vf totals[VNNI_TOKENS][VNNI_VECTORS];
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t v = 0; v < VNNI_VECTORS; v++) totals[t][v] =
            vf_load(output_vector(out, p->n_tokens, t, v));
    }
    for (size_t g = 0; g < p->n_groups; g++) {
        const plain_group *x = p->x + g * p->n_tokens + token;
        vi sums[VNNI_TOKENS][VNNI_VECTORS];
        fetch_weights(p);
        if (first_vector == 0) fetch_tokens(x, out, p->n_tokens * WF_PANEL_ROWS, g);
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

static WF_INLINE void vnni_tokens(vnni_pass *p, size_t token, size_t n_tokens) {
    for (size_t v = 0; v < GEMM_VECTORS; v += VNNI_VECTORS) vnni_tile(p, token, v, n_tokens);
}

static WF_INLINE void add_vnni_products(const wf_product *p) {
    const size_t n_groups = p->n_cols / WF_GROUP;
    const size_t n_tiles = wf_div_up(p->n_tokens, VNNI_TOKENS) * (GEMM_VECTORS / VNNI_VECTORS);
    vnni_pass pass;
    pass.fetch_step = wf_round_up(wf_div_up(sizeof(weight_group), n_tiles), 64);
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
        pass.fetched = 0;
        size_t t = 0;
        for (; t + VNNI_TOKENS <= p->n_tokens; t += VNNI_TOKENS) vnni_tokens(&pass, t, VNNI_TOKENS);
        for (; t + 2 <= p->n_tokens; t += 2) vnni_tokens(&pass, t, 2);
        if (t < p->n_tokens) vnni_tokens(&pass, t, 1);
    }
}

static WF_INLINE void multiply_directly(const wf_product *p, size_t n_tokens) {
    gemv_groups(p, n_tokens, Q8_0_GROUPS, add_plain_quad, sizeof(plain_group), offsetof(plain_group, terms));
}

static void AT_LEVEL(gemv_q8_0)(const wf_product *p) { multiply_directly(p, 1); }

static void AT_LEVEL(gemm_q8_0)(const wf_product *p) {
    if (p->n_tokens <= DIRECT_TOKENS) {
        multiply_directly(p, p->n_tokens);
        return;
    }
    clear_output(p);
    add_vnni_products(p);
}

static const wf_matmul Q8_0_VNNI = {&wf_input_plain,       WF_SLOT(wf_pack_q8_0_x86),
                                    wf_unpack_q8_0_x86,    LEVEL_SLOT(gemv_q8_0),
                                    LEVEL_SLOT(gemm_q8_0), LEVEL_SLOT(outliers_q8_0)};
