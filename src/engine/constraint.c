// Grammars and constraints, behind weft.h.
#include "engine/internal.h"
#include "text/grammar/matcher.h"

weft_status weft_grammar_from_gbnf(weft_grammar **out, const weft_model *model, const char *gbnf,
                                   weft_error *err) {
    return wf_grammar_new(out, model->tokenizer, WF_GBNF, gbnf, err);
}

weft_status weft_grammar_from_schema(weft_grammar **out, const weft_model *model, const char *schema,
                                     weft_error *err) {
    return wf_grammar_new(out, model->tokenizer, WF_JSON_SCHEMA, schema, err);
}

void weft_grammar_free(weft_grammar *grammar) { wf_grammar_free(grammar); }

static weft_status prepare_masking(wf_masking *masking, const wf_tokenizer *tokenizer, weft_error *err) {
    if (!masking->logits) masking->logits = calloc(wf_tokenizer_size(tokenizer), sizeof *masking->logits);
    if (!masking->logits) return wf_fail_memory(err, "starting a constraint");
    return masking->index ? WEFT_OK : wf_token_index_new(&masking->index, tokenizer, err);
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
    wf_matcher *matcher = NULL;
    if (grammar) {
        if (grammar->tokenizer != e->model->tokenizer)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "the grammar was compiled for another model");
        WF_TRY(prepare_masking(&e->masking, grammar->tokenizer, err));
        WF_TRY(wf_matcher_new(&matcher, grammar, e->masking.index, o.chat_prompt, err));
    }
    wf_constraint_free(&s->constraint);
    s->constraint = (wf_constraint){matcher, s->n_tokens};
    return WEFT_OK;
}

void wf_constraint_free(wf_constraint *c) { wf_matcher_free(c->matcher); }

weft_status wf_constraint_fork(wf_constraint *copy, const wf_constraint *c, weft_error *err) {
    copy->first_position = c->first_position;
    return c->matcher ? wf_matcher_fork(&copy->matcher, c->matcher, err) : WEFT_OK;
}

void wf_constraint_truncate(wf_constraint *c, size_t n_tokens) {
    if (c->matcher) wf_matcher_truncate(c->matcher, n_tokens - wf_min(n_tokens, c->first_position));
}

weft_status wf_apply_constraint(weft_sequence *s, const float **logits, weft_error *err) {
    const wf_constraint *c = &s->constraint;
    if (!c->matcher || s->n_tokens < c->first_position) return WEFT_OK;
    const uint64_t *mask;
    WF_TRY(wf_matcher_mask(c->matcher, s->tokens + c->first_position, s->n_tokens - c->first_position, &mask,
                           err));
    wf_mask_logits(s->engine->masking.logits, *logits, mask, s->engine->sampler.n_vocab);
    *logits = s->engine->masking.logits;
    return WEFT_OK;
}
