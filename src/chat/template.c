// Chat templates, behind weft.h.
#include "chat/template/template.h"
#include "engine/internal.h"

#include <stdlib.h>

weft_status weft_template_new(weft_template **out, const weft_model *m, const char *source, weft_error *err) {
    WF_TRY(wf_template_new(out, wf_source_metadata(m->source), m->tokenizer, source, err));
    if (!source || !wf_template_is_mute(*out)) return WEFT_OK;
    weft_template_free(*out);
    *out = NULL;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "it is no chat template: it never shows the messages");
}

void wf_prompt_give(wf_prompt prompt, char **text, size_t *n_bytes, weft_token **tokens, size_t *n_tokens) {
    if (n_bytes) *n_bytes = prompt.n_bytes;
    if (n_tokens) *n_tokens = prompt.n_tokens;
    if (text) *text = prompt.text;
    if (!text) free(prompt.text);
    if (tokens) *tokens = prompt.tokens;
    if (!tokens) free(prompt.tokens);
}

weft_status weft_template_render(const weft_template *t, const weft_conversation *conversation, char **text,
                                 size_t *n_bytes, weft_token **tokens, size_t *n_tokens, weft_error *err) {
    weft_conversation c;
    wf_prompt prompt = {0};
    weft_status status = wf_read_options(&c, sizeof c, conversation, err);
    if (status == WEFT_OK)
        status = wf_template_render(t, &c, false, tokens || n_tokens ? SIZE_MAX : 0, &prompt, err);
    wf_prompt_give(prompt, text, n_bytes, tokens, n_tokens);
    return status;
}
