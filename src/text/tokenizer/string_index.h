// Finds a string's position in an array.
#pragma once

#include "format/metadata.h"

typedef struct {
    const wf_string *strings; // borrowed
    struct wf_string_slot *slots;
    size_t slot_mask, max_bytes;
    uint64_t seed;
} wf_string_index;

// `index` starts zeroed. Of equal strings, the first is the one found.
weft_status wf_string_index_build(wf_string_index *index, const wf_string *strings, size_t n_strings,
                                  weft_error *err);
void wf_string_index_clear(wf_string_index *index);
// -1 if there is no such string.
int32_t wf_string_index_find(const wf_string_index *index, const char *bytes, size_t n_bytes);
