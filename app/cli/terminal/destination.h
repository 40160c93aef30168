// The one rule for what an output may replace. A command asks before it starts its work.
#pragma once

#include "cli/commands/commands.h"

typedef enum {
    FILE_OTHER,
    FILE_MODEL,
    FILE_MODEL_PART,
    FILE_IMATRIX,
    FILE_KL_BASE,
    FILE_EMBEDDINGS,
    FILE_CHAT,
} file_kind;

typedef struct {
    const char *path;
    file_kind kind;
    const char *flag_to_name_it; // set if weft chose the name, and the user did not
    const char *model;           // an input that the settings do not name; may be NULL
} destination;

// Passes a name that is free, or an earlier file of the same kind that the user named and that is no input.
// An empty file is of every kind. A refusal by this rule is WEFT_BAD_ARGUMENT.
weft_status check_destination(destination d, const settings *s, weft_error *err);
