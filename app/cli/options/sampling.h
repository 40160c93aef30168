// From the sampling flags to the library's options.
#pragma once

#include "cli/commands/commands.h"

// Starts zeroed. Free it after a failure too.
typedef struct {
    weft_sampling options;
    char *stops[MAX_LIST], *breakers[MAX_LIST]; // with their escapes expanded
    size_t n_stops;
} sampling_choice;

// The model's defaults, changed by the flags that were given. `s` must outlive `c`.
weft_status choose_sampling(sampling_choice *c, const weft_model *model, const settings *s, weft_error *err);
void sampling_choice_free(sampling_choice *c);
// Prints the seed, if weft picked it and it matters.
void note_seed(const sampling_choice *c, const settings *s);
