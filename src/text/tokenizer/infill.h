// The markup with which a code model is asked for the text between a prefix and a suffix.
#pragma once

#include "text/tokenizer/tokenizer.h"

typedef enum {
    WF_INFILL_PREFIX,
    WF_INFILL_SUFFIX,
    WF_INFILL_MIDDLE,
    WF_INFILL_PADDING,
    WF_INFILL_REPOSITORY,
    WF_INFILL_FILE,
    WF_N_INFILL_ROLES
} wf_infill_role;

// -1 if the model has none.
weft_token wf_token_infill(const wf_tokenizer *t, wf_infill_role role);
