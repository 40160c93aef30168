#include "tools/measure/kl.h"

#include "base/elementary.h"
#include "base/size.h"

#include <math.h>
#include <stdlib.h>

// The file cannot tell smaller probabilities apart, so they are left out, as in llama-perplexity.
static const double LEAST_LOG_PROBABILITY = -16;

static double log_probability(const wf_kl_row *row, size_t level) {
    return row->floor + (double)row->step * (double)level;
}

wf_kl_sample wf_kl_compare(const wf_kl_row *base, const float *logits, double log_sum_exp, size_t n_vocab,
                           weft_token target) {
    // A probability is the product of one factor for each byte of its level: 512 exps, not one for each
    // token.
    double high[256], low[256];
    for (size_t byte = 0; byte < 256; byte++) {
        high[byte] = wf_exp(log_probability(base, byte << 8));
        low[byte] = wf_exp((double)base->step * (double)byte);
    }
    double divergence = 0;
    size_t top = 0, base_top = 0;
    for (size_t i = 0; i < n_vocab; i++) {
        const size_t level = base->levels[i];
        if (logits[i] > logits[top]) top = i;
        if (level > base->levels[base_top]) base_top = i;
        const double log_p = log_probability(base, level), log_q = logits[i] - log_sum_exp;
        if (log_p > LEAST_LOG_PROBABILITY)
            divergence += high[level >> 8] * low[level & 0xFF] * (log_p - log_q);
    }
    return (wf_kl_sample){divergence, -log_probability(base, base->levels[target]), top == base_top};
}

double wf_standard_error(double sum, double sum_of_squares, size_t n) {
    const double mean = sum / (double)n, variance = sum_of_squares / (double)n - mean * mean;
    return n > 1 && variance > 0 ? sqrt(variance / (double)(n - 1)) : 0;
}

static int least_divergent_first(const void *left, const void *right) {
    const wf_kl_sample *a = left, *b = right;
    return (a->divergence > b->divergence) - (a->divergence < b->divergence);
}

wf_kl_result wf_kl_summarize(wf_kl_sample *samples, size_t n) {
    double sum = 0, sum_of_squares = 0, base_loss = 0, n_same = 0;
    for (size_t i = 0; i < n; i++) {
        sum += samples[i].divergence;
        sum_of_squares += samples[i].divergence * samples[i].divergence;
        base_loss += samples[i].base_loss;
        n_same += samples[i].same_top;
    }
    qsort(samples, n, sizeof *samples, least_divergent_first);
    const double rank = 0.99 * (double)(n - 1);
    const size_t index = (size_t)rank;
    const double below = samples[index].divergence, above = samples[wf_min(index + 1, n - 1)].divergence;
    return (wf_kl_result){.base_perplexity = wf_exp(base_loss / (double)n),
                          .mean = sum / (double)n,
                          .mean_error = wf_standard_error(sum, sum_of_squares, n),
                          .percentile_99 = below + (rank - (double)index) * (above - below),
                          .top_agreement = n_same / (double)n};
}
