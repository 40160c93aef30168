// Pair merging, the loop that all kinds of BPE share. A long word is merged a window at a time, in little
// memory.
#pragma once

#include "text/buffer.h"
#include "text/tokenizer/string_index.h"

#define WF_NO_MERGE UINT32_MAX

// The rank of joining the `n_left` bytes at `left` with the `n_right` that follow them, or WF_NO_MERGE.
typedef uint32_t (*wf_rank_fn)(const void *context, const char *left, size_t n_left, size_t n_right);

// Scratch memory and the last result. Starts zeroed.
typedef struct {
    wf_buffer symbols, pairs, key;
    wf_buffer ends; // of the pieces, as uint32_t
    size_t n_pieces;
} wf_merger;

// Starts from the word's characters, and joins neighbours while it can: the lowest rank first, and of equal
// ranks the leftmost. A byte that is not UTF-8 is a character. The word is shorter than 4 GiB.
weft_status wf_merge(wf_merger *m, wf_string word, wf_rank_fn rank, const void *context, weft_error *err);
// The same, with the ranks of a list that wf_merges_read has read.
weft_status wf_merge_by_list(wf_merger *m, wf_string word, const wf_string_index *merges, weft_error *err);
// A piece of `word`, which is the one last merged.
static inline wf_string wf_merged_piece(const wf_merger *m, wf_string word, size_t index) {
    const uint32_t *ends = m->ends.data, start = index > 0 ? ends[index - 1] : 0;
    return (wf_string){word.bytes + start, ends[index] - start};
}
void wf_merger_clear(wf_merger *m);

// Indexes the strings "LEFT RIGHT" under `key`, whose positions are their ranks. `merges` starts zeroed.
weft_status wf_merges_read(wf_string_index *merges, const wf_metadata *m, const char *key, weft_error *err);
