// Finds an option, and turns the text of its value into its field.
#include "cli/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool spells(const char *word, size_t n, const char *name, size_t n_name) {
    if (n != n_name) return false;
    for (size_t i = 0; i < n; i++)
        if (name[i] != (word[i] == '_' ? '-' : word[i])) return false;
    return true;
}

const option *option_find(unsigned scope, const char *word, size_t n) {
    for (const option *o = all_options(); o->scope; o++)
        for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
            if (o->scope & scope && spells(word, n, o->names[i], strlen(o->names[i]))) return o;
    return NULL;
}

// Moves `*text` past a decimal integer. One too large for the result saturates, and so is out of any range.
static bool scan_integer(long long *out, const char **text) {
    if (!isdigit((unsigned char)(*text)[**text == '-'])) return false;
    char *end;
    *out = strtoll(*text, &end, 10);
    *text = end;
    return true;
}

static bool in_range(const option *o, double x) { return x >= o->min && x <= o->max; }

static weft_status expected_number(const option *o, const char *what, const char *text, weft_error *err) {
    if (o->min <= -FLT_MAX) return usage_error(err, "expected %s, not '%s'", what, text);
    if (o->max >= 0x1p63) return usage_error(err, "expected %s from %.10g up, not '%s'", what, o->min, text);
    return usage_error(err, "expected %s from %.10g to %.10g, not '%s'", what, o->min, o->max, text);
}

static weft_status parse_whole(optional_number *out, const option *o, const char *text, weft_error *err) {
    const char *rest = text;
    long long n;
    if (!scan_integer(&n, &rest) || *rest || !in_range(o, (double)n))
        return expected_number(o, "a whole number", text, err);
    *out = (optional_number){true, (double)n};
    return WEFT_OK;
}

static weft_status parse_count(size_t *out, const option *o, const char *text, weft_error *err) {
    optional_number n;
    WF_TRY(parse_whole(&n, o, text, err));
    const size_t if_negative = o->kind == LIMIT ? SIZE_MAX : 0;
    *out = n.value < 0 ? if_negative : (size_t)n.value;
    return WEFT_OK;
}

static weft_status parse_real(optional_number *out, const option *o, const char *text, weft_error *err) {
    char *end;
    *out = (optional_number){true, strtod(text, &end)};
    return end != text && !*end && in_range(o, out->value) ? WEFT_OK
                                                           : expected_number(o, "a number", text, err);
}

static weft_status parse_inverse(optional_number *out, const option *o, const char *text, weft_error *err) {
    WF_TRY(parse_real(out, o, text, err));
    if (out->value != 0) out->value = 1 / out->value;
    return WEFT_OK;
}

static weft_status parse_seed(optional_seed *out, const char *text, weft_error *err) {
    char *end;
    errno = 0;
    *out = (optional_seed){.given = strcmp(text, "-1") != 0, .value = strtoull(text, &end, 10)};
    if (!out->given || (isdigit((unsigned char)*text) && !*end && !errno)) return WEFT_OK;
    return usage_error(err, "expected -1 or a whole number under 2^64, not '%s'", text);
}

static weft_status parse_choice(size_t *out, const option *o, const char *text, size_t n, weft_error *err) {
    char known[256] = "";
    for (*out = 0; o->choices[*out]; ++*out) {
        const char *choice = o->choices[*out];
        if (strlen(choice) == n && strncasecmp(choice, text, n) == 0) return WEFT_OK;
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", choice);
    }
    return usage_error(err, "expected one of %s, not '%.*s'", known, (int)n, text);
}

static weft_status check_capacity(size_t n_items, weft_error *err) {
    return n_items < MAX_LIST ? WEFT_OK : usage_error(err, "more than %d values", MAX_LIST);
}

static weft_status add_number(number_list *list, size_t value, weft_error *err) {
    WF_TRY(check_capacity(list->n, err));
    list->items[list->n++] = value;
    return WEFT_OK;
}

static weft_status add_model(model_list *list, const option *o, const char *text, weft_error *err) {
    WF_TRY(check_capacity(list->n, err));
    if (!*text) return usage_error(err, "the name is empty");
    list->items[list->n++] = (model_name){.text = text, .from_hub = o->kind == HUB_MODEL};
    return WEFT_OK;
}

static weft_status add_text(text_list *list, const char *text, weft_error *err) {
    WF_TRY(check_capacity(list->n, err));
    list->items[list->n++] = text;
    return WEFT_OK;
}

static weft_status add_bias(bias_list *list, const char *text, weft_error *err) {
    if (list->n == MAX_BIASES) return usage_error(err, "more than %d values", MAX_BIASES);
    const char *rest = text;
    char *end;
    long long token;
    if (scan_integer(&token, &rest) && token >= 0 && token <= INT32_MAX && (*rest == '+' || *rest == '-')) {
        list->items[list->n++] = (weft_logit_bias){(weft_token)token, strtof(rest, &end)};
        if (!*end && !isnan(list->items[list->n - 1].bias)) return WEFT_OK;
    }
    return usage_error(err, "expected a token's id and a signed number (15043+1 or 2-inf), not '%s'", text);
}

static weft_status add_choices(number_list *list, const option *o, const char *text, weft_error *err) {
    do {
        const size_t n = strcspn(text, ",");
        size_t index;
        WF_TRY(parse_choice(&index, o, text, n, err));
        WF_TRY(add_number(list, index, err));
        text += n;
    } while (*text++);
    return WEFT_OK;
}

// FIRST, FIRST-LAST, FIRST-LAST+STEP or FIRST-LAST*FACTOR.
typedef struct {
    long long first, last, step, factor;
} range;

static bool scan_range(range *r, const char **text) {
    *r = (range){.step = 1, .factor = 1};
    if (!scan_integer(&r->first, text)) return false;
    r->last = r->first;
    if (**text != '-') return true;
    ++*text;
    if (!scan_integer(&r->last, text) || r->last < r->first) return false;
    if (**text != '+' && **text != '*') return true;
    const bool multiplies = *(*text)++ == '*';
    long long by;
    if (!scan_integer(&by, text) || by < 1 || by > INT32_MAX) return false;
    r->step = multiplies ? 0 : by;
    r->factor = multiplies ? by : 1;
    return !multiplies || (r->first > 0 && by > 1);
}

static weft_status add_counts(number_list *list, const option *o, const char *text, weft_error *err) {
    const char *rest = text;
    do {
        range r;
        if (!scan_range(&r, &rest) || (*rest && *rest != ',') || !in_range(o, (double)r.first) ||
            !in_range(o, (double)r.last))
            return expected_number(o, "a list or a range (1,2 or 1-4 or 64-512*2) of numbers", text, err);
        for (long long n = r.first; n <= r.last; n = n * r.factor + r.step)
            WF_TRY(add_number(list, (size_t)n, err));
    } while (*rest++);
    return WEFT_OK;
}

static weft_status add_pair(number_list *list, const option *o, const char *text, weft_error *err) {
    const char *rest = text;
    long long first, second;
    if (!scan_integer(&first, &rest) || *rest++ != ',' || !scan_integer(&second, &rest) || *rest ||
        !in_range(o, (double)first) || !in_range(o, (double)second))
        return expected_number(o, "a pair (512,128) of numbers", text, err);
    WF_TRY(add_number(list, (size_t)first, err));
    return add_number(list, (size_t)second, err);
}

weft_status option_store(settings *s, const option *o, const char *text, weft_error *err) {
    void *field = (char *)s + o->offset;
    switch (o->kind) {
    case SWITCH_ON:
    case SWITCH_OFF: *(bool *)field = (o->kind == SWITCH_ON) == (strcmp(text, "off") != 0); break;
    case TEXT: *(const char **)field = text; break;
    case INLINE_TEXT:
    case FILE_TEXT: *(text_or_file *)field = (text_or_file){text, o->kind == FILE_TEXT}; break;
    case COUNT:
    case LIMIT: return parse_count(field, o, text, err);
    case REAL: return parse_real(field, o, text, err);
    case INVERSE: return parse_inverse(field, o, text, err);
    case WHOLE: return parse_whole(field, o, text, err);
    case SEED: return parse_seed(field, text, err);
    case CHOICE: return parse_choice(field, o, text, strlen(text), err);
    case MODEL:
    case HUB_MODEL: return add_model(field, o, text, err);
    case COUNT_LIST: return add_counts(field, o, text, err);
    case CHOICE_LIST: return add_choices(field, o, text, err);
    case COUNT_PAIR: return add_pair(field, o, text, err);
    case TEXT_LIST: return add_text(field, text, err);
    case BIAS: return add_bias(field, text, err);
    }
    return WEFT_OK;
}

void option_clear(settings *s, const option *o) {
    void *field = (char *)s + o->offset;
    if (o->kind == MODEL || o->kind == HUB_MODEL) ((model_list *)field)->n = 0;
    if (o->kind == COUNT_LIST || o->kind == CHOICE_LIST || o->kind == COUNT_PAIR)
        ((number_list *)field)->n = 0;
    if (o->kind == TEXT_LIST) ((text_list *)field)->n = 0;
    if (o->kind == BIAS) ((bias_list *)field)->n = 0;
}
