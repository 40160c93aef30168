// AVX2, with FMA and F16C.
#define WF_LEVEL avx2
#include "kernel/x86/vector_256.h"

#include "kernel/x86/cache_words.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"
#include "kernel/simd/cache_products.h"
#include "kernel/simd/floats.h"
#include "kernel/x86/q8_flipped.h"

void wf_fill_avx2(wf_kernels *k) {
    fill_floats(k);
    fill_cache_products(k);
    fill_blocks(k);
    fill_flipped(k);
}
