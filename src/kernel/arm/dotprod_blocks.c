// The quantised types other than Q8_0, with sdot.
#define WF_LEVEL dotprod
#include "kernel/arm/integers_128.h"

#define MAX_DOT_CODE 127

static WF_INLINE vi vi_add_dot(vi sum, vi a, vi b) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
}

#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"

void wf_fill_dotprod_blocks(wf_kernels *k) { fill_blocks(k); }
