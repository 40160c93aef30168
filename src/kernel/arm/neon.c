// Armv8.0's NEON, which every ARM64 CPU has.
#define WF_LEVEL neon
#define SUM_TOKENS 2
#define OCTET_TILES 0
#include "kernel/arm/cache_words.h"
#include "kernel/arm/q8_0.h"
#include "kernel/arm/quad_tiles.h"
#include "kernel/arm/short_blocks.h"
#include "kernel/levels.h"
#include "kernel/simd/cache_products.h"
#include "kernel/simd/floats.h"

static WF_INLINE int8x16_t broadcast_quad(const input_group *x, size_t j) {
    return vreinterpretq_s8_s32(repeat_quad(x->quants, j));
}

// Two products fit 16 bits, even with weights of -128, because activations stop at -127.
static WF_INLINE void sum_tokens(vi sums[][TILE_BLOCKS], const void *group, load_quants_fn *load,
                                 size_t first, const input_group *x, size_t n_tokens) {
    // Rows 0 and 1 of a block, and rows 2 and 3. Each row has two lanes.
    vi low[SUM_TOKENS][TILE_BLOCKS], high[SUM_TOKENS][TILE_BLOCKS];
    UNROLLED for (size_t j = 0; j < BLOCK_VECTORS; j += 2) {
        int8x16_t quads[SUM_TOKENS][2];
        UNROLLED for (size_t t = 0; t < n_tokens; t++) {
            quads[t][0] = broadcast_quad(x + t, j);
            quads[t][1] = broadcast_quad(x + t, j + 1);
        }
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
            const int8x16_t w0 = load(group, first + b, j), w1 = load(group, first + b, j + 1);
            UNROLLED for (size_t t = 0; t < n_tokens; t++) {
                const int8x16_t x0 = quads[t][0], x1 = quads[t][1];
                const int16x8_t lows =
                    vmlal_s8(vmull_s8(vget_low_s8(w0), vget_low_s8(x0)), vget_low_s8(w1), vget_low_s8(x1));
                const int16x8_t highs = vmlal_high_s8(vmull_high_s8(w0, x0), w1, x1);
                low[t][b] = j ? vpadalq_s16(low[t][b], lows) : vpaddlq_s16(lows);
                high[t][b] = j ? vpadalq_s16(high[t][b], highs) : vpaddlq_s16(highs);
                PIN(low[t][b]);
                PIN(high[t][b]);
            }
        }
    }
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) sums[t][b] =
            vaddq_s32(vpaddq_s32(low[t][b], high[t][b]), vdupq_n_s32(WF_MAGIC_BITS));
    }
}

void wf_fill_neon(wf_kernels *k) {
    static const wf_matmul q8_0 = Q8_0_ENTRY(wf_input_tokens, quads);
    fill_floats(k);
    wf_fill_neon_blocks(k);
    fill_short_blocks(k);
    fill_cache_products(k);
    k->matmul[WF_Q8_0] = &q8_0;
}
