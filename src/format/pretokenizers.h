// The ways in which byte-level BPE models cut text into words, under their names in `tokenizer.ggml.pre`.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { WF_MAX_PATTERNS = 6 };

// What a ByteLevel step of a tokenizer.json applies, without spelling it out.
#define WF_GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

typedef struct {
    const char *name;
    // Up to WF_MAX_PATTERNS, then NULL. Each cuts the pieces that the one before left, into its matches and
    // the gaps between them.
    const char *const *patterns;
    bool ignore_merges; // a word that is a token is not merged from its bytes
    bool adds_bos;      // unless the model says otherwise
} wf_pretokenizer;

// NULL if the name is unknown.
const wf_pretokenizer *wf_pretokenizer_named(const char *name);
// The first that has exactly these patterns and this flag, or NULL.
const wf_pretokenizer *wf_pretokenizer_matching(const char *const *patterns, size_t n_patterns,
                                                bool ignore_merges);
