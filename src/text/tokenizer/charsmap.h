// SentencePiece's precompiled normaliser: a trie of byte strings, each with a replacement.
#pragma once

#include "text/buffer.h"

// It points into the metadata. Zeroed, it replaces nothing.
typedef struct {
    const uint8_t *units; // of 32 bits, little-endian
    size_t n_units;
    wf_string replacements; // each is terminated
    bool by_grapheme;
    bool is_plain[128]; // ASCII that stays as it is, if ASCII follows
} wf_charsmap;

weft_status wf_charsmap_load(wf_charsmap *map, const wf_metadata *m, weft_error *err);
// Replaces `*text` by its normal form, which `out` holds. A byte that is not UTF-8 becomes U+FFFD.
weft_status wf_charsmap_apply(const wf_charsmap *map, wf_builder *out, wf_string *text, weft_error *err);
