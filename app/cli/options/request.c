#include "cli/options/request.h"

#include "cli/options/options.h"
#include "cli/terminal/input.h"
#include "format/file.h"
#include "format/json/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Both take over `value`, which is NULL after a failed allocation.
static weft_status set(json_t *object, const char *name, json_t *value, weft_error *err) {
    return json_object_set_new(object, name, value) == 0 ? WEFT_OK : wf_fail_memory(err, "reading the flags");
}

static weft_status append(json_t *array, json_t *value, weft_error *err) {
    return json_array_append_new(array, value) == 0 ? WEFT_OK : wf_fail_memory(err, "reading the flags");
}

static weft_status add_numbers(json_t *fields, const settings *s, weft_error *err) {
    for (size_t i = 0; weft_sampling_option_at(i); i++)
        if (s->sampling.numbers[i].given)
            WF_TRY(
                set(fields, weft_sampling_option_at(i)->name, json_real(s->sampling.numbers[i].value), err));
    return WEFT_OK;
}

static weft_status add_texts(json_t *fields, const char *name, const char *flag, const text_list *list,
                             size_t first, const settings *s, weft_error *err) {
    if (list->n == 0) return WEFT_OK;
    json_t *texts = json_array();
    weft_status status = set(fields, name, texts, err);
    for (size_t i = first; i < list->n && status == WEFT_OK; i++) {
        input_text text;
        WF_TRY(read_argument(&text, list->items[i], !s->no_escape, err));
        status = check_utf8(&text, flag, err);
        if (status == WEFT_OK) status = append(texts, json_string(text.bytes), err);
        free(text.bytes);
    }
    return status;
}

// Breakers that are named replace the usual ones, and "none" drops those before it.
static weft_status add_breakers(json_t *fields, const settings *s, weft_error *err) {
    const text_list *list = &s->sampling.dry_breakers;
    size_t first = list->n;
    while (first > 0 && strcmp(list->items[first - 1], "none") != 0) first--;
    return add_texts(fields, "dry_sequence_breakers", "--dry-sequence-breaker", list, first, s, err);
}

static weft_status add_biases(json_t *fields, const bias_list *list, weft_error *err) {
    if (list->n == 0) return WEFT_OK;
    json_t *pairs = json_array();
    WF_TRY(set(fields, "logit_bias", pairs, err));
    for (const weft_logit_bias *b = list->items; b < list->items + list->n; b++) {
        // JSON has no infinities.
        json_t *amount =
            b->bias == -INFINITY ? json_false() : json_real(b->bias > FLT_MAX ? FLT_MAX : b->bias);
        WF_TRY(append(pairs, json_pack("[i, o]", b->token, amount), err));
    }
    return WEFT_OK;
}

static weft_status add_template_variables(json_t *fields, const settings *s, weft_error *err) {
    const char *text = s->template_kwargs ? s->template_kwargs : "{}";
    json_t *variables;
    WF_TRY(wf_json_parse(&variables, text, strlen(text), 0, "--chat-template-kwargs", err));
    WF_TRY(set(fields, "chat_template_kwargs", variables, err));
    if (!json_is_object(variables)) return usage_error(err, "--chat-template-kwargs must be an object");
    if (s->reasoning == REASONING_AUTO) return WEFT_OK;
    WF_TRY(set(variables, "enable_thinking", json_boolean(s->reasoning == REASONING_ON), err));
    return set(variables, "thinking", json_boolean(s->reasoning == REASONING_ON), err);
}

static weft_status add_fields(json_t *fields, const settings *s, weft_error *err) {
    WF_TRY(add_numbers(fields, s, err));
    WF_TRY(add_breakers(fields, s, err));
    WF_TRY(add_biases(fields, &s->sampling.biases, err));
    WF_TRY(add_texts(fields, "stop", "--stop", &s->stops, 0, s, err));
    if (s->n_predict != SIZE_MAX)
        WF_TRY(set(fields, "max_tokens", json_integer((json_int_t)s->n_predict), err));
    if (s->reasoning_budget.given)
        WF_TRY(set(fields, "reasoning_budget_tokens", json_real(s->reasoning_budget.value), err));
    if (s->seed.given) WF_TRY(set(fields, "seed", json_sprintf("%" PRIu64, s->seed.value), err));
    if (s->ignore_eos) WF_TRY(set(fields, "ignore_eos", json_true(), err));
    if (s->serve.no_cache_prompt) WF_TRY(set(fields, "cache_prompt", json_false(), err));
    if (s->serve.reasoning_format)
        WF_TRY(
            set(fields, "reasoning_format", json_string(REASONING_FORMATS[s->serve.reasoning_format]), err));
    return add_template_variables(fields, s, err);
}

weft_status request_defaults(char **json, const settings *s, weft_error *err) {
    json_t *fields = json_object();
    const weft_status status = add_fields(fields, s, err);
    *json = status == WEFT_OK ? wf_json_dump(fields, JSON_COMPACT) : NULL;
    json_decref(fields);
    return status != WEFT_OK || *json ? status : wf_fail_memory(err, "reading the flags");
}

const char *refusal_reason(const weft_refusal *refusal, const weft_error *err) {
    return err->message + (*refusal->field ? strlen(refusal->field) + strlen(": ") : 0);
}

weft_status blame_flag(const weft_refusal *refusal, weft_error *err) {
    const weft_error cause = *err;
    const char *field = refusal->field;
    if (!*field || wf_name_starts_with(field, "messages") || wf_name_starts_with(field, "prompt"))
        return wf_fail(err, WEFT_UNSUPPORTED, "%s", refusal_reason(refusal, &cause));
    if (wf_name_starts_with(field, "dry_sequence_breakers")) field = "dry_sequence_breaker";
    char flag[MAX_FLAG_BYTES];
    spell_flag(flag, field);
    return usage_error(err, "%s: %s", flag, refusal_reason(refusal, &cause));
}
