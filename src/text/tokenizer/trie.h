// Finds the strings that a text starts with, at one step for each byte. It is a double array: a node's child
// for a byte is the cell at the node's base plus that byte.
#pragma once

#include "text/buffer.h"

typedef struct {
    uint32_t base;
    uint32_t parent;  // 0 in a free cell
    int32_t position; // of the string that ends here, or -1
} wf_trie_cell;

typedef struct {
    wf_trie_cell *cells;
} wf_trie;

enum { WF_TRIE_ROOT = 1 };

// `trie` starts zeroed, and does not keep the strings. Empty ones are left out, and of equal ones the first
// counts.
weft_status wf_trie_build(wf_trie *trie, const wf_string *strings, size_t n_strings, weft_error *err);
void wf_trie_clear(wf_trie *trie);

// 0 if no string goes on with that byte.
static inline uint32_t wf_trie_step(const wf_trie *trie, uint32_t node, char byte) {
    const uint32_t child = trie->cells[node].base + (uint8_t)byte;
    return trie->cells[child].parent == node ? child : 0;
}

typedef struct {
    int32_t position; // or -1
    size_t n_bytes;
} wf_trie_match;

// The longest string that goes on from `node` with one or more of the text's first bytes.
static inline wf_trie_match wf_trie_longest(const wf_trie *trie, uint32_t node, const char *text,
                                            size_t n_bytes) {
    wf_trie_match match = {-1, 0};
    for (size_t i = 0; i < n_bytes && (node = wf_trie_step(trie, node, text[i])); i++)
        if (trie->cells[node].position >= 0) match = (wf_trie_match){trie->cells[node].position, i + 1};
    return match;
}
