// Mutates the JSON after an input's first zero byte as a tree, since changed bytes would seldom leave it
// JSON.
#pragma once

#include "fuzz.h"

#define JSON(...) #__VA_ARGS__

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

// `stock` is JSON, whose members are grafted into the input's.
size_t graft_json(uint8_t *data, size_t size, size_t max_size, unsigned seed, const char *stock);

// A stock with every keyword of JSON Schema that the compiler knows.
extern const char SCHEMA_STOCK[];
