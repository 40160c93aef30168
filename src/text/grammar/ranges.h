// Sets of characters or of tokens, as pairs of words: the first and the last of each range.
#pragma once

#include "text/grammar/job.h"

enum { WF_LAST_CHAR = 0x10FFFF };

typedef wf_words wf_ranges;

void wf_ranges_add(wf_arena *arena, wf_ranges *set, uint32_t first, uint32_t last);
void wf_ranges_add_all(wf_arena *arena, wf_ranges *set, const uint32_t *pairs, size_t n_words);
// Sorts the ranges and joins those that touch. The functions below need that, and keep it.
void wf_ranges_tidy(wf_arena *arena, wf_ranges *set);

bool wf_ranges_have(const wf_ranges *set, uint32_t value);
// The values up to `last` that the set lacks.
wf_ranges wf_ranges_invert(wf_arena *arena, const wf_ranges *set, uint32_t last);
wf_ranges wf_ranges_intersect(wf_arena *arena, const wf_ranges *set, const uint32_t *pairs, size_t n_words);
// The characters that have a Unicode property, named as within \p{}.
wf_ranges wf_ranges_of_property(wf_arena *arena, const char *name, size_t n_bytes);
