#include "text/tokenizer/string_index.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/size.h"

#include <stdlib.h>
#include <string.h>

typedef struct wf_string_slot {
    uint32_t hash;
    int32_t position_plus_1; // 0 in an empty slot
} slot;

static uint32_t hash_bytes(uint64_t seed, const char *bytes, size_t n_bytes) {
    uint64_t state = seed + n_bytes, word;
    for (; n_bytes >= sizeof word; bytes += sizeof word, n_bytes -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state ^= word;
        state = wf_random_next(&state);
    }
    for (size_t i = 0; i < n_bytes; i++) state ^= (uint64_t)(uint8_t)bytes[i] << (8 * i + 8);
    return (uint32_t)wf_random_next(&state);
}

// The slot that holds the string, or the empty one where it belongs.
static slot *probe(const wf_string_index *index, uint32_t hash, const char *bytes, size_t n_bytes) {
    for (size_t i = hash;; i++) {
        slot *s = &index->slots[i & index->slot_mask];
        if (s->position_plus_1 == 0) return s;
        if (s->hash != hash) continue;
        const wf_string held = index->strings[s->position_plus_1 - 1];
        if (held.n_bytes == n_bytes && memcmp(held.bytes, bytes, n_bytes) == 0) return s;
    }
}

weft_status wf_string_index_build(wf_string_index *index, const wf_string *strings, size_t n_strings,
                                  weft_error *err) {
    size_t n_slots = 2;
    while (n_slots < 2 * n_strings) n_slots *= 2;
    index->slots = calloc(n_slots, sizeof(slot));
    if (!index->slots) return wf_fail_memory(err, "indexing the vocabulary");
    index->strings = strings;
    index->slot_mask = n_slots - 1;
    // A file cannot be made of strings that collide if it cannot know the seed. No result depends on it.
    index->seed = (uint64_t)(wf_seconds() * 1e9);
    for (size_t i = 0; i < n_strings; i++) {
        const wf_string string = strings[i];
        if (string.n_bytes == 0) continue;
        const uint32_t hash = hash_bytes(index->seed, string.bytes, string.n_bytes);
        slot *s = probe(index, hash, string.bytes, string.n_bytes);
        if (s->position_plus_1 == 0) *s = (slot){hash, (int32_t)i + 1};
        index->max_bytes = wf_max(index->max_bytes, string.n_bytes);
    }
    return WEFT_OK;
}

void wf_string_index_clear(wf_string_index *index) { free(index->slots); }

int32_t wf_string_index_find(const wf_string_index *index, const char *bytes, size_t n_bytes) {
    if (n_bytes > index->max_bytes) return -1;
    return probe(index, hash_bytes(index->seed, bytes, n_bytes), bytes, n_bytes)->position_plus_1 - 1;
}
