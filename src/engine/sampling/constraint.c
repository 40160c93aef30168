// Grammars and constraints, behind weft.h.
#include "engine/internal.h"
#include "text/grammar/matcher.h"

#include <math.h>

weft_status weft_grammar_from_gbnf(weft_grammar **out, const weft_model *model, const char *gbnf,
                                   weft_error *err) {
    return wf_grammar_new(out, model->tokenizer, WF_GBNF, gbnf, err);
}

weft_status weft_grammar_from_schema(weft_grammar **out, const weft_model *model, const char *schema,
                                     weft_error *err) {
    return wf_grammar_new(out, model->tokenizer, WF_JSON_SCHEMA, schema, err);
}

static weft_status prepare_masking(wf_masking *masking, const wf_tokenizer *tokenizer, bool has_grammar,
                                   weft_error *err) {
    if (!masking->logits) masking->logits = calloc(wf_tokenizer_size(tokenizer), sizeof *masking->logits);
    if (!masking->logits) return wf_fail_memory(err, "starting a constraint");
    return masking->index || !has_grammar ? WEFT_OK : wf_token_index_new(&masking->index, tokenizer, err);
}

void wf_masking_free(wf_masking *masking) {
    wf_token_index_free(masking->index);
    free(masking->logits);
}

weft_status weft_sequence_constrain(weft_sequence *s, const weft_grammar *grammar,
                                    const weft_constraint_options *options, weft_error *err) {
    weft_engine *e = s->engine;
    weft_constraint_options o;
    WF_TRY(wf_read_options(&o, sizeof o, options, err));
    if (o.limits_reasoning && !o.chat_prompt)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "a budget for reasoning needs the chat's prompt");
    if (grammar || o.limits_reasoning)
        WF_TRY(prepare_masking(&e->masking, e->model->tokenizer, grammar, err));
    wf_matcher *matcher = NULL;
    if (grammar) {
        if (grammar->tokenizer != e->model->tokenizer)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "the grammar was compiled for another model");
        WF_TRY(wf_matcher_new(&matcher, grammar, e->masking.index, o.chat_prompt, err));
    }
    wf_constraint_free(&s->constraint);
    s->constraint = (wf_constraint){.matcher = matcher,
                                    .has_early_calls = grammar && grammar->starts.has_early_calls,
                                    .first_position = s->n_tokens};
    if (o.limits_reasoning) s->constraint.budget = wf_budget_of(o.reasoning_budget, o.chat_prompt);
    return WEFT_OK;
}

void wf_constraint_free(wf_constraint *c) { wf_matcher_free(c->matcher); }

weft_status wf_constraint_fork(wf_constraint *copy, const wf_constraint *c, weft_error *err) {
    copy->first_position = c->first_position;
    copy->has_early_calls = c->has_early_calls;
    copy->budget = c->budget;
    return c->matcher ? wf_matcher_fork(&copy->matcher, c->matcher, err) : WEFT_OK;
}

void wf_constraint_truncate(wf_constraint *c, size_t n_tokens) {
    const size_t n_kept = n_tokens - wf_min(n_tokens, c->first_position);
    if (c->matcher) wf_matcher_truncate(c->matcher, n_kept);
    wf_budget_truncate(&c->budget, n_kept);
}

// Reasoning may hold any byte, and a call only UTF-8. So a token that is no part of a character tells them
// apart.
static bool is_within_call(const wf_constraint *c, const wf_tokenizer *tokenizer, const uint64_t *mask) {
    for (size_t i = 0, n_bytes; c->has_early_calls && i < wf_tokenizer_size(tokenizer); i++) {
        const char *bytes = wf_token_text(tokenizer, (weft_token)i, &n_bytes);
        if (n_bytes == 1 && *bytes == '\xFF') return !wf_mask_has(mask, i);
    }
    return false;
}

weft_status wf_apply_constraint(weft_sequence *s, size_t n_tokens, const float **logits, weft_error *err) {
    wf_constraint *c = &s->constraint;
    if (n_tokens < c->first_position) return WEFT_OK;
    const weft_token *reply = s->tokens + c->first_position;
    const size_t n_reply = n_tokens - c->first_position, n_vocab = s->engine->sampler.n_vocab;
    const uint64_t *mask = NULL;
    weft_token forced;
    if (c->matcher) WF_TRY(wf_matcher_mask(c->matcher, reply, n_reply, &mask, err));
    WF_TRY(wf_budget_next(&forced, &c->budget, s->engine->model->tokenizer, reply, n_reply, err));
    float *masked = s->engine->masking.logits;
    // A grammar that spells out reasoning of its own has the last word, and a call is finished first.
    if (forced >= 0 && (!mask || (wf_mask_has(mask, (size_t)forced) &&
                                  !is_within_call(c, s->engine->model->tokenizer, mask)))) {
        for (size_t i = 0; i < n_vocab; i++) masked[i] = i == (size_t)forced ? 0 : -INFINITY;
        *logits = masked;
    } else if (mask) {
        wf_mask_logits(masked, *logits, mask, n_vocab);
        *logits = masked;
    }
    return WEFT_OK;
}
