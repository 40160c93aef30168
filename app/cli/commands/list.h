// The lines of `weft list`.
#pragma once

#include <stdint.h>

void print_listed_model(const char *name, uint64_t n_bytes);
