// Attention over one chunk, and the fold of two, in plain C. This file defines their results.
#include "kernel/generic/functions.h"
#include "kernel/generic/generic.h"
#include "kernel/quant_cache.h"

static void score_floats(float *scores, const wf_chunk *c, size_t q) {
    for (size_t p = 0; p < c->n_visible[q]; p++) scores[p] = 0;
    for (size_t d = 0; d < c->key_size; d++)
        for (size_t p = 0; p < c->n_visible[q]; p++)
            scores[p] = fmaf(c->queries[q * c->key_size + d],
                             wf_float_at(c->keys, c->key_type, d * WF_CHUNK + p), scores[p]);
}

static void mix_floats(float *values, const wf_chunk *c, const float *weights, size_t q) {
    for (size_t d = 0; d < c->value_size; d++) {
        float sum = 0;
        for (size_t p = 0; p < c->n_visible[q]; p++)
            sum = fmaf(weights[p], wf_float_at(c->values, c->value_type, p * c->value_size + d), sum);
        values[d] = sum;
    }
}

static void score_q8_0_generic(float *scores, const wf_chunk *c, size_t n_positions) {
    const size_t n_groups = wf_key_groups(c->key_size);
    for (size_t q = 0; q < c->n_queries; q++)
        for (size_t p = 0; p < n_positions; p++) {
            const wf_key_block *block = (const wf_key_block *)c->keys + p / WF_BAND * n_groups;
            const wf_query_group *query = c->quant_queries + q * n_groups;
            float score = 0;
            for (size_t g = 0; g < n_groups; g++) {
                int32_t dot = 0;
                for (size_t i = 0; i < WF_GROUP; i++)
                    dot += query[g].quants[i] * (block[g].quads[i / 4][p % WF_BAND][i % 4] - WF_KEY_OFFSET);
                score = fmaf((float)dot * block[g].scales[p % WF_BAND], query[g].scale, score);
            }
            scores[q * WF_CHUNK + p] = score;
        }
}

static void round_weights(wf_quant_weights *out, const wf_chunk *c, const float *weights, size_t q) {
    const wf_quant_values *v = c->values;
    float scaled[WF_CHUNK] = {0}, partials[2][WF_PARTIALS];
    for (size_t p = 0; p < c->n_visible[q]; p++) scaled[p] = weights[p] * v->scales[p];
    for (size_t half = 0; half < 2; half++) {
        const float *x = scaled + half * WF_CHUNK / 2;
        for (size_t i = 0; i < WF_PARTIALS; i++) partials[half][i] = x[i] + x[i + WF_PARTIALS];
        for (size_t width = WF_PARTIALS / 2; width >= 4; width /= 2)
            for (size_t i = 0; i < width; i++) partials[half][i] += partials[half][i + width];
    }
    wf_four_floats first, second;
    memcpy(&first, partials[0], sizeof first);
    memcpy(&second, partials[1], sizeof second);
    const wf_group_scale s = wf_scale_weights(first, second);
    out->scales[q] = s.scale;
    for (size_t p = 0; p < WF_CHUNK; p++)
        out->quads[q][p % WF_CHUNK_QUADS][p / WF_CHUNK_QUADS] =
            s.multiplier == 0 ? 0 : (uint8_t)wf_float_bits(fmaf(scaled[p], s.multiplier, WF_MAGIC));
}

static void mix_q8_0_generic(float *values, const wf_chunk *c, const wf_quant_weights *weights) {
    const wf_quant_values *v = c->values;
    for (size_t q = 0; q < c->n_queries; q++)
        for (size_t d = 0; d < c->value_size; d++) {
            int32_t dot = 0;
            for (size_t j = 0; j < WF_CHUNK_QUADS; j++)
                for (size_t i = 0; i < 4; i++)
                    dot += weights->quads[q][j][i] * v->blocks[d / WF_BAND].quads[j][d % WF_BAND][i];
            values[q * c->value_size + d] = (float)dot * weights->scales[q];
        }
}

const wf_cache_products wf_cache_products_generic = {WF_SLOT(score_q8_0_generic), WF_SLOT(mix_q8_0_generic)};

void wf_attend_generic(const wf_attention_state *out, const wf_chunk *c) {
    float scores[WF_CHUNK_QUERIES * WF_CHUNK];
    wf_quant_weights rounded;
    size_t most = 0;
    for (size_t q = 0; q < c->n_queries; q++) most = wf_max(most, c->n_visible[q]);
    if (c->key_type == WF_Q8_0) c->products->score.run(scores, c, most);
    for (size_t q = 0; q < c->n_queries; q++) {
        float *weights = scores + q * WF_CHUNK;
        if (c->key_type != WF_Q8_0) score_floats(weights, c, q);
        wf_adjust_scores(weights, c, q);
        const wf_softmax_totals totals = wf_exponentiate(weights, weights, c->n_visible[q], 1);
        out->max[q] = totals.max;
        out->sum[q] = totals.sum;
        if (c->value_type == WF_Q8_0)
            round_weights(&rounded, c, weights, q);
        else
            mix_floats(out->values + q * c->value_size, c, weights, q);
    }
    if (c->value_type == WF_Q8_0) c->products->mix.run(out->values, c, &rounded);
}

void wf_fold_generic(const wf_attention_state *state, const wf_attention_state *next, size_t n_queries,
                     size_t value_size) {
    for (size_t q = 0; q < n_queries; q++) {
        const float max = wf_maxf(next->max[q], state->max[q]);
        const float keep = wf_expf(state->max[q] - max), take = wf_expf(next->max[q] - max);
        state->max[q] = max;
        state->sum[q] = fmaf(next->sum[q], take, state->sum[q] * keep);
        for (size_t i = q * value_size; i < (q + 1) * value_size; i++)
            state->values[i] = fmaf(next->values[i], take, state->values[i] * keep);
    }
}
