// What a tokenizer holds, for the files behind tokenizer.h.
#pragma once

#include "text/tokenizer/kind.h"
#include "text/tokenizer/specials.h"
#include "text/tokenizer/tokenizer.h"

struct wf_tokenizer {
    const wf_tokenizer_kind *kind;
    void *state;
    wf_vocab vocab;
    wf_specials specials;
    char *texts;         // what each token stands for, one after another
    size_t *text_starts; // and one more, for the end of the last
    wf_habits habits;    // the kind's, as the file has changed them
    bool adds_separator;
};

// Whether it is an added token that is matched with a space before it, and so stands for that too.
static inline bool wf_token_has_normal_space(const wf_tokenizer *t, weft_token token) {
    return t->habits.normalizes_space_in && t->vocab.types[token] == WF_TOKEN_USER_DEFINED &&
           wf_specials_is_normalized(&t->specials, token);
}
