// From a request's sampling fields, OpenAI's and llama-server's, to the library's options.
#include "server/ask_parts.h"

#include <float.h>
#include <math.h>

enum { MAX_BIASES = 1 << 18 }; // each token of the largest vocabularies

typedef struct {
    const weft_model *model;
    wf_buffer room;
    size_t n_biases;
} bias_list;

// A share of 0 keeps one token, but the library reads it as no filter.
static bool read_share(field f, float *out) {
    TRY(read_float(f, 0, 1, out));
    if (f.json && *out < FLT_MIN) *out = FLT_MIN;
    return true;
}

static bool read_filters(weft_sampling *o, field body) {
    TRY(read_float(field_member(body, "temperature"), -FLT_MAX, FLT_MAX, &o->temperature));
    bool samples = true;
    TRY(read_bool(field_member(body, "do_sample"), &samples));
    if (o->temperature < 0 || !samples) o->temperature = 0;
    TRY(read_limit(field_member(body, "top_k"), &o->top_k));
    TRY(read_share(field_member(body, "top_p"), &o->top_p));
    TRY(read_share(field_any(body, NAMES("typical_p", "typical", "typ_p")), &o->typical_p));
    return read_float(field_member(body, "min_p"), 0, 1, &o->min_p);
}

static bool read_penalties(weft_sampling *o, field body) {
    const field repeat = field_any(body, NAMES("repeat_penalty", "repetition_penalty", "rep_pen"));
    TRY(read_float(repeat, 0, 1000, &o->repeat_penalty));
    TRY(read_limit(field_any(body, NAMES("repeat_last_n", "repetition_penalty_range", "rep_pen_range")),
                   &o->repeat_last_n));
    TRY(read_float(field_member(body, "frequency_penalty"), -1000, 1000, &o->frequency_penalty));
    return read_float(field_member(body, "presence_penalty"), -1000, 1000, &o->presence_penalty);
}

static bool read_dry(ask *a, field body) {
    weft_sampling *o = &a->plan.sampling;
    TRY(read_float(field_member(body, "dry_multiplier"), 0, 1000, &o->dry_multiplier));
    // Front ends send a base of 0 for "the default".
    float base = 0;
    TRY(read_float(field_member(body, "dry_base"), 0, 1000, &base));
    if (base >= 1) o->dry_base = base;
    TRY(read_size(field_member(body, "dry_allowed_length"), 0, INT32_MAX, &o->dry_allowed_length));
    TRY(read_limit(field_member(body, "dry_penalty_last_n"), &o->dry_last_n));
    TRY(read_strings(field_member(body, "dry_sequence_breakers"), &a->breakers, &o->n_dry_breakers));
    if (a->breakers) o->dry_breakers = a->breakers;
    return true;
}

static bool read_seed(weft_sampling *o, const service *s, field f) {
    int64_t seed = -1;
    TRY(read_integer(f, INT64_MIN, INT64_MAX, &seed));
    if (seed != -1)
        o->seed = (uint64_t)seed;
    else if (f.json || !s->has_seed)
        o->seed = make_seed();
    return true;
}

// Biases

static bool add_biases(bias_list *list, const weft_token *tokens, size_t n_tokens, field amount) {
    float bias = -INFINITY;
    if (!json_is_false(amount.json)) {
        if (!json_is_number(amount.json)) return refuse_type(amount, "a number or false");
        TRY(read_float(amount, -FLT_MAX, FLT_MAX, &bias));
    }
    if (n_tokens > MAX_BIASES - list->n_biases)
        return refuse(amount.error, "logit_bias", "must name at most %d tokens", MAX_BIASES);
    weft_logit_bias *all = wf_buffer_reserve(&list->room, list->n_biases + n_tokens, sizeof *all);
    if (!all) return fail_memory(amount.error);
    for (size_t i = 0; i < n_tokens; i++) all[list->n_biases++] = (weft_logit_bias){tokens[i], bias};
    return true;
}

static bool bias_token(bias_list *list, field id, field amount) {
    weft_token token = 0;
    return read_token(id, list->model, &token) && add_biases(list, &token, 1, amount);
}

static bool bias_text(bias_list *list, const char *text, field amount) {
    weft_token *tokens;
    size_t n_tokens;
    weft_error err;
    if (weft_tokenize(list->model, text, strlen(text), WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &err) !=
        WEFT_OK)
        return fail_error(amount.error, amount.path, &err);
    const bool added = add_biases(list, tokens, n_tokens, amount);
    weft_free(tokens);
    return added;
}

// OpenAI's form: {"15043": -1.5}.
static bool read_bias_member(bias_list *list, const char *key, field amount) {
    if (!*key || key[strspn(key, "0123456789")]) return bias_text(list, key, amount);
    json_t *id = json_integer(strtoll(key, NULL, 10));
    if (!id) return fail_memory(amount.error);
    const bool added = bias_token(list, field_named(id, amount.path, amount.error), amount);
    json_decref(id);
    return added;
}

// llama-server's form: [15043, -1.5].
static bool read_bias_pair(bias_list *list, field pair) {
    if (json_array_size(pair.json) != 2) return refuse_field(pair, "must be a token or a text, and its bias");
    const field what = field_item(pair, 0), amount = field_item(pair, 1);
    if (!json_is_string(what.json)) return bias_token(list, what, amount);
    const char *text = "";
    return read_string(what, &text) && bias_text(list, text, amount);
}

static bool list_biases(bias_list *list, field f) {
    if (!json_is_object(f.json) && !json_is_array(f.json)) return refuse_type(f, "an object or an array");
    for (size_t i = 0; i < json_array_size(f.json); i++) TRY(read_bias_pair(list, field_item(f, i)));
    for (void *at = json_object_iter(f.json); at; at = json_object_iter_next(f.json, at)) {
        const char *key = json_object_iter_key(at);
        TRY(read_bias_member(list, key, field_member(f, key)));
    }
    return true;
}

static bool read_biases(ask *a, const weft_model *model, field f) {
    if (!f.json) return true;
    bias_list list = {.model = model};
    const bool listed = list_biases(&list, f);
    a->biases = list.room.data;
    if (list.n_biases) {
        a->plan.sampling.biases = a->biases;
        a->plan.sampling.n_biases = list.n_biases;
    }
    return listed;
}

bool ask_read_sampling(ask *a, const service *s, field body) {
    weft_sampling *o = &a->plan.sampling;
    *o = s->sampling;
    TRY(read_filters(o, body) && read_penalties(o, body) && read_dry(a, body));
    TRY(read_samplers(o, field_member(body, "samplers")));
    TRY(read_seed(o, s, field_any(body, NAMES("seed", "random_seed"))));
    TRY(read_bool(field_member(body, "ignore_eos"), &o->never_end));
    return read_biases(a, s->model, field_member(body, "logit_bias"));
}
