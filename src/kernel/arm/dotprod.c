// Armv8.2's dot product: sdot adds four columns of four rows, times one quad of a token.
#define WF_LEVEL dotprod
#define SUM_TOKENS 4
#include "kernel/arm/q8_0.h"
#include "kernel/arm/quad_tiles.h"
#include "kernel/levels.h"

// The intrinsic wants its lane as a literal.
static WF_INLINE vi add_quad(vi sum, int8x16_t weights, int8x16_t quads, size_t lane) {
    if (lane == 0) return vdotq_laneq_s32(sum, weights, quads, 0);
    if (lane == 1) return vdotq_laneq_s32(sum, weights, quads, 1);
    if (lane == 2) return vdotq_laneq_s32(sum, weights, quads, 2);
    return vdotq_laneq_s32(sum, weights, quads, 3);
}

static WF_INLINE void sum_tokens(vi sums[][TILE_BLOCKS], const void *group, load_quants_fn *load,
                                 size_t first, const input_group *x, size_t n_tokens) {
    UNROLLED for (size_t j = 0; j < BLOCK_VECTORS; j++) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
            const int8x16_t w = load(group, first + b, j);
            UNROLLED for (size_t t = 0; t < n_tokens; t++) sums[t][b] =
                add_quad(j ? sums[t][b] : start_sum(), w, vld1q_s8(x[t].quants + j / 4 * 16), j % 4);
        }
    }
}

void wf_fill_dotprod(wf_kernels *k) {
    static const wf_matmul q8_0 = Q8_0_ENTRY(wf_input_tokens, quads);
    wf_fill_dotprod_blocks(k);
    k->matmul[WF_Q8_0] = &q8_0;
}
