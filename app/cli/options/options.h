// The table of options, which drives parsing, help and environment variables.
#pragma once

#include "cli/commands/commands.h"

// What an option takes, and the type of its field.
typedef enum {
    SWITCH_ON,   // bool
    SWITCH_OFF,  // bool
    TEXT,        // const char *
    INLINE_TEXT, // text_or_file
    FILE_TEXT,   // text_or_file
    COUNT,       // size_t; a negative number is 0
    LIMIT,       // size_t; a negative number is no limit, SIZE_MAX
    REAL,        // optional_number
    INVERSE,     // optional_number, which gets 1 over it; 0 stays
    WHOLE,       // optional_number
    SEED,        // optional_seed
    CHOICE,      // size_t, an index into `choices`
    MODEL,       // model_list
    HUB_MODEL,   // model_list
    COUNT_LIST,  // number_list
    CHOICE_LIST, // number_list
    COUNT_PAIR,  // number_list
    TEXT_LIST,   // text_list
    BIAS,        // bias_list
} option_kind;

enum { MAX_SPELLINGS = 4 };

typedef struct {
    const char *names[MAX_SPELLINGS];
    const char *value_name; // NULL for a switch
    unsigned scope;
    option_kind kind;
    size_t offset; // of its field in `settings`
    const char *help;
    const char *preset;         // the default, as a user would type it; without one the field is zero
    const char *variable;       // of the environment
    double min, max;            // of a number
    const char *const *choices; // ends with NULL
    bool once;                  // a second value would drop an input or an output, and so is refused
    bool is_guard; // an empty variable is refused, since the secret that it was meant to get is missing
} option;

// An option without a scope ends them.
const option *all_options(void);

// Whether the `n` bytes of `word` are the `n_name` of `name`. As in llama.cpp, --top_k is --top-k.
bool spells(const char *word, size_t n, const char *name, size_t n_name);
// NULL if no option of `scope` is spelled so.
const option *option_find(unsigned scope, const char *word, size_t n);

// Stores `text` in the option's field, or adds it if the field is a list. The message of a failure leaves
// naming the option to the caller. For a switch, "off" undoes it.
weft_status option_store(settings *s, const option *o, const char *text, weft_error *err);
// Empties the option's field, if it is a list.
void option_clear(settings *s, const option *o);

enum { MAX_FLAG_BYTES = 64 };

// The flag for a request's field, or for the one that a path starts with: "--logit-bias" for "logit_bias[0]".
void spell_flag(char out[MAX_FLAG_BYTES], const char *field);
// For weft_sampling_option_at(index).
option sampling_flag(size_t index, unsigned scope);

// Applies the flags that act through other settings, once words, variables and defaults have been read.
weft_status apply_implied(settings *s, weft_error *err);
