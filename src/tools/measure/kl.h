// The Kullback-Leibler divergence of a model's predictions from a base model's.
#pragma once

#include "tools/measure/kl_file.h"

typedef struct {
    double divergence; // in nats
    double base_loss;  // minus the log of the base model's probability for the token that came
    bool same_top;
} wf_kl_sample;

typedef struct {
    double base_perplexity, mean, mean_error, percentile_99;
    double top_agreement; // the share of positions where both models' likeliest token is the same
} wf_kl_result;

wf_kl_sample wf_kl_compare(const wf_kl_row *base, const float *logits, double log_sum_exp, size_t n_vocab,
                           weft_token target);
// Reorders the samples, of which there is at least one.
wf_kl_result wf_kl_summarize(wf_kl_sample *samples, size_t n);
// The standard error of the mean of `n` values, from their sum and the sum of their squares.
double wf_standard_error(double sum, double sum_of_squares, size_t n);
