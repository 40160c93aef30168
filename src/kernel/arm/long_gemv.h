// Gemv with sdot for the types in blocks of 256 that have no codebook. It takes a block four rows at a time,
// and decodes each sub-scale as it needs it, since a store takes a vector slot on these cores.
#pragma once

#include "kernel/arm/long_tiles.h"
#include "kernel/simd/block_decode.h"

static WF_INLINE vi sub_block_sum(block_rows w, wf_type type, const long_input *x, size_t i) {
    const size_t n_quads = wf_layout_of(type)->sub_values / 4;
    __asm__ volatile("" : "+r"(w.words), "+r"(x)); // or words are kept for later sub-blocks, until they spill
    vi run = loaded_zero();
    UNROLLED for (size_t q = i * n_quads; q < (i + 1) * n_quads; q++) run =
        vi_add_quad(run, (vi)code_quad(w, type, q / GROUP_QUADS, q % GROUP_QUADS), x->quants, q);
    return run;
}

static WF_INLINE vf add_block_rows(vf total, block_rows w, wf_type type, const long_input *x) {
    const wf_block_layout *l = wf_layout_of(type);
    const int16_t *sums = l->sub_values == 16 ? x->sums_of_16 : x->sums_of_32;
    vi dots = vdupq_n_s32(0);
    vi low = vdupq_n_s32(0), high = low; // what the input's sums give, in two lanes for each row
    UNROLLED for (size_t p = 0; p < WF_LONG_GROUP / 2 / l->sub_values; p++) {
        const u32s pair = sub_scale_pair(w, type, p / 2, p % 2);
        UNROLLED for (size_t which = 0; which < 2; which++) {
            const vi run = sub_block_sum(w, type, x, p / 2 * 4 + p % 2 + 2 * which);
            dots = vmlaq_s32(dots, run, (vi)multiplier_of(pair, which));
            MATERIALIZE(dots);
        }
        const int16x8_t weights = (int16x8_t)(l->has_mins ? sub_min_pair(w, type, p / 2, p % 2) : pair);
        const int16x8_t two_sums = (int16x8_t)u32s_broadcast(sums + 2 * p);
        low = vmlal_s16(low, vget_low_s16(weights), vget_low_s16(two_sums));
        high = vmlal_high_s16(high, weights, two_sums);
    }
    const vi from_sums = vpaddq_s32(low, high);
    dots -= from_sums * offset_of(type);
    total = vf_fma(vmulq_n_f32(vcvtq_f32_s32(dots), x->scale), block_scale(w, type), total);
    if (!l->has_mins) return total;
    return vf_fma(vmulq_n_f32(vcvtq_f32_s32(from_sums), x->scale), block_min_weight(w, type), total);
}

static WF_INLINE void long_gemv(const wf_product *p, wf_type type) {
    const size_t n_bytes = WF_PANEL_ROWS * wf_block_bytes(type), share = LANES * wf_block_bytes(type);
    const long_input *end = (const long_input *)p->input + p->n_cols / WF_LONG_GROUP;
    memset(p->out, 0, p->n_panels * WF_PANEL_ROWS * sizeof(float));
    for (size_t i = 0; i < p->n_panels; i++) {
        const uint8_t *block = p->panels[i];
        float *out = p->out + i * WF_PANEL_ROWS;
        for (const long_input *x = p->input; x < end; x++, block += n_bytes)
            ROLLED for (size_t row = 0; row < WF_PANEL_ROWS; row += LANES) {
                // The rows' words lie across the whole block, which hardware would not see as a stream.
                const uint8_t *ahead = block + row / LANES * share;
                __asm__("" : "+r"(ahead)); // or gcc gives each offset a register
                wf_prefetch_span(ahead, n_bytes, share);
                const block_rows w = {block + 4 * row, row};
                vf_store(out + row, add_block_rows(vf_load(out + row), w, type, x));
            }
    }
}
