// The quantised types in blocks of 256 or with minimums, on Armv8.0.
#define WF_LEVEL neon
#include "kernel/arm/integers_128.h"

#define HAS_OWN_PRODUCTS is_short_type

// The bodies come after the primitives.
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"

void wf_fill_neon_blocks(wf_kernels *k) { fill_blocks(k); }
