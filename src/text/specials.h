// Finds the special tokens that a text spells.
#pragma once

#include "text/vocab.h"

typedef struct {
    const wf_vocab *vocab;
    wf_trie trie;
    size_t *lengths, n_lengths; // of the spellings: distinct, the longest first
    uint8_t *habits;            // for each token: which spaces it takes, and whether it must be a whole word
} wf_specials;

// The bytes include the white space that the token takes.
typedef struct {
    uint32_t start, end;
    weft_token token;
} wf_special_match;

// `s` starts zeroed.
weft_status wf_specials_load(wf_specials *s, const wf_vocab *v, const wf_metadata *m, bool mask_takes_spaces,
                             weft_error *err);
void wf_specials_clear(wf_specials *s);
// The matches in order, from malloc. Where two overlap the longer wins, and then the earlier, as in
// llama.cpp. Markup is matched only if `parse_markup`, and not on bytes that `is_plain` flags, which may be
// NULL. The text is shorter than 4 GiB.
weft_status wf_specials_find(const wf_specials *s, wf_string text, const bool *is_plain, bool parse_markup,
                             wf_special_match **out, size_t *n_matches, weft_error *err);
