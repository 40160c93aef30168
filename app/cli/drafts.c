#include "cli/drafts.h"

#include "cli/commands/commands.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"

#include <stdlib.h>

static bool names_type(const settings *s, draft_type first, draft_type last) {
    for (size_t i = 0; i < s->draft.types.n; i++)
        if (s->draft.types.items[i] >= first && s->draft.types.items[i] <= last) return true;
    return false;
}

static bool speculates(const settings *s) {
    return s->draft.max_tokens > 0 && !names_type(s, DRAFT_NONE, DRAFT_NONE);
}

unsigned allowed_heads(const settings *s) {
    if (s->draft.types.n == 0) return HUB_ANY_HEAD;
    if (names_type(s, DRAFT_NONE, DRAFT_NONE)) return 0;
    return (names_type(s, DRAFT_MTP, DRAFT_MTP) ? HUB_MTP : 0) |
           (names_type(s, DRAFT_EAGLE3, DRAFT_EAGLE3) ? HUB_EAGLE3 : 0) |
           (names_type(s, DRAFT_DFLASH, DRAFT_DFLASH) ? HUB_DFLASH : 0);
}

unsigned default_heads(const settings *s) {
    return speculates(s) && s->draft.models.n == 0 && rank_count() == 1 ? allowed_heads(s) : 0;
}

// From the repository `spec`, or if that is NULL, from where the model is. `*draft` stays NULL without one.
static weft_status open_side_file(weft_model **draft, const weft_model *model, const char *spec,
                                  const settings *s, const draft_opener *opener, weft_error *err) {
    hub_options options = opener->fetching;
    options.heads = spec ? allowed_heads(s) : default_heads(s);
    char *download = NULL;
    WF_TRY(hub_resolve_head(&download, model, spec, names_type(s, DRAFT_MTP, DRAFT_DFLASH), &options, err));
    const char *path = !spec && opener->side_file && options.heads ? opener->side_file : download;
    const weft_status status =
        path ? opener->open(opener->user, draft, (model_name){.text = path}, err) : WEFT_OK;
    free(download);
    return status;
}

// A repository may hold a small model, a head for the large one, or a small model and a head for that.
static weft_status open_named(weft_model **draft, const weft_model *model, const settings *s,
                              const draft_opener *opener, weft_error *err) {
    const model_name name = s->draft.models.items[0];
    if (name.from_hub || hub_is_spec(name.text)) {
        const weft_status status = open_side_file(draft, model, name.text, s, opener, err);
        if (*draft || status == WEFT_CANCELLED) return status;
        if (names_type(s, DRAFT_MTP, DRAFT_DFLASH)) WF_TRY(status);
        if (status != WEFT_OK) note("the repository's draft head is not used: %s", err->message);
    }
    return opener->open(opener->user, draft, name, err);
}

static void note_unused(const weft_error *err) { note("the draft head is not used: %s", err->message); }

weft_status open_drafts(weft_model **draft, weft_engine_options *options, const weft_model *model,
                        const settings *s, const draft_opener *opener, weft_error *err) {
    *draft = NULL;
    if (!speculates(s)) return WEFT_OK;
    if (s->draft.models.n > 1) return usage_error(err, "name one draft model, not %zu", s->draft.models.n);
    if (s->draft.models.n == 0 && names_type(s, DRAFT_MODEL, DRAFT_MODEL))
        return usage_error(err, "--spec-type draft-simple needs a draft model: name one with -md or -hfd");
    if (s->draft.models.n == 1) {
        const weft_status status = open_named(draft, model, s, opener, err);
        if (status != WEFT_OK) wf_error_prefix(err, "the draft model");
        WF_TRY(status);
    } else if (!wf_model_has_head(model)) {
        const weft_status status = open_side_file(draft, model, NULL, s, opener, err);
        if (status == WEFT_CANCELLED) return status;
        if (status != WEFT_OK)
            note_unused(err);
        else if (!*draft && names_type(s, DRAFT_MTP, DRAFT_DFLASH))
            note("--spec-type: %s", rank_count() > 1 ? "a draft head cannot run with several ranks"
                                                     : "the model has no such draft head; name one with -md");
    }
    options->draft_model = *draft;
    options->lookup_drafts = s->draft.types.n == 0 || names_type(s, DRAFT_LOOKUP, DRAFT_LAST_LOOKUP);
    options->max_draft = s->draft.max_tokens;
    options->fixed_draft = s->draft.min_tokens >= s->draft.max_tokens;
    return WEFT_OK;
}

bool drop_side_file(weft_model **draft, weft_engine_options *options, const settings *s, weft_status status,
                    const weft_error *err) {
    if (status == WEFT_OK || status == WEFT_CANCELLED || !*draft || s->draft.models.n > 0) return false;
    note_unused(err);
    weft_model_free(*draft);
    options->draft_model = *draft = NULL;
    return true;
}
