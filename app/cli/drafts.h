// From the flags of speculation to the sources of drafts.
#pragma once

#include "cli/options/settings.h"
#include "hub/hub.h"

// The kinds of draft head that --spec-type allows, as hub_options has them.
unsigned allowed_heads(const settings *s);
// Those that may draft without being named by -md or -hfd.
unsigned default_heads(const settings *s);

// How the caller finds and opens files.
typedef struct {
    hub_options fetching;
    weft_status (*open)(void *user, weft_model **out, model_name name, weft_error *err);
    void *user;
    const char *side_file; // a head that lies beside the model, or NULL
} draft_opener;

// Sets all options of speculation. `*draft` is the draft model or head that they use, or NULL.
weft_status open_drafts(weft_model **draft, weft_engine_options *options, const weft_model *model,
                        const settings *s, const draft_opener *opener, weft_error *err);
// After a step with `*draft` has ended in `status`: if that failed and the user did not name the head, says
// so, frees the head and returns true, for the step to be tried without it.
bool drop_side_file(weft_model **draft, weft_engine_options *options, const settings *s, weft_status status,
                    const weft_error *err);
