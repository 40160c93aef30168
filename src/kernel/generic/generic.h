// What the generic level's files share.
#pragma once

#include "kernel/float_panels.h"

extern const wf_vector_ops wf_ops_generic;
void wf_fill_generic_blocks(wf_kernels *k);
