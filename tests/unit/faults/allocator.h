// An allocator that counts, and fails when told to. It takes the place of malloc and its kin in the whole
// process, so the C library, jansson and PCRE2 meet it too. New mappings and threads count as allocations.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// Asked at each allocation once `is_steered`, on any thread. The program defines it.
bool allocation_fails(void);
extern atomic_bool is_steered;
extern atomic_size_t n_live_allocations; // blocks and mappings
