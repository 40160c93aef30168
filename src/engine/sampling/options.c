// The one table of sampling options, from which requests, flags and help all come, and sampling behind
// weft.h.
#include "base/float_mode.h"
#include "engine/internal.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
    weft_sampling_option shown;
    size_t offset;   // of its float in weft_sampling, or if it is whole, its size_t, where SIZE_MAX is "all"
    const char *key; // of a model's suggestion
    // A number below `least` counts as that, or if `is_unset_below`, as not given.
    double least;
    bool is_unset_below;
    double off; // the number that a zero in the field stands for
} option;

#define NAMED(word, phrase) .shown.name = (word), .shown.help = (phrase)
#define REAL(field, low, high)                                                                               \
    .offset = offsetof(weft_sampling, field), .shown.min = (low), .shown.max = (high)
#define WHOLE(field, low) REAL(field, low, 0x1p63), .shown.is_whole = true
// A share of 0 keeps one token, but a zero in the field is no filter.
#define SHARE(field) REAL(field, 0, 1), .least = FLT_MIN, .off = 1
#define USUALLY(value) .shown.usual = (value)
#define SUGGESTED(name, value) .key = "general.sampling." name, .shown.is_suggested = true, USUALLY(value)

// clang-format off
static const option OPTIONS[] = {
    {NAMED("temperature", "the temperature; 0 always picks the likeliest token"), .shown.aliases = {"temp"},
     REAL(temperature, -FLT_MAX, FLT_MAX), SUGGESTED("temp", 0.8)},
    {NAMED("top_k", "keep the X likeliest tokens; 0 keeps all"),
     WHOLE(top_k, -1), SUGGESTED("top_k", 40)},
    {NAMED("typical_p", "keep the most typical tokens that add up to X; 1 keeps all"), .shown.aliases = {"typical", "typ_p"},
     SHARE(typical_p), USUALLY(1)},
    {NAMED("top_p", "keep the likeliest tokens that add up to X; 1 keeps all"),
     SHARE(top_p), SUGGESTED("top_p", 0.95)},
    {NAMED("min_p", "keep tokens at least X times as likely as the first; 0 keeps all"),
     REAL(min_p, 0, 1), SUGGESTED("min_p", 0.05)},
    {NAMED("repeat_last_n", "how many tokens the three penalties look back; -1 is all"), .shown.aliases = {"repetition_penalty_range", "rep_pen_range"},
     WHOLE(repeat_last_n, -1), SUGGESTED("penalty_last_n", 64)},
    {NAMED("repeat_penalty", "scale down the logit of a recent token by X"), .shown.aliases = {"repetition_penalty", "rep_pen"},
     REAL(repeat_penalty, 0, FLT_MAX), SUGGESTED("penalty_repeat", 1), .off = 1},
    {NAMED("presence_penalty", "subtract X from the logit of a recent token"),
     REAL(presence_penalty, -FLT_MAX, FLT_MAX), .least = -FLT_MAX},
    {NAMED("frequency_penalty", "subtract X from the logit of a recent token for each time that it occurs"),
     REAL(frequency_penalty, -FLT_MAX, FLT_MAX), .least = -FLT_MAX},
    {NAMED("dry_multiplier", "DRY: subtract X from the logit of a token that would extend a repeat"),
     REAL(dry_multiplier, 0, FLT_MAX)},
    {NAMED("dry_base", "multiply DRY's penalty by X for each further token of the repeat"),
     REAL(dry_base, 0, FLT_MAX), USUALLY(1.75), .least = 1, .is_unset_below = true},
    {NAMED("dry_allowed_length", "the longest repeat that DRY allows"),
     WHOLE(dry_allowed_length, 0), USUALLY(2)},
    {NAMED("dry_penalty_last_n", "how many tokens DRY looks back; -1 is all"),
     WHOLE(dry_last_n, -1), USUALLY(64)},
};
// clang-format on

const weft_sampling_option *weft_sampling_option_at(size_t index) {
    return index < WF_COUNT(OPTIONS) ? &OPTIONS[index].shown : NULL;
}

void wf_sampling_set(weft_sampling *sampling, size_t index, double value) {
    const option *o = &OPTIONS[index];
    void *field = (char *)sampling + o->offset;
    if (o->shown.is_whole)
        *(size_t *)field = value < 0 || value >= (double)SIZE_MAX ? SIZE_MAX : (size_t)value;
    else if (value >= o->least || !o->is_unset_below)
        *(float *)field = (float)(value < o->least ? o->least : value);
}

double weft_sampling_value(const weft_sampling *sampling, size_t index) {
    if (index >= WF_COUNT(OPTIONS)) return 0;
    const option *o = &OPTIONS[index];
    const void *field = (const char *)sampling + o->offset;
    if (o->offset >= sampling->size) return o->off;
    if (o->shown.is_whole) return *(const size_t *)field > INT32_MAX ? -1 : (double)*(const size_t *)field;
    return *(const float *)field ? *(const float *)field : o->off;
}

// These are advice, so one that makes no sense is passed over.
static double suggested(const weft_model *model, const option *o) {
    double value;
    if (!o->key || wf_metadata_float(wf_source_metadata(model->source), o->key, &value, NULL) != WEFT_OK)
        return o->shown.usual;
    return value >= (o->shown.is_whole ? o->shown.min : o->least) && value <= o->shown.max ? value
                                                                                           : o->shown.usual;
}

weft_status weft_model_sampling(const weft_model *m, weft_sampling *out, weft_error *err) {
    static const char *const breakers[] = {"\n", ":", "\"", "*"};
    WF_TRY(wf_check_options_size(out->size, err));
    weft_sampling o = {.size = out->size, .dry_breakers = breakers, .n_dry_breakers = WF_COUNT(breakers)};
    for (size_t i = 0; i < WF_COUNT(OPTIONS); i++) wf_sampling_set(&o, i, suggested(m, &OPTIONS[i]));
    memset(out, 0, o.size); // turns off the steps of later releases
    memcpy(out, &o, wf_min(o.size, sizeof o));
    return WEFT_OK;
}

static weft_status check_numbers(const weft_sampling *sampling, weft_error *err) {
    for (const option *o = OPTIONS; o < OPTIONS + WF_COUNT(OPTIONS); o++) {
        const double value = weft_sampling_value(sampling, (size_t)(o - OPTIONS));
        if (!o->shown.is_whole && value != 0 && !(value >= o->least && value <= o->shown.max))
            return wf_fail(err, WEFT_BAD_ARGUMENT, "%s is %g; it must be from %g to %g", o->shown.name, value,
                           o->is_unset_below || o->least < 0 ? o->least : 0, o->shown.max);
    }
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
    options.size = sizeof options;
    WF_TRY(check_numbers(&options, err));
    WF_TRY(check_lists(&options, s->engine->sampler.n_vocab, err));
    wf_note_sampling(&s->guesses, &options);
    WF_TRY(weft_sequence_logits(s, &logits, err));
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    const weft_status status = wf_pick(s, s->n_tokens, &logits, &options, token, err);
    wf_float_mode_leave(&mode);
    return status;
}
