// Finds the special tokens that a text spells. As in the `tokenizers` package there are two rounds: some are
// matched in the text as it is, and the others in the normal form of what lies between those.
#pragma once

#include "text/tokenizer/vocab.h"

enum { WF_TAKES_LEFT = 1, WF_TAKES_RIGHT = 2, WF_WHOLE_WORD = 4, WF_IS_NORMALIZED = 8 };

typedef struct {
    const wf_vocab *vocab;
    wf_trie raw, normal;
    bool has_normal;
    bool is_leftmost;           // of two that overlap the earlier wins, and not the longer
    size_t *lengths, n_lengths; // of the raw spellings: distinct, the longest first
    uint8_t *habits;            // for each token, of the flags above
} wf_specials;

// The bytes include the white space that the token takes.
typedef struct {
    uint32_t start, end;
    weft_token token;
} wf_special_match;

// Replaces `*text` by its normal form, which lasts until the next call.
typedef struct {
    weft_status (*run)(void *context, wf_string *text, weft_error *err);
    void *context;
} wf_normal_form;

// `s` starts zeroed.
weft_status wf_specials_load(wf_specials *s, const wf_vocab *v, const wf_metadata *m, bool mask_takes_spaces,
                             wf_normal_form normal_form, weft_error *err);
void wf_specials_clear(wf_specials *s);
// Whether the token is matched in the second round.
static inline bool wf_specials_is_normalized(const wf_specials *s, weft_token token) {
    return s->habits[token] & WF_IS_NORMALIZED;
}

typedef struct {
    bool is_normalized; // the round
    bool parses_markup;
    // A flag for each byte of the first round's text, or NULL. Markup stays text if it touches a flagged
    // byte. The flags do not survive normalising, so with them all markup is matched in the first round.
    const bool *is_plain;
    size_t max_matches; // the search may end once it has more
} wf_special_rules;

// The matches in order, in `out`, which holds wf_special_match. The text is shorter than 4 GiB.
weft_status wf_specials_find(wf_buffer *out, size_t *n_matches, const wf_specials *s, wf_string text,
                             const wf_special_rules *rules, weft_error *err);
