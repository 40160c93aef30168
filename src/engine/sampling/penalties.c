// The steps of sampling that change single tokens' logits: biases, penalties and DRY.
#include "base/elementary.h"
#include "engine/sampling/sampler.h"

#include <float.h>
#include <math.h>
#include <string.h>

// The last tokens of a sequence.
typedef struct {
    const weft_token *tokens;
    size_t n;
} window;

static window last_tokens(const weft_token *tokens, size_t n_tokens, size_t n_wanted) {
    const size_t n = wf_min(n_tokens, n_wanted);
    return (window){tokens + n_tokens - n, n};
}

// Saturates, so that no later step meets infinity minus infinity. A token that is ruled out stays so.
static void change(float *logit, double value) {
    if (*logit == -INFINITY) return;
    *logit = value > FLT_MAX ? FLT_MAX : value < -FLT_MAX ? -FLT_MAX : (float)value;
}

static void apply_biases(wf_sampler *s, const weft_sampling *o) {
    for (size_t i = 0; i < s->n_suppressed; i++) // still possible, where a grammar leaves nothing else
        if ((size_t)s->suppressed[i] < s->n_vocab) change(&s->adjusted[s->suppressed[i]], -FLT_MAX);
    for (size_t i = 0; o->never_end && i < s->n_end_tokens; i++) s->adjusted[s->end_tokens[i]] = -INFINITY;
    for (size_t i = 0; i < o->n_biases; i++) {
        float *logit = &s->adjusted[o->biases[i].token];
        if (o->biases[i].bias == -INFINITY) *logit = -INFINITY;
        change(logit, (double)*logit + o->biases[i].bias);
    }
}

static void apply_penalties(wf_sampler *s, const weft_sampling *o, window w) {
    const double repeat = o->repeat_penalty > 0 ? o->repeat_penalty : 1;
    for (size_t i = 0; i < w.n; i++)
        if (w.tokens[i] >= 0) s->tallies[w.tokens[i]]++;
    for (size_t i = 0; i < w.n; i++) {
        const weft_token token = w.tokens[i];
        if (token < 0 || s->tallies[token] == 0) continue;
        float *logit = &s->adjusted[token];
        const double scaled = *logit > 0 ? *logit / repeat : *logit * repeat;
        change(logit, scaled - ((double)s->tallies[token] * o->frequency_penalty + o->presence_penalty));
        s->tallies[token] = 0;
    }
}

// Whether the window's text has `breaker`, ending before byte `end` of its token `last`.
static bool breaker_ends_at(const wf_sampler *s, window w, size_t last, size_t end, const char *breaker) {
    size_t n_bytes;
    const char *text = wf_token_text(s->tokenizer, w.tokens[last], &n_bytes);
    for (size_t n_left = strlen(breaker); n_left > 0; n_left--) {
        while (end == 0) {
            if (last == 0 || w.tokens[--last] < 0) return false;
            text = wf_token_text(s->tokenizer, w.tokens[last], &end);
        }
        if (text[--end] != breaker[n_left - 1]) return false;
    }
    return true;
}

// Whether a breaker ends within the window's token `at`. An embedding counts as one.
static bool breaks(const wf_sampler *s, const weft_sampling *o, window w, size_t at) {
    size_t n_bytes;
    if (!wf_token_text(s->tokenizer, w.tokens[at], &n_bytes)) return true;
    for (size_t i = 0; i < o->n_dry_breakers; i++)
        for (size_t end = 1; *o->dry_breakers[i] && end <= n_bytes; end++)
            if (breaker_ends_at(s, w, at, end, o->dry_breakers[i])) return true;
    return false;
}

// lengths[k]: for how many tokens the window's end equals what ends k tokens earlier. This is the Z
// algorithm, run backwards: the match that reaches furthest, from `left` to `right`, tells how later ones
// start.
static void match_ends(size_t *lengths, window w) {
    const weft_token *last = w.tokens + w.n - 1;
    for (size_t k = 1, left = 0, right = 0; k < w.n; k++) {
        size_t n = k < right ? wf_min(right - k, lengths[k - left]) : 0;
        while (k + n < w.n && *(last - n) == *(last - k - n)) n++;
        lengths[k] = n;
        if (k + n > right) left = k, right = k + n;
    }
}

static weft_status apply_dry(wf_sampler *s, const weft_sampling *o, window w, weft_error *err) {
    size_t *lengths = wf_buffer_reserve(&s->repeats, w.n, sizeof *lengths);
    if (!lengths) return wf_fail_memory(err, "looking for repeats");
    size_t n_unbroken = 0;
    while (n_unbroken < w.n && !breaks(s, o, w, w.n - 1 - n_unbroken)) n_unbroken++;
    match_ends(lengths, w);
    // The tally of a token that followed a match is 1 + the most by which such a match is too long.
    for (size_t k = 1; k < w.n; k++) {
        const weft_token next = w.tokens[w.n - k];
        const size_t length = wf_min(lengths[k], n_unbroken);
        if (next >= 0 && length >= o->dry_allowed_length)
            s->tallies[next] = wf_max(s->tallies[next], 1 + length - o->dry_allowed_length);
    }
    for (size_t i = 1; i < w.n; i++) {
        const weft_token next = w.tokens[i];
        if (next < 0 || s->tallies[next] == 0) continue;
        const double penalty = o->dry_multiplier * wf_pow(o->dry_base, (double)(s->tallies[next] - 1));
        if (!breaks(s, o, (window){&next, 1}, 0)) change(&s->adjusted[next], s->adjusted[next] - penalty);
        s->tallies[next] = 0;
    }
    return WEFT_OK;
}

weft_status wf_adjust_logits(wf_sampler *s, const float **logits, const weft_sampling *o,
                             const weft_token *tokens, size_t n_tokens, weft_error *err) {
    const bool scales = o->repeat_penalty != 0 && o->repeat_penalty != 1;
    const bool penalises =
        o->repeat_last_n && (scales || o->frequency_penalty != 0 || o->presence_penalty != 0);
    const bool dry = o->dry_last_n && o->dry_multiplier != 0 && o->dry_base != 0;
    if (!s->n_suppressed && !o->never_end && !o->n_biases && !penalises && !dry) return WEFT_OK;
    wf_copy_logits(s->pass, s->adjusted, *logits, s->n_vocab);
    *logits = s->adjusted;
    apply_biases(s, o);
    if (penalises) apply_penalties(s, o, last_tokens(tokens, n_tokens, o->repeat_last_n));
    if (dry) WF_TRY(apply_dry(s, o, last_tokens(tokens, n_tokens, o->dry_last_n), err));
    for (size_t i = 0; i < s->n_vocab; i++)
        if (s->adjusted[i] != -INFINITY) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "the logit biases rule out every token that may come next");
}
