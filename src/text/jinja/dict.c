// Ordered dicts.
#include "text/jinja/value.h"

#include <string.h>

enum { MAX_UNINDEXED = 8 };

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

// Equal values have equal hashes. Collisions are charged as steps, so a crafted dict only meets that limit.
static uint64_t hash_of(wj_run *r, wj_value key) {
    uint64_t hash = 0;
    if (wj_is_number(key)) {
        const double x = wj_real(key) + 0.0; // -0 becomes 0
        memcpy(&hash, &x, sizeof x);
        return mix(hash >> 32, hash << 32 | hash >> 52);
    }
    if (key.type == WJ_STRING) {
        wj_charge(r, key.string->n_bytes / 4);
        for (size_t i = 0; i < key.string->n_bytes; i++) hash = mix(hash, (uint8_t)key.string->bytes[i]);
    } else if (key.type == WJ_TUPLE) {
        wj_enter(r);
        for (size_t i = 0; i < key.list->n; i++) hash = mix(hash, hash_of(r, wj_at(key.list, i)));
        wj_charge(r, key.list->n);
        wj_leave(r);
    } else if (key.type == WJ_LIST || key.type == WJ_DICT) {
        wj_fail(r, "unhashable type: '%s'", wj_type_name(key));
    }
    return hash;
}

// The slot that holds `key`, or that would.
static uint32_t *find_slot(wj_run *r, const wj_dict *d, wj_value key) {
    const size_t mask = 2 * d->capacity - 1;
    size_t i = hash_of(r, key) & mask;
    while (d->slots[i] && !wj_equal(r, d->entries[d->slots[i] - 1].key, key)) i = (i + 1) & mask;
    return &d->slots[i];
}

static wj_entry *find_entry(wj_run *r, const wj_dict *d, wj_value key) {
    if (d->slots) {
        const uint32_t slot = *find_slot(r, d, key);
        return slot ? &d->entries[slot - 1] : NULL;
    }
    if (key.type != WJ_STRING) hash_of(r, key); // refuses what cannot be a key
    for (size_t i = 0; i < d->n; i++)
        if (wj_equal(r, d->entries[i].key, key)) return &d->entries[i];
    return NULL;
}

wj_dict *wj_dict_new(wj_run *r) { return WJ_NEW(r, wj_dict, .n = 0); }

wj_value wj_dict_find(wj_run *r, const wj_dict *d, wj_value key) {
    const wj_entry *entry = find_entry(r, d, key);
    return entry ? entry->value : wj_absent();
}

void wj_dict_set(wj_run *r, wj_dict *d, wj_value key, wj_value value) {
    wj_entry *entry = find_entry(r, d, key);
    if (entry) {
        entry->value = value;
        return;
    }
    const bool was_full = d->n == d->capacity;
    d->entries = wj_grow(r, d->entries, d->n, &d->capacity, sizeof *d->entries);
    d->entries[d->n++] = (wj_entry){key, value};
    if (d->n <= MAX_UNINDEXED) return;
    if (was_full) {
        const size_t n_bytes = 2 * d->capacity * sizeof *d->slots;
        d->slots = memset(wj_allocate(r, n_bytes, 1), 0, n_bytes);
    }
    for (size_t i = was_full ? 0 : d->n - 1; i < d->n; i++)
        *find_slot(r, d, d->entries[i].key) = (uint32_t)i + 1;
}

wj_value wj_field(wj_run *r, const wj_dict *d, const char *name) {
    wj_string key = {.bytes = name, .n_bytes = strlen(name), .n_chars = WJ_NOWHERE};
    return d ? wj_dict_find(r, d, wj_of_string(&key)) : wj_absent();
}

void wj_set_field(wj_run *r, wj_dict *d, const char *name, wj_value value) {
    wj_dict_set(r, d, wj_word(r, name), value);
}

void wj_dict_update(wj_run *r, wj_dict *d, const wj_dict *other) {
    for (size_t i = 0; other && i < other->n; i++)
        wj_dict_set(r, d, other->entries[i].key, other->entries[i].value);
}

wj_list *wj_dict_view(wj_run *r, const wj_dict *d, wj_type view) {
    wj_list *items = wj_list_new(r);
    for (size_t i = 0; i < d->n; i++) {
        const wj_entry *e = &d->entries[i];
        wj_push(r, items,
                view == WJ_KEYS     ? e->key
                : view == WJ_VALUES ? e->value
                                    : wj_pair(r, e->key, e->value));
    }
    return items;
}
