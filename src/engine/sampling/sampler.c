#include "engine/sampling/sampler.h"

#include "base/elementary.h"
#include "base/random.h"
#include "base/size.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

weft_status wf_sampler_init(wf_sampler *s, const wf_vector_ops *ops, const wf_tokenizer *tokenizer,
                            weft_error *err) {
    const size_t n = wf_tokenizer_size(tokenizer);
    *s = (wf_sampler){.ops = ops,
                      .tokenizer = tokenizer,
                      .n_vocab = n,
                      .candidates = calloc(n, sizeof(weft_token)),
                      .probabilities = calloc(n, sizeof(float)),
                      .end_tokens = calloc(n, sizeof(weft_token)),
                      .adjusted = calloc(n, sizeof(float)),
                      .scores = calloc(n, sizeof(float)),
                      .maxima = calloc(n / WF_STRETCH + 1, sizeof(float)),
                      .tallies = calloc(n, sizeof(size_t))};
    if (!s->candidates || !s->probabilities || !s->end_tokens || !s->adjusted || !s->scores || !s->maxima ||
        !s->tallies)
        return wf_fail_memory(err, "making a sampler");
    for (weft_token token = 0; (size_t)token < n; token++)
        if (wf_token_is_end(tokenizer, token)) s->end_tokens[s->n_end_tokens++] = token;
    return WEFT_OK;
}

void wf_sampler_free(wf_sampler *s) {
    free(s->candidates);
    free(s->probabilities);
    free(s->end_tokens);
    free(s->adjusted);
    free(s->scores);
    free(s->maxima);
    free(s->tallies);
    free(s->repeats.data);
}

static bool is_worse(const float *logits, weft_token a, weft_token b) {
    return logits[a] < logits[b] || (logits[a] == logits[b] && a > b);
}

// The heap has its worst token at the root.
static void sift_down(weft_token *heap, size_t n, size_t at, const float *logits) {
    const weft_token token = heap[at];
    for (size_t child = 2 * at + 1; child < n; at = child, child = 2 * at + 1) {
        if (child + 1 < n && is_worse(logits, heap[child + 1], heap[child])) child++;
        if (!is_worse(logits, heap[child], token)) break;
        heap[at] = heap[child];
    }
    heap[at] = token;
}

// The first id from `at` on whose logit is over `bar` and at least `least`, or `n`. Few are, so it rules out
// blocks at a time, in a loop that compilers vectorise.
static size_t next_above(const float *logits, size_t at, size_t n, float bar, float least) {
    enum { BLOCK = 32 };
    for (; at + BLOCK <= n; at += BLOCK) {
        int n_above = 0;
        for (size_t i = 0; i < BLOCK; i++) n_above += (logits[at + i] > bar) & (logits[at + i] >= least);
        if (n_above) break;
    }
    while (at < n && (logits[at] <= bar || logits[at] < least)) at++;
    return at;
}

static void start_heap(weft_token *heap, size_t k, const float *logits) {
    for (size_t i = 0; i < k; i++) heap[i] = (weft_token)i;
    for (size_t i = k / 2; i-- > 0;) sift_down(heap, k, i, logits);
}

// Offers the heap those ids from `first` to `end` whose logits reach `least`. They must be above its own.
static void offer(weft_token *heap, size_t k, const float *logits, size_t first, size_t end, float least) {
    for (size_t i = first; (i = next_above(logits, i, end, logits[heap[0]], least)) < end; i++) {
        heap[0] = (weft_token)i;
        sift_down(heap, k, 0, logits);
    }
}

// The threads find each stretch's largest logit. The `k`th of those is a floor, which most stretches miss.
static void find_best_by_stretches(wf_sampler *s, const float *logits, size_t k) {
    weft_token *heap = s->candidates;
    const size_t n_stretches = wf_div_up(s->n_vocab, WF_STRETCH);
    wf_find_maxima(s->pass, s->maxima, logits, s->n_vocab);
    start_heap(heap, k, s->maxima);
    offer(heap, k, s->maxima, k, n_stretches, -INFINITY);
    const float least = s->maxima[heap[0]];
    start_heap(heap, k, logits);
    for (size_t i = 0; (i = next_above(s->maxima, i, n_stretches, logits[heap[0]], least)) < n_stretches; i++)
        offer(heap, k, logits, wf_max(i * WF_STRETCH, k), wf_min((i + 1) * WF_STRETCH, s->n_vocab), least);
}

// Makes the `k` best tokens the candidates, best first.
static void select_best(wf_sampler *s, const float *logits, size_t k) {
    weft_token *heap = s->candidates;
    if (s->n_vocab / WF_STRETCH >= 4 * k) {
        find_best_by_stretches(s, logits, k);
    } else {
        start_heap(heap, k, logits);
        offer(heap, k, logits, k, s->n_vocab, -INFINITY);
    }
    for (size_t n = k; n-- > 1;) {
        const weft_token last = heap[n];
        heap[n] = heap[0];
        heap[0] = last;
        sift_down(heap, n, 0, logits);
    }
}

static wf_softmax_totals weigh_candidates(wf_sampler *s, const float *logits, size_t n, float scale) {
    for (size_t i = 0; i < n; i++) s->probabilities[i] = logits[s->candidates[i]];
    return s->ops->softmax.run(s->probabilities, s->probabilities, n, scale);
}

// The fewest of the `k` tokens with the highest scores whose `probabilities`, by id, add up to `wanted`. A
// few nearly always do, so it sorts more only when they fall short.
static size_t select_mass(wf_sampler *s, const float *scores, size_t k, double wanted) {
    for (size_t n = wf_min(k, 64);; n = wf_min(k, n * 16)) {
        select_best(s, scores, n);
        double mass = 0;
        for (size_t i = 0; i < n; i++) {
            mass += s->probabilities[s->candidates[i]];
            if (mass >= wanted) return i + 1;
        }
        if (n == k) return k;
    }
}

// The fewest of the best `k` tokens that hold `top_p` of their probability.
static size_t select_nucleus(wf_sampler *s, const float *logits, size_t k, float top_p) {
    if (k == s->n_vocab) {
        s->ops->softmax.run(s->probabilities, logits, k, 1);
        return select_mass(s, logits, k, top_p);
    }
    select_best(s, logits, k);
    weigh_candidates(s, logits, k, 1);
    size_t n = 0;
    for (double mass = 0; n < k && mass < top_p; n++) mass += s->probabilities[n];
    return n;
}

// Makes `adjusted` the logits of the first `n` candidates, with all other tokens ruled out.
static const float *keep_candidates(wf_sampler *s, const float *logits, size_t n) {
    for (size_t i = 0; i < n; i++) s->scores[i] = logits[s->candidates[i]];
    for (size_t i = 0; i < s->n_vocab; i++) s->adjusted[i] = -INFINITY;
    for (size_t i = 0; i < n; i++) s->adjusted[s->candidates[i]] = s->scores[i];
    return s->adjusted;
}

// Of the best `k` tokens, those whose surprise is nearest to the entropy, until they hold over `typical_p`.
// That distance is also the logit's from the mean logit, which needs no logarithm.
static size_t select_typical(wf_sampler *s, const float *logits, size_t k, float typical_p) {
    if (k < s->n_vocab) {
        select_best(s, logits, k);
        logits = keep_candidates(s, logits, k);
    }
    const float max = s->ops->softmax.run(s->probabilities, logits, s->n_vocab, 1).max;
    double mean = 0; // from the maximum, so that rounding in the probabilities is not magnified
    for (size_t i = 0; i < s->n_vocab; i++)
        if (s->probabilities[i] > 0) mean += (double)s->probabilities[i] * (logits[i] - max);
    for (size_t i = 0; i < s->n_vocab; i++) {
        const float distance = (logits[i] - max) - (float)mean;
        s->scores[i] = distance < 0 ? distance : -distance;
    }
    return select_mass(s, s->scores, k, typical_p * (1 + DBL_EPSILON));
}

static size_t drop_unlikely(wf_sampler *s, const float *logits, size_t n, float min_p) {
    float max = logits[s->candidates[0]];
    for (size_t i = 1; i < n; i++)
        if (logits[s->candidates[i]] > max) max = logits[s->candidates[i]];
    const double lowest = max + wf_log(min_p);
    size_t n_kept = 0;
    for (size_t i = 0; i < n; i++)
        if (logits[s->candidates[i]] >= lowest) s->candidates[n_kept++] = s->candidates[i];
    return n_kept;
}

// The number at a token's place in a stream of SplitMix64, whose state goes up in equal steps.
static double unit_for(uint64_t stream, weft_token token) {
    stream += 0x9E3779B97F4A7C15 * (uint64_t)token;
    return wf_random_unit(&stream);
}

// Gumbel-max, as a race: each candidate waits for an exponential time over its probability, and the first
// wins. A token's time depends only on the seed, the position and its id, so two close distributions mostly
// pick the same token, and a draft can predict a sample.
static weft_token race(const wf_sampler *s, size_t n, const weft_sampling *o, size_t position) {
    // The seed is scrambled first, or neighbouring seeds would be one stream at two positions.
    uint64_t state = o->seed;
    state = wf_random_next(&state) + ((uint64_t)o->choice << 32) + position;
    const uint64_t stream = wf_random_next(&state);
    weft_token winner = s->candidates[0];
    double soonest = DBL_MAX;
    for (size_t i = 0; i < n; i++) {
        const double unit = unit_for(stream, s->candidates[i]), p = s->probabilities[i];
        if (unit >= soonest * p) continue; // the logarithm below is no less, so most tokens need none
        const double time = -wf_log(1 - unit) / p;
        if (time >= soonest) continue;
        soonest = time;
        winner = s->candidates[i];
    }
    return winner;
}

weft_token wf_sample(wf_sampler *s, const float *logits, const weft_sampling *o, size_t position) {
    size_t n = o->top_k ? wf_min(o->top_k, s->n_vocab) : s->n_vocab;
    if (o->typical_p > 0 &&
        o->typical_p < 1) { // it may drop the likeliest token, so greedy picks heed it too
        n = select_typical(s, logits, n, o->typical_p);
        logits = keep_candidates(s, logits, n);
    }
    if (o->temperature < FLT_MIN) {
        select_best(s, logits, 1);
        return s->candidates[0];
    }
    const bool has_nucleus = o->top_p > 0 && o->top_p < 1, is_in_order = !has_nucleus && n == s->n_vocab;
    if (has_nucleus)
        n = select_nucleus(s, logits, n, o->top_p);
    else if (!is_in_order)
        select_best(s, logits, n);
    else
        for (size_t i = 0; i < n; i++) s->candidates[i] = (weft_token)i;
    if (o->min_p > 0) n = drop_unlikely(s, logits, n, o->min_p);
    if (is_in_order && n == s->n_vocab)
        s->ops->softmax.run(s->probabilities, logits, n, 1 / o->temperature);
    else
        weigh_candidates(s, logits, n, 1 / o->temperature);
    return race(s, n, o, position);
}
