// JSON values by key, in memory, for any thread. Past either limit, those that were used longest ago go.
#pragma once

#include "server/service.h"

// The server's limits, for each key. Many keys get equal shares of the third.
enum { STORE_BYTES = 64 << 20, STORE_VALUES = 4096, ALL_STORES_BYTES = 1 << 30 };

typedef struct store store;

// NULL if memory has run out.
store *store_new(size_t max_bytes, size_t max_values);
// Accepts NULL.
void store_free(store *s);

// One for each of `n_keys`, so that none can push another's values out, and then a NULL. NULL if memory has
// run out.
store **stores_new(size_t n_keys);
void stores_free(store **stores);

// `key` must be new, and shorter than ID_SIZE. Returns false if the value does not fit.
bool store_put(store *s, const char *key, const json_t *value);
// Gives the value's text, from malloc, or NULL for an unknown key. Fails only for lack of memory.
bool store_get(store *s, const char *key, char **out, wf_field_error *f);
void store_remove(store *s, const char *key);
