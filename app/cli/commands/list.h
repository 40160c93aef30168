// The lines of `weft list`.
#pragma once

#include <stdint.h>

// A hub_model_fn, which writes to a FILE.
void print_listed_model(void *file, const char *name, uint64_t n_bytes);
