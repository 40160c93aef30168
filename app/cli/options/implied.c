#include "cli/options/options.h"

#include <stdlib.h>
#include <string.h>

static weft_status attach_hub_file(settings *s, weft_error *err) {
    if (!s->hub_file) return WEFT_OK;
    if (s->models.n > 1)
        return usage_error(err, "-hff goes with one -hf; name the others as OWNER/REPO:QUANT");
    s->models.items[0].file = s->hub_file;
    return WEFT_OK;
}

// Every download reads these, a draft model's too.
static weft_status set_hub_variables(const settings *s, weft_error *err) {
    if ((s->hub_token &&
         (setenv("HF_TOKEN", s->hub_token, true) != 0 || unsetenv("HF_HUB_DISABLE_IMPLICIT_TOKEN") != 0)) ||
        (s->offline && setenv("HF_HUB_OFFLINE", "1", true) != 0))
        return wf_fail_memory(err, "reading the flags");
    return WEFT_OK;
}

// llama.cpp blends linear scaling and YaRN by this factor. Models are trained at its two ends.
static weft_status choose_rope_scaling(settings *s, weft_error *err) {
    const optional_number blend = s->rope.extrapolation;
    if (!blend.given || blend.value < 0 || s->rope.scaling == ROPE_NONE) return WEFT_OK;
    if (blend.value != 0 && blend.value != 1)
        return usage_error(err, "--yarn-ext-factor: expected -1, 0 or 1, not %g", blend.value);
    s->rope.scaling = blend.value == 0 ? ROPE_LINEAR : ROPE_YARN;
    return WEFT_OK;
}

weft_status apply_implied(settings *s, weft_error *err) {
    if (s->conversation && s->no_conversation) return usage_error(err, "-cnv contradicts -no-cnv");
    if (s->reasoning_budget.given && s->reasoning_budget.value == 0) {
        if (s->reasoning == REASONING_ON)
            return usage_error(err, "--reasoning on contradicts --reasoning-budget 0");
        s->reasoning = REASONING_OFF;
    }
    if (strstr(LOAD_MODES[s->load_mode], "mlock")) s->lock_weights = true;
    WF_TRY(choose_rope_scaling(s, err));
    WF_TRY(attach_hub_file(s, err));
    return set_hub_variables(s, err);
}
