// The ways in which BPE models cut text into words, under their names in `tokenizer.ggml.pre`.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { WF_MAX_PATTERNS = 6 };

// What a ByteLevel step of a tokenizer.json applies, without spelling it out.
#define WF_GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

// A match that passes a (*MARK) of one of these names is cut further. A pattern for that would be quadratic.
#define WF_IN_THREES "threes" // of characters, counted from the end
#define WF_IN_POWERS "powers" // of two, the largest first
enum { WF_LARGEST_POWER = 512 };

enum {
    WF_PRE_IGNORES_MERGES = 1,    // a word that is a token is not merged from its bytes
    WF_PRE_ADDS_BOS = 2,          // unless the model says otherwise
    WF_PRE_MASK_TAKES_SPACES = 4, // <mask> takes the white space before it
    WF_PRE_DROPS_ESCAPES = 8,     // U+200C after [ or < is dropped
    WF_PRE_MARKS_SPACES = 16,     // not byte-level, but Gemma 4's kind, which has no patterns
    WF_PRE_PREFIXES_LINES = 32,   // with that: each line starts with a mark, and each mark starts a word
    WF_PRE_CHARACTERS = 64,       // not byte-level, but characters as they are, without white space
    WF_PRE_KEEPS_SPACES = 128,    // with that: a run of white space is one space
    WF_PRE_LOWERCASES = 256,      // with that: the text is put in lower case
};

typedef struct {
    const char *name;
    // Up to WF_MAX_PATTERNS, then NULL. Each cuts the pieces that the one before left, into its matches and
    // the gaps between them.
    const char *const *patterns;
    unsigned flags;
} wf_pretokenizer;

// NULL past the last.
const wf_pretokenizer *wf_pretokenizer_at(size_t index);
// NULL if the name is unknown.
const wf_pretokenizer *wf_pretokenizer_named(const char *name);
// A byte-level one that has exactly these patterns, or NULL. Of several, the one whose name starts
// `model_type`, or else the first that agrees on `ignore_merges`, or else the first.
const wf_pretokenizer *wf_pretokenizer_matching(const char *const *patterns, size_t n_patterns,
                                                bool ignore_merges, const char *model_type);
