// llama-server's `samplers`, which names the steps of sampling in their order.
#include "request/request.h"

#include <stdio.h>

typedef enum { PENALTIES, DRY, TOP_K, TYPICAL_P, TOP_P, MIN_P, TEMPERATURE, N_STEPS } step;

// In weft's order. The steps that it lacks do nothing, since their own fields are refused.
static const struct {
    char letter;
    const char *names; // each between spaces
} STEPS[N_STEPS] = {
    {'e', " penalties "},           {'d', " dry "},
    {'k', " top_k top-k "},         {'y', " typ_p typ-p typical_p typical-p typical typ "},
    {'p', " top_p top-p nucleus "}, {'m', " min_p min-p "},
    {'t', " temperature temp "},
};

static step step_named(const char *name) {
    char word[16];
    snprintf(word, sizeof word, " %s ", name);
    step found = 0;
    while (found < N_STEPS && !strstr(STEPS[found].names, word)) found++;
    return found;
}

static step step_of_letter(char letter) {
    step found = 0;
    while (found < N_STEPS && STEPS[found].letter != letter) found++;
    return found;
}

static bool has_effect(const weft_sampling *o, step s) {
    switch (s) {
    case PENALTIES:
        return o->repeat_last_n &&
               ((o->repeat_penalty && o->repeat_penalty != 1) || o->frequency_penalty || o->presence_penalty);
    case DRY: return o->dry_multiplier > 0;
    case TOP_K: return o->top_k && o->top_k != SIZE_MAX;
    case TYPICAL_P: return o->typical_p && o->typical_p < 1;
    case TOP_P: return o->top_p && o->top_p < 1;
    case MIN_P: return o->min_p > 0;
    case TEMPERATURE: return o->temperature != 1;
    default: return false;
    }
}

static void keep_only(weft_sampling *o, const bool is_named[N_STEPS + 1]) {
    if (!is_named[PENALTIES]) o->repeat_last_n = 0;
    if (!is_named[DRY]) o->dry_multiplier = 0;
    if (!is_named[TOP_K]) o->top_k = 0;
    if (!is_named[TYPICAL_P]) o->typical_p = 0;
    if (!is_named[TOP_P]) o->top_p = 0;
    if (!is_named[MIN_P]) o->min_p = 0;
    if (!is_named[TEMPERATURE]) o->temperature = 1;
}

bool wf_read_samplers(weft_sampling *o, wf_field samplers) {
    if (!samplers.json) return true;
    const char *letters = json_string_value(samplers.json);
    if (!letters && !json_is_array(samplers.json)) return refuse_type(samplers, "an array or a string");
    bool is_named[N_STEPS + 1] = {false};
    step last = 0;
    for (size_t i = 0; i < (letters ? strlen(letters) : json_array_size(samplers.json)); i++) {
        const char *name = "";
        TRY(wf_read_string(wf_field_item(samplers, i), &name));
        const step s = letters ? step_of_letter(letters[i]) : step_named(name);
        is_named[s] = true;
        if (!has_effect(o, s)) continue;
        if (s < last)
            return refuse_field(samplers, "must keep the order penalties, dry, top_k, typ_p, top_p, min_p, "
                                          "temperature, among the steps that have an effect");
        last = s;
    }
    keep_only(o, is_named);
    return true;
}
