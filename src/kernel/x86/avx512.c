// AVX-512 with VNNI.
#define WF_LEVEL avx512
#include "kernel/x86/vector_512.h"

#include "kernel/x86/cache_vnni.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"
#include "kernel/simd/cache_products.h"
#include "kernel/x86/q8_vnni.h"

void wf_fill_avx512(wf_kernels *k) {
    fill_blocks(k);
    fill_cache_products(k);
    k->matmul[WF_Q8_0] = &Q8_0_VNNI;
}
