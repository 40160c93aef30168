// What the generic level's files share.
#pragma once

#include "kernel/float_panels.h"

extern const wf_vector_ops wf_ops_generic;
extern const wf_cache_products wf_cache_products_generic;
wf_attend_fn wf_attend_generic;
wf_fold_fn wf_fold_generic;
void wf_fill_generic_blocks(wf_kernels *k);
