// The grammar or the JSON Schema that a command line gives.
#pragma once

#include "cli/terminal/input.h"

// Starts zeroed, and stays so if there is none. Free it after a failure too.
typedef struct {
    input_text source;
    const char *name; // its flag or its file
    bool is_schema;
    weft_grammar *grammar;
} constraint_choice;

// These are two steps, so that a slip in the flags shows before a model is loaded.
weft_status read_constraint(constraint_choice *c, const settings *s, weft_error *err);
weft_status compile_constraint(constraint_choice *c, const weft_model *model, weft_error *err);
void constraint_choice_free(constraint_choice *c);
