// Sampling behind weft.h: the options' defaults and ranges.
#include "base/float_mode.h"
#include "engine/internal.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define KEY(name) "general.sampling." name

// These are advice, so one that makes no sense is passed over.
static double recommended(const weft_model *model, const char *key, double min, double max, double usual) {
    double value;
    if (wf_metadata_float(wf_source_metadata(model->source), key, &value, NULL) != WEFT_OK) return usual;
    return value >= min && value <= max ? value : usual;
}

weft_status weft_model_sampling(const weft_model *m, weft_sampling *out, weft_error *err) {
    static const char *const breakers[] = {"\n", ":", "\"", "*"};
    WF_TRY(wf_check_options_size(out->size, err));
    const double top_k = recommended(m, KEY("top_k"), -1, INT32_MAX, 40);
    const double last_n = recommended(m, KEY("penalty_last_n"), -1, INT32_MAX, 64);
    const weft_sampling o = {.size = out->size,
                             .top_k = top_k < 0 ? 0 : (size_t)top_k,
                             .top_p = (float)recommended(m, KEY("top_p"), FLT_MIN, 1, 0.95),
                             .min_p = (float)recommended(m, KEY("min_p"), 0, 1, 0.05),
                             .temperature = (float)recommended(m, KEY("temp"), 0, FLT_MAX, 0.8),
                             .repeat_last_n = last_n < 0 ? SIZE_MAX : (size_t)last_n,
                             .repeat_penalty =
                                 (float)recommended(m, KEY("penalty_repeat"), FLT_MIN, FLT_MAX, 1),
                             .dry_base = 1.75f,
                             .dry_allowed_length = 2,
                             .dry_last_n = 64,
                             .dry_breakers = breakers,
                             .n_dry_breakers = WF_COUNT(breakers)};
    memset(out, 0, o.size); // turns off the steps of later releases
    memcpy(out, &o, wf_min(o.size, sizeof o));
    return WEFT_OK;
}

static weft_status check_numbers(const weft_sampling *o, weft_error *err) {
    const struct {
        const char *name;
        float value, min, max;
    } numbers[] = {
        {"the temperature", o->temperature, 0, FLT_MAX},
        {"top-p", o->top_p, 0, 1},
        {"min-p", o->min_p, 0, 1},
        {"typical-p", o->typical_p, 0, 1},
        {"the repeat penalty", o->repeat_penalty, 0, FLT_MAX},
        {"the frequency penalty", o->frequency_penalty, -FLT_MAX, FLT_MAX},
        {"the presence penalty", o->presence_penalty, -FLT_MAX, FLT_MAX},
        {"DRY's multiplier", o->dry_multiplier, 0, FLT_MAX},
        {"DRY's base", o->dry_base == 0 ? 1 : o->dry_base, 1, FLT_MAX},
    };
    for (size_t i = 0; i < WF_COUNT(numbers); i++)
        if (!(numbers[i].value >= numbers[i].min && numbers[i].value <= numbers[i].max))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "%s is %g; it must be from %g to %g", numbers[i].name,
                           numbers[i].value, numbers[i].min, numbers[i].max);
    return WEFT_OK;
}

static weft_status check_lists(const weft_sampling *o, size_t n_vocab, weft_error *err) {
    if (o->n_biases && !o->biases) return wf_fail(err, WEFT_BAD_ARGUMENT, "the logit biases are NULL");
    for (size_t i = 0; i < o->n_biases; i++) {
        const weft_token token = o->biases[i].token;
        if (token < 0 || (size_t)token >= n_vocab)
            return wf_fail(err, WEFT_BAD_ARGUMENT,
                           "a logit bias names token %d, outside the vocabulary of %zu", (int)token, n_vocab);
        if (isnan(o->biases[i].bias))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "the logit bias of token %d is NaN", (int)token);
    }
    for (size_t i = 0; i < o->n_dry_breakers; i++)
        if (!o->dry_breakers || !o->dry_breakers[i])
            return wf_fail(err, WEFT_BAD_ARGUMENT, "DRY's breaker %zu is NULL", i);
    return WEFT_OK;
}

weft_status wf_pick(weft_sequence *s, size_t n_tokens, const float **logits, const weft_sampling *options,
                    weft_token *token, weft_error *err) {
    wf_sampler *sampler = &s->engine->sampler;
    WF_TRY(wf_apply_constraint(s, n_tokens, logits, err));
    WF_TRY(wf_adjust_logits(sampler, logits, options, s->tokens, n_tokens, err));
    *token = wf_sample(sampler, *logits, options, n_tokens);
    return WEFT_OK;
}

weft_status weft_sequence_sample(weft_sequence *s, const weft_sampling *sampling, weft_token *token,
                                 weft_error *err) {
    weft_sampling options;
    const float *logits;
    WF_TRY(wf_read_options(&options, sizeof options, sampling, err));
    WF_TRY(check_numbers(&options, err));
    WF_TRY(check_lists(&options, s->engine->sampler.n_vocab, err));
    wf_shadow_note_sampling(&s->shadow, &options);
    WF_TRY(weft_sequence_logits(s, &logits, err));
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    const weft_status status = wf_pick(s, s->n_tokens, &logits, &options, token, err);
    wf_float_mode_leave(&mode);
    return status;
}
