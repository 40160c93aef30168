#include "cli/options/sampling.h"

#include "cli/load.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void set_real(float *field, optional_number flag) {
    if (flag.given) *field = (float)flag.value;
}

// A negative count is all.
static void set_count(size_t *field, optional_number flag) {
    if (flag.given) *field = flag.value < 0 ? SIZE_MAX : (size_t)flag.value;
}

// A share of 0 keeps one token, but the library reads it as no filter.
static void set_share(float *field, optional_number flag) {
    if (flag.given) *field = flag.value < FLT_MIN ? FLT_MIN : (float)flag.value;
}

static void set_numbers(weft_sampling *o, const settings *s) {
    set_real(&o->temperature, s->sampling.temperature);
    if (o->temperature < 0) o->temperature = 0;
    set_count(&o->top_k, s->sampling.top_k);
    set_share(&o->typical_p, s->sampling.typical_p);
    set_share(&o->top_p, s->sampling.top_p);
    set_real(&o->min_p, s->sampling.min_p);
    set_count(&o->repeat_last_n, s->sampling.repeat_last_n);
    set_real(&o->repeat_penalty, s->sampling.repeat_penalty);
    set_real(&o->frequency_penalty, s->sampling.frequency_penalty);
    set_real(&o->presence_penalty, s->sampling.presence_penalty);
    set_real(&o->dry_multiplier, s->sampling.dry_multiplier);
    set_real(&o->dry_base, s->sampling.dry_base);
    set_count(&o->dry_allowed_length, s->sampling.dry_allowed_length);
    set_count(&o->dry_last_n, s->sampling.dry_last_n);
}

static weft_status copy_texts(char **out, const text_list *list, const settings *s, weft_error *err) {
    for (size_t i = 0; i < list->n; i++) {
        input_text text;
        WF_TRY(read_argument(&text, list->items[i], !s->no_escape, err));
        out[i] = text.bytes;
    }
    return WEFT_OK;
}

// Breakers that are named replace the usual ones, and "none" drops those before it.
static weft_status set_breakers(sampling_choice *c, const settings *s, weft_error *err) {
    const text_list *list = &s->sampling.dry_breakers;
    if (list->n == 0) return WEFT_OK;
    size_t first = list->n;
    while (first > 0 && strcmp(list->items[first - 1], "none") != 0) first--;
    c->options.dry_breakers = (const char *const *)c->breakers + first;
    c->options.n_dry_breakers = list->n - first;
    return copy_texts(c->breakers, list, s, err);
}

weft_status choose_sampling(sampling_choice *c, const weft_model *model, const settings *s, weft_error *err) {
    weft_sampling *o = &c->options;
    o->size = sizeof *o;
    WF_TRY(weft_model_sampling(model, o, err));
    set_numbers(o, s);
    o->seed = choose_seed(s);
    o->never_end = s->ignore_eos;
    o->biases = s->sampling.biases.items;
    o->n_biases = s->sampling.biases.n;
    WF_TRY(set_breakers(c, s, err));
    c->n_stops = s->stops.n;
    return copy_texts(c->stops, &s->stops, s, err);
}

void sampling_choice_free(sampling_choice *c) {
    for (size_t i = 0; i < MAX_LIST; i++) {
        free(c->stops[i]);
        free(c->breakers[i]);
    }
}

void note_seed(const sampling_choice *c, const settings *s) {
    if (!s->seed.given && c->options.temperature > 0) note("seed %" PRIu64, c->options.seed);
}
