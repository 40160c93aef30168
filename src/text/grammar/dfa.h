// Deterministic automata over characters, for what a string or a number may be.
#pragma once

#include "text/grammar/regex.h"

// Characters fall into spans, and spans that nothing tells apart into one class.
typedef struct {
    const uint32_t *starts; // of the spans, from 0, and then WF_LAST_CHAR + 1
    const uint32_t *classes;
    size_t n_spans, n_classes;
} wf_alphabet;

enum { WF_DFA_DEAD, WF_DFA_START };

typedef struct {
    wf_alphabet alphabet;
    size_t n_states;
    wf_words moves;      // for each state, one for each class
    uint32_t *distances; // the fewest characters to an accepting state; WF_UNBOUNDED if there is no way
} wf_dfa;

// What a DFA is made from. Its states are keys of a few words, and all zeros is the dead one.
typedef struct {
    uint32_t words[7];
} wf_dfa_key;

typedef struct {
    void *user;
    wf_dfa_key start;
    wf_dfa_key (*move)(void *user, wf_dfa_key from, uint32_t class_id);
    bool (*accepts)(void *user, wf_dfa_key key);
} wf_dfa_source;

wf_dfa wf_dfa_explore(wf_arena *arena, wf_alphabet alphabet, const wf_dfa_source *source);
bool wf_dfa_accepts(const wf_dfa *dfa, const char *text, size_t n_bytes);

// Accepts the texts of `min_length` characters or more at whose start `regex` matches.
wf_dfa wf_dfa_of_regex(const wf_regexes *r, wf_regex regex, uint32_t min_length);
