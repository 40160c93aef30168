// Changes to a JSON text that leave it JSON. Each writes up to `max_size` bytes to `out`, which may be
// `text`, and returns their number, or 0 if it has nothing to offer.
#pragma once

#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

// Replaces, removes, repeats or moves a value.
size_t json_mutate(uint8_t *out, size_t max_size, const uint8_t *text, size_t size, uint32_t seed);
// Puts a member or an item of `other` into `text`.
size_t json_cross(uint8_t *out, size_t max_size, const uint8_t *text, size_t size, const uint8_t *other,
                  size_t other_size, uint32_t seed);
