// From a request's sampling fields to weft_sampling.
#include "request/request.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { MAX_BIASES = 1 << 18 }; // each token of the largest vocabularies

typedef struct {
    const weft_model *model;
    wf_buffer *buffer;
    size_t n_biases;
} bias_list;

static bool read_number(weft_sampling *sampling, size_t index, wf_field body) {
    const weft_sampling_option *o = weft_sampling_option_at(index);
    wf_field f = wf_field_member(body, o->name);
    if (!f.json && o->aliases[0]) f = wf_field_any(body, o->aliases);
    if (!f.json) return true;
    TRY(o->is_whole ? wf_read_integer(f, (int64_t)o->min, INT64_MAX, &(int64_t){0})
                    : wf_read_float(f, (float)o->min, (float)o->max, &(float){0}));
    wf_sampling_set(sampling, index, json_number_value(f.json));
    return true;
}

// JSON's numbers stop short of 2^64, so digits may come as a string. -1 asks for a new seed.
static bool read_seed(weft_request *r, wf_field f) {
    if (!f.json) return true;
    const char *digits = json_string_value(f.json);
    char *end = NULL;
    errno = 0;
    if (digits && isdigit((unsigned char)*digits)) r->plan.sampling.seed = strtoull(digits, &end, 10);
    if ((r->has_seed = end && end == digits + json_string_length(f.json)))
        return !errno || refuse_field(f, "must be at most %" PRIu64, UINT64_MAX);
    int64_t seed = -1;
    TRY(wf_read_integer(f, INT64_MIN, INT64_MAX, &seed));
    r->plan.sampling.seed = (uint64_t)seed;
    r->has_seed = seed != -1;
    return true;
}

// Biases

static bool add_biases(bias_list *list, const weft_token *tokens, size_t n_tokens, wf_field amount) {
    float bias = -INFINITY;
    if (!json_is_false(amount.json)) {
        if (!json_is_number(amount.json)) return refuse_type(amount, "a number or false");
        TRY(wf_read_float(amount, -FLT_MAX, FLT_MAX, &bias));
    }
    if (n_tokens > MAX_BIASES - list->n_biases)
        return refuse(amount.error, "logit_bias", "must name at most %d tokens", MAX_BIASES);
    weft_logit_bias *all = wf_buffer_reserve(list->buffer, list->n_biases + n_tokens, sizeof *all);
    if (!all) return fail_memory(amount.error);
    for (size_t i = 0; i < n_tokens; i++) all[list->n_biases++] = (weft_logit_bias){tokens[i], bias};
    return true;
}

static bool bias_token(bias_list *list, wf_field id, wf_field amount) {
    weft_token token = 0;
    return wf_read_token(id, list->model, &token) && add_biases(list, &token, 1, amount);
}

static bool bias_text(bias_list *list, const char *text, wf_field amount) {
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
static bool read_bias_member(bias_list *list, const char *key, wf_field amount) {
    if (!*key || key[strspn(key, "0123456789")]) return bias_text(list, key, amount);
    json_t *id = json_integer(strtoll(key, NULL, 10));
    if (!id) return fail_memory(amount.error);
    const bool added = bias_token(list, wf_field_named(id, amount.path, amount.error), amount);
    json_decref(id);
    return added;
}

// llama-server's form: [15043, -1.5].
static bool read_bias_pair(bias_list *list, wf_field pair) {
    if (json_array_size(pair.json) != 2) return refuse_field(pair, "must be a token or a text, and its bias");
    const wf_field what = wf_field_item(pair, 0), amount = wf_field_item(pair, 1);
    if (!json_is_string(what.json)) return bias_token(list, what, amount);
    const char *text = "";
    return wf_read_string(what, &text) && bias_text(list, text, amount);
}

static bool list_biases(bias_list *list, wf_field f) {
    if (!json_is_object(f.json) && !json_is_array(f.json)) return refuse_type(f, "an object or an array");
    for (size_t i = 0; i < json_array_size(f.json); i++) TRY(read_bias_pair(list, wf_field_item(f, i)));
    for (void *at = json_object_iter(f.json); at; at = json_object_iter_next(f.json, at)) {
        const char *key = json_object_iter_key(at);
        TRY(read_bias_member(list, key, wf_field_member(f, key)));
    }
    return true;
}

bool wf_read_sampling(weft_request *r, wf_field body) {
    weft_sampling *o = &r->plan.sampling;
    for (size_t i = 0; weft_sampling_option_at(i); i++) TRY(read_number(o, i, body));
    bool samples = true;
    TRY(wf_read_bool(wf_field_member(body, "do_sample"), &samples));
    if (!samples) o->temperature = 0;
    TRY(wf_read_strings(wf_field_member(body, "dry_sequence_breakers"), &r->breakers, &o->n_dry_breakers));
    if (r->breakers) o->dry_breakers = r->breakers;
    TRY(wf_read_samplers(o, wf_field_member(body, "samplers")));
    TRY(read_seed(r, wf_field_any(body, NAMES("seed", "random_seed"))));
    TRY(wf_read_bool(wf_field_member(body, "ignore_eos"), &o->never_end));
    const wf_field biases = wf_field_member(body, "logit_bias");
    bias_list list = {r->model, &r->biases, 0};
    if (biases.json) TRY(list_biases(&list, biases));
    o->biases = r->biases.data;
    if (list.n_biases) o->n_biases = list.n_biases;
    return true;
}
