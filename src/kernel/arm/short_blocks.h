// The products of SHORT_TYPES. Their panels are those of block_panels.h. Gemm unpacks a pass into Q8_0's
// layout, and so shares its tiles. The level defines OCTET_TILES as whether those read octets.
#pragma once

#include "kernel/arm/integers_128.h"
#include "kernel/arm/products.h"
#include "kernel/simd/block_columns.h"

static WF_INLINE block_rows block_in(const void *group, size_t block) {
    return (block_rows){(const uint8_t *)group + block * sizeof(u32s), block * BLOCK_ROWS};
}

static WF_INLINE size_t bytes_of_group(wf_type type) { return WF_PANEL_ROWS * wf_block_bytes(type); }

static WF_INLINE const void *unpack_pass(weight_group *scratch, const uint8_t *groups, size_t n_groups,
                                         wf_type type) {
    for (size_t g = 0; g < n_groups; g++, groups += bytes_of_group(type))
        ROLLED for (size_t b = 0; b < PANEL_BLOCKS; b++) {
            vi quants[BLOCK_VECTORS];
            UNROLLED for (size_t j = 0; j < BLOCK_VECTORS; j++) quants[j] =
                (vi)add_to_bytes(code_quad(block_in(groups, b), type, 0, j), -offset_of(type));
            UNROLLED for (size_t j = 0; j < BLOCK_VECTORS; j++) {
                if (OCTET_TILES && j % 2 == 0) quads_to_octets(quants + j);
                vst1q_s8(scratch[g].blocks[b][j], vreinterpretq_s8_s32(quants[j]));
            }
        }
    return scratch;
}

#define DEFINE_SHORT_GEMM(name, type)                                                                        \
    wf_product_fn wf_gemv_##name##_neon, wf_gemv_##name##_dotprod;                                           \
    static WF_INLINE vf load_##name##_scales(const void *group, size_t block) {                              \
        return block_scale(block_in(group, block), type);                                                    \
    }                                                                                                        \
    static WF_INLINE const void *load_##name##_pass(void *scratch, const void *groups, size_t n_groups) {    \
        return unpack_pass(scratch, groups, n_groups, type);                                                 \
    }                                                                                                        \
    static void AT_LEVEL(gemm_##name)(const wf_product *p) {                                                 \
        _Alignas(64) weight_group scratch[PASS_GROUPS];                                                      \
        gemm(p, bytes_of_group(type), load_##name##_pass, scratch, load_##name##_scales);                    \
    }
SHORT_TYPES(DEFINE_SHORT_GEMM)

// Only the levels that read quads have a gemv of their own.
#define DEFINE_SHORT_GEMV(name, type)                                                                        \
    static WF_INLINE int8x16_t load_##name##_codes(const void *group, size_t block, size_t j) {              \
        if (j >= 4)                                                                                          \
            __asm__("" : "+r"(group)); /* or words stay in registers for their high nibbles, and spill */    \
        return (int8x16_t)code_quad(block_in(group, block), type, 0, j);                                     \
    }                                                                                                        \
    void AT_LEVEL(wf_gemv_##name)(const wf_product *p) {                                                     \
        gemv(p, bytes_of_group(type), load_##name##_codes, offset_of(type), load_##name##_scales);           \
    }

#if OCTET_TILES
#define SHORT_INPUT wf_input_pairs
#define SHORT_GEMV(name) WF_SLOT(wf_gemv_##name##_dotprod)
#else
#define SHORT_INPUT wf_input_tokens
#define SHORT_GEMV(name) LEVEL_SLOT(wf_gemv_##name)
SHORT_TYPES(DEFINE_SHORT_GEMV)
#endif

#define FILL_SHORT_PRODUCTS(name, type)                                                                      \
    static const wf_matmul name##_entry = {                                                                  \
        &SHORT_INPUT,     WF_SLOT(wf_pack_##name), wf_unpack_##name,                                         \
        SHORT_GEMV(name), LEVEL_SLOT(gemm_##name), LEVEL_SLOT(outliers_##name)};                             \
    k->matmul[type] = &name##_entry;

static void fill_short_blocks(wf_kernels *k) { SHORT_TYPES(FILL_SHORT_PRODUCTS) }
