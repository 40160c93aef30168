// Numbers the distinct arrays of words that it is shown, from 0, and keeps a value for each.
#pragma once

#include "text/grammar/job.h"

typedef struct {
    uint32_t start, n_words, hash;
    uint32_t value; // the caller's; 0 at first
} wf_table_entry;

// Starts zeroed but for `arena`.
typedef struct {
    wf_arena *arena;
    wf_words words;
    WF_LIST(wf_table_entry) entries;
    wf_words slots; // an entry's number plus one
} wf_table;

// `words` must not point into the table.
uint32_t wf_table_add(wf_table *t, const uint32_t *words, size_t n_words);

// Both pointers last until the next addition.
static inline const uint32_t *wf_table_words(const wf_table *t, uint32_t id) {
    return t->words.at + t->entries.at[id].start;
}
static inline uint32_t *wf_table_value(const wf_table *t, uint32_t id) { return &t->entries.at[id].value; }
static inline size_t wf_table_length(const wf_table *t, uint32_t id) { return t->entries.at[id].n_words; }
