// A way to see what the weight matrices multiply.
#pragma once

#include "format/source.h"

typedef struct {
    // Gets each row of each product's input, in order, on the thread that runs the pass. Where the tensor
    // stacks experts, `expert` is the one that the row went to; else it is 0. May be NULL.
    void (*see)(void *user, const wf_tensor *matrix, size_t expert, const float *input);
    void *user;
} wf_observer;
