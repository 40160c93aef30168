#include "engine/sampling/reasoning_budget.h"

#include "text/reasoning.h"

wf_budget wf_budget_of(size_t max_tokens, const char *chat_prompt) {
    wf_reasoning r = {0};
    wf_reasoning_start(&r, chat_prompt);
    return (wf_budget){true, max_tokens, r.place, SIZE_MAX};
}

void wf_budget_truncate(wf_budget *b, size_t n_tokens) {
    if (n_tokens < b->answers_from) b->answers_from = SIZE_MAX;
}

static void ignore(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)user, (void)kind, (void)text, (void)n_bytes;
}

// Reads the reply as a stream would. `*n_spent` counts the tokens of its reasoning.
static weft_status read_reply(wf_reasoning *r, size_t *n_spent, wf_budget *b, const wf_tokenizer *tokenizer,
                              const weft_token *tokens, size_t n_tokens, weft_error *err) {
    for (size_t i = 0; i < n_tokens && b->answers_from == SIZE_MAX; i++) {
        *n_spent += wf_reasoning_closer(r) != NULL;
        size_t n_bytes;
        const char *bytes = wf_token_text(tokenizer, tokens[i], &n_bytes);
        if (bytes && (!wf_token_is_control(tokenizer, tokens[i]) || wf_reasoning_needs(r, bytes, n_bytes)))
            WF_TRY(wf_reasoning_add(r, bytes, n_bytes, false, err));
        if (wf_reasoning_is_over(r)) b->answers_from = i + 1;
    }
    return WEFT_OK;
}

weft_status wf_budget_next(weft_token *forced, wf_budget *b, const wf_tokenizer *tokenizer,
                           const weft_token *tokens, size_t n_tokens, weft_error *err) {
    *forced = -1;
    if (!b->is_set || n_tokens < b->max_tokens || n_tokens >= b->answers_from) return WEFT_OK;
    wf_reasoning r = {.fn = ignore, .place = b->first_place};
    size_t n_spent = 0, n_closing;
    const weft_status status = read_reply(&r, &n_spent, b, tokenizer, tokens, n_tokens, err);
    free(r.held.bytes);
    const char *closer = wf_reasoning_closer(&r);
    if (status != WEFT_OK || !closer || n_spent < b->max_tokens) return status;
    weft_token *closing;
    WF_TRY(wf_tokenize(tokenizer, closer, strlen(closer), WEFT_PARSE_SPECIAL, &closing, &n_closing, err));
    size_t n_said = wf_min(n_tokens, n_closing - (n_closing > 0));
    while (n_said && memcmp(tokens + n_tokens - n_said, closing, n_said * sizeof *closing) != 0) n_said--;
    if (n_said < n_closing) *forced = closing[n_said];
    free(closing);
    return WEFT_OK;
}
