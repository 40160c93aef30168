// AVX-512 without VNNI, as on Skylake servers.
#define WF_LEVEL avx512bw
#include "kernel/x86/vector_512.h"

#include "kernel/x86/cache_words.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"
#include "kernel/simd/cache_products.h"
#include "kernel/simd/floats.h"
#include "kernel/x86/q8_flipped.h"

void wf_fill_avx512bw(wf_kernels *k) {
    fill_floats(k);
    fill_cache_products(k);
    fill_blocks(k);
    fill_flipped(k);
}
