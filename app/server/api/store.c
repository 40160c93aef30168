#include "server/api/store.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A value is kept as text, which has a known size, and shares nothing with any request.
typedef struct {
    char key[ID_SIZE];
    char *text;
    size_t n_bytes;
    uint64_t last_use;
} entry;

struct store {
    pthread_mutex_t lock;
    size_t n_entries, max_entries, n_bytes, max_bytes;
    uint64_t n_uses;
    entry entries[];
};

store *store_new(size_t max_bytes, size_t max_values) {
    store *s = malloc(sizeof *s + max_values * sizeof(entry));
    if (s) *s = (store){.lock = PTHREAD_MUTEX_INITIALIZER, .max_entries = max_values, .max_bytes = max_bytes};
    return s;
}

void store_free(store *s) {
    if (!s) return;
    for (size_t i = 0; i < s->n_entries; i++) free(s->entries[i].text);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

store **stores_new(size_t n_keys) {
    store **stores = calloc(n_keys + 1, sizeof(store *));
    for (size_t i = 0; stores && i < n_keys; i++) {
        if ((stores[i] = store_new(wf_min(STORE_BYTES, ALL_STORES_BYTES / n_keys), STORE_VALUES))) continue;
        stores_free(stores);
        return NULL;
    }
    return stores;
}

void stores_free(store **stores) {
    for (size_t i = 0; stores && stores[i]; i++) store_free(stores[i]);
    free(stores);
}

static entry *find(store *s, const char *key) {
    for (size_t i = 0; i < s->n_entries; i++)
        if (strcmp(s->entries[i].key, key) == 0) return &s->entries[i];
    return NULL;
}

static entry *oldest(store *s) {
    entry *found = s->entries;
    for (size_t i = 1; i < s->n_entries; i++)
        if (s->entries[i].last_use < found->last_use) found = &s->entries[i];
    return found;
}

static void drop(store *s, entry *e) {
    char *text = e->text;
    s->n_bytes -= e->n_bytes;
    *e = s->entries[--s->n_entries];
    free(text);
}

bool store_put(store *s, const char *key, const json_t *value) {
    entry added = {.text = wf_json_dump(value, JSON_COMPACT)};
    if (!added.text || (added.n_bytes = strlen(added.text)) > s->max_bytes) {
        free(added.text);
        return false;
    }
    snprintf(added.key, sizeof added.key, "%s", key);
    pthread_mutex_lock(&s->lock);
    while (s->n_entries == s->max_entries || s->n_bytes + added.n_bytes > s->max_bytes) drop(s, oldest(s));
    added.last_use = ++s->n_uses;
    s->entries[s->n_entries++] = added;
    s->n_bytes += added.n_bytes;
    pthread_mutex_unlock(&s->lock);
    return true;
}

bool store_get(store *s, const char *key, char **out, wf_field_error *f) {
    pthread_mutex_lock(&s->lock);
    entry *e = find(s, key);
    *out = e ? strdup(e->text) : NULL;
    if (e) e->last_use = ++s->n_uses;
    pthread_mutex_unlock(&s->lock);
    return !e || *out || fail_memory(f);
}

void store_remove(store *s, const char *key) {
    pthread_mutex_lock(&s->lock);
    entry *e = find(s, key);
    if (e) drop(s, e);
    pthread_mutex_unlock(&s->lock);
}
