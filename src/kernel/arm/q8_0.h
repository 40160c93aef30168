// Q8_0's products. Its panels already hold the bytes that the bodies want.
#pragma once

#include "kernel/arm/products.h"

static WF_INLINE vf load_q8_0_scales(const void *group, size_t block) {
    return vf_load_f16(((const weight_group *)group)->scales + block * BLOCK_ROWS);
}

static WF_INLINE const void *load_q8_0_pass(void *scratch, const void *groups, size_t n_groups) {
    (void)scratch, (void)n_groups;
    return groups;
}

static void AT_LEVEL(gemv_q8_0)(const wf_product *p) {
    gemv(p, sizeof(weight_group), load_bytes, 0, load_q8_0_scales);
}

static void AT_LEVEL(gemm_q8_0)(const wf_product *p) {
    gemm(p, sizeof(weight_group), load_q8_0_pass, NULL, load_q8_0_scales);
}

// The entry for this level's products, on `quads` or `octets`.
#define Q8_0_ENTRY(input, layout)                                                                            \
    {                                                                                                        \
        &(input), WF_SLOT(wf_pack_q8_0_##layout), wf_unpack_q8_0_##layout, LEVEL_SLOT(gemv_q8_0),            \
            LEVEL_SLOT(gemm_q8_0), WF_SLOT(wf_outliers_q8_0_##layout)                                        \
    }
