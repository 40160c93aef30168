// Armv8.2, with sdot.
#define WF_LEVEL dotprod
#define SUM_TOKENS 4
#define OCTET_TILES 0
#include "kernel/arm/cache_dot.h"
#include "kernel/arm/q8_0.h"
#include "kernel/arm/quad_tiles.h"
#include "kernel/arm/sdot.h"
#include "kernel/arm/short_blocks.h"
#include "kernel/levels.h"
#include "kernel/simd/cache_products.h"

static WF_INLINE void sum_tokens(vi sums[][TILE_BLOCKS], const void *group, load_quants_fn *load,
                                 size_t first, const input_group *x, size_t n_tokens) {
    UNROLLED for (size_t j = 0; j < BLOCK_VECTORS; j++) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
            const int8x16_t w = load(group, first + b, j);
            UNROLLED for (size_t t = 0; t < n_tokens; t++) sums[t][b] =
                vi_add_quad(j ? sums[t][b] : start_sum(), vreinterpretq_s32_s8(w), x[t].quants, j);
        }
    }
}

void wf_fill_dotprod(wf_kernels *k) {
    static const wf_matmul q8_0 = Q8_0_ENTRY(wf_input_tokens, quads);
    wf_fill_dotprod_blocks(k);
    fill_short_blocks(k);
    fill_cache_products(k);
    k->matmul[WF_Q8_0] = &q8_0;
}
