#include "text/grammar/table.h"

#include <string.h>

static uint32_t hash_words(const uint32_t *words, size_t n_words) {
    uint64_t hash = n_words;
    for (size_t i = 0; i < n_words; i++) hash = (hash ^ hash >> 29 ^ words[i]) * 0x9E3779B97F4A7C15;
    return (uint32_t)(hash >> 32);
}

static void add_slots(wf_table *t) {
    const size_t n_slots = wf_max(64, 2 * t->slots.n);
    WF_RESERVE(t->arena, &t->slots, n_slots);
    t->slots.n = n_slots;
    memset(t->slots.at, 0, n_slots * sizeof *t->slots.at);
    for (uint32_t id = 0; id < t->entries.n; id++) {
        size_t slot = t->entries.at[id].hash & (n_slots - 1);
        while (t->slots.at[slot]) slot = (slot + 1) & (n_slots - 1);
        t->slots.at[slot] = id + 1;
    }
}

uint32_t wf_table_add(wf_table *t, const uint32_t *words, size_t n_words) {
    if (2 * t->entries.n >= t->slots.n) add_slots(t);
    const uint32_t hash = hash_words(words, n_words);
    const size_t n_bytes = n_words * sizeof *words;
    wf_spend(t->arena->job, 2 + n_words / 8);
    size_t slot = hash & (t->slots.n - 1);
    for (; t->slots.at[slot]; slot = (slot + 1) & (t->slots.n - 1)) {
        const uint32_t id = t->slots.at[slot] - 1;
        if (t->entries.at[id].hash == hash && wf_table_length(t, id) == n_words &&
            (n_words == 0 || memcmp(wf_table_words(t, id), words, n_bytes) == 0))
            return id;
        wf_spend(t->arena->job, 1);
    }
    WF_RESERVE(t->arena, &t->words, t->words.n + n_words);
    if (n_words) memcpy(t->words.at + t->words.n, words, n_bytes);
    WF_PUSH(t->arena, &t->entries, (wf_table_entry){(uint32_t)t->words.n, (uint32_t)n_words, hash, 0});
    t->words.n += n_words;
    t->slots.at[slot] = (uint32_t)t->entries.n;
    return (uint32_t)t->entries.n - 1;
}
