// 256-bit VNNI, which Intel laptops have in place of AVX-512.
#define WF_LEVEL avxvnni
#include "kernel/x86/vector_256.h"

#include "kernel/x86/cache_vnni.h"

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"
#include "kernel/simd/cache_products.h"
#include "kernel/x86/q8_vnni.h"

void wf_fill_avxvnni(wf_kernels *k) {
    fill_blocks(k);
    fill_cache_products(k);
    k->matmul[WF_Q8_0] = &Q8_0_VNNI;
}
