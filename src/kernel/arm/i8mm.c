// Armv8.6's matrix product: smmla adds eight columns of two tokens by two rows. A sum's lanes are the first
// token's two rows, and then the second's.
#define WF_LEVEL i8mm
#define OCTET_TILES 1
#include "kernel/arm/q8_0.h"
#include "kernel/arm/short_blocks.h"
#include "kernel/levels.h"

enum { TILE_PAIRS = TILE_WIDTH / 2, ROW_PAIRS = 2 * TILE_BLOCKS };

static WF_INLINE int8x16_t octet_twice(const input_group *x, size_t j) {
    const int8x8_t octet = vld1_s8(x->quants + 8 * j);
    return vcombine_s8(octet, octet);
}

// For one token, sdot does as much as smmla, and leaves half as many lanes to the float step.
static WF_INLINE void sum_blocks(vi sums[TILE_BLOCKS], const void *group, load_quants_fn *load, size_t first,
                                 const input_group *x) {
    UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
        vi low = vdupq_n_s32(WF_MAGIC_BITS / 2), high = low; // each row has two lanes
        UNROLLED for (size_t j = 0; j < OCTETS; j++) {
            low = vdotq_s32(low, load(group, first + b, 2 * j), octet_twice(x, j));
            high = vdotq_s32(high, load(group, first + b, 2 * j + 1), octet_twice(x, j));
        }
        sums[b] = vpaddq_s32(low, high);
    }
}

static WF_INLINE vf low_halves(vf a, vf b) { return vcombine_f32(vget_low_f32(a), vget_low_f32(b)); }
static WF_INLINE vf high_halves(vf a, vf b) { return vcombine_f32(vget_high_f32(a), vget_high_f32(b)); }

static WF_INLINE void spread_scales(vf out[2], vf scales) {
    out[0] = low_halves(scales, scales);
    out[1] = high_halves(scales, scales);
}

// An odd last token is paired with itself.
static WF_INLINE size_t partner_of(size_t token, size_t n_tokens) { return wf_min(token + 1, n_tokens - 1); }

static WF_INLINE void sum_pairs(vi sums[TILE_PAIRS][ROW_PAIRS], const void *group, const input_group *x,
                                size_t n_tokens) {
    UNROLLED for (size_t j = 0; j < OCTETS; j++) {
        UNROLLED for (size_t r = 0; r < ROW_PAIRS; r++) {
            const int8x16_t w = load_bytes(group, r / 2, 2 * j + r % 2);
            UNROLLED for (size_t t = 0; t < n_tokens; t += 2) {
                const int8x16_t octets =
                    partner_of(t, n_tokens) == t
                        ? octet_twice(x + t, j)
                        : vld1q_s8((const int8_t *)((const input_pair *)(x + t))->octets[j]);
                sums[t / 2][r] = vmmlaq_s32(j ? sums[t / 2][r] : start_sum(), octets, w);
            }
        }
    }
}

static WF_INLINE void add_tile(float *out, gemm_pass pass, const input_group *x, size_t n_tokens) {
    vf totals[TILE_PAIRS][ROW_PAIRS];
    UNROLLED for (size_t t = 0; t < n_tokens; t += 2) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
            const vf first = vf_load(out + t * WF_PANEL_ROWS + b * BLOCK_ROWS);
            const vf second = vf_load(out + partner_of(t, n_tokens) * WF_PANEL_ROWS + b * BLOCK_ROWS);
            totals[t / 2][2 * b] = low_halves(first, second);
            totals[t / 2][2 * b + 1] = high_halves(first, second);
        }
    }
    for (size_t g = 0; g < pass.n_groups; g++, x += n_tokens) {
        vi sums[TILE_PAIRS][ROW_PAIRS];
        sum_pairs(sums, pass.quants + g * sizeof(weight_group), x, n_tokens);
        // Here the load units are as busy as the vector units, so the bias is copied, not loaded again.
        UNROLLED for (size_t t = 0; t < n_tokens; t += 2) {
            const vf scale = vf_load(x[t].scales.scale), bias = vf_load(x[t].scales.bias);
            UNROLLED for (size_t r = 0; r < ROW_PAIRS; r++) totals[t / 2][r] = add_group(
                totals[t / 2][r], sums[t / 2][r], scale, bias, pass.scales[g * PANEL_BLOCKS + r / 2][r % 2]);
        }
    }
    UNROLLED for (size_t t = 0; t < n_tokens; t += 2) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
            const vf low = totals[t / 2][2 * b], high = totals[t / 2][2 * b + 1];
            vf_store(out + t * WF_PANEL_ROWS + b * BLOCK_ROWS, low_halves(low, high));
            vf_store(out + partner_of(t, n_tokens) * WF_PANEL_ROWS + b * BLOCK_ROWS, high_halves(low, high));
        }
    }
}

void wf_fill_i8mm(wf_kernels *k) {
    static const wf_matmul q8_0 = Q8_0_ENTRY(wf_input_pairs, octets);
    wf_fill_i8mm_blocks(k);
    fill_short_blocks(k);
    k->matmul[WF_Q8_0] = &q8_0;
}
