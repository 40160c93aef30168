// RoPE settings. transformers 4 has `rope_theta` and `rope_scaling`; 5 has both in `rope_parameters`.
#include "base/elementary.h"
#include "base/size.h"
#include "format/hf/folder.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const json_t *settings;
    double base, share; // `share` of a head turns
    uint32_t n_dims;
} rope;

// The context before scaling. One outside the RoPE settings wins, as Phi-3 has it.
static uint32_t original_context(wf_hf_reader *r, const rope *p) {
    static const char SETTING[] = "original_max_position_embeddings";
    return wf_hf_get_count(r, r->config, SETTING, wf_hf_get_count(r, p->settings, SETTING, r->n_context));
}

static void read_linear(wf_hf_reader *r, const rope *p) {
    wf_hf_put_text(r, "rope.scaling.type", "linear");
    wf_hf_put_number(r, "rope.scaling.factor", wf_hf_get_number(r, p->settings, "factor", 0));
}

// Llama 3 divides the slow frequencies by `factor`, keeps the fast ones, and blends those between.
static void read_llama3(wf_hf_reader *r, const rope *p) {
    const double factor = wf_hf_get_number(r, p->settings, "factor", 0);
    const double low = wf_hf_get_number(r, p->settings, "low_freq_factor", 0);
    const double high = wf_hf_get_number(r, p->settings, "high_freq_factor", 0);
    const double n_trained = original_context(r, p);
    if (high < low) wf_hf_fail(r, WEFT_BAD_MODEL, "'high_freq_factor' is below 'low_freq_factor'");
    float divisors[WF_MAX_HEAD_SIZE / 2];
    for (uint32_t i = 0; i < p->n_dims / 2; i++) {
        const double n_turns = n_trained * wf_pow(p->base, -2.0 * i / p->n_dims) / (2 * WF_PI);
        const double kept = n_turns >= high ? 1 : n_turns <= low ? 0 : (n_turns - low) / (high - low);
        divisors[i] = (float)(1 / ((1 - kept) / factor + kept));
    }
    wf_hf_put_vector(r, "rope_freqs.weight", divisors, p->n_dims / 2);
}

// Only the fastest pairs of the whole head turn. GGUF stops the others with a huge divisor.
static void read_proportional(wf_hf_reader *r, const rope *p) {
    const float factor = (float)wf_hf_get_number(r, p->settings, "factor", 1);
    float divisors[WF_MAX_HEAD_SIZE / 2];
    for (uint32_t i = 0; i < p->n_dims / 2; i++)
        divisors[i] = i + 1 <= p->share * p->n_dims / 2 ? factor : 1e30F;
    wf_hf_put_vector(r, "rope_freqs.weight", divisors, p->n_dims / 2);
}

// To transformers, 0 is as good as absent for these.
static double optional_number(wf_hf_reader *r, const rope *p, const char *setting) {
    const json_t *found = wf_config_get(p->settings, setting);
    if (!found || (json_is_number(found) && json_number_value(found) == 0)) return 0;
    return wf_hf_get_number(r, p->settings, setting, 0);
}

static void copy_optional(wf_hf_reader *r, const rope *p, const char *key, const char *setting) {
    const double value = optional_number(r, p, setting);
    if (value != 0) wf_hf_put_number(r, key, value);
}

// Returns by how much the context grew.
static double put_original_context(wf_hf_reader *r, const rope *p) {
    const uint32_t n_original = original_context(r, p);
    wf_hf_put_count(r, "rope.scaling.original_context_length", n_original);
    return wf_hf_get_number(r, p->settings, "factor", (double)r->n_context / n_original);
}

// `yarn_attn_factor` is the whole factor on sines and cosines, where that is not 1 + 0.1 ln(factor).
static void read_yarn(wf_hf_reader *r, const rope *p) {
    const double factor = put_original_context(r, p), growth = factor > 1 ? 0.1 * wf_log(factor) : 0;
    wf_hf_put_text(r, "rope.scaling.type", "yarn");
    wf_hf_put_number(r, "rope.scaling.factor", factor);
    copy_optional(r, p, "rope.scaling.yarn_beta_fast", "beta_fast");
    copy_optional(r, p, "rope.scaling.yarn_beta_slow", "beta_slow");
    const bool is_given = wf_config_get(p->settings, "truncate");
    wf_hf_put_flag(r, "rope.scaling.yarn_truncate", !is_given || wf_hf_get_flag(r, p->settings, "truncate"));
    const double above = optional_number(r, p, "mscale"), below = optional_number(r, p, "mscale_all_dim");
    if (above != 0 && below != 0)
        wf_hf_put_number(r, "rope.scaling.yarn_attn_factor", (1 + above * growth) / (1 + below * growth));
    copy_optional(r, p, "rope.scaling.yarn_attn_factor", "attention_factor");
}

static void copy_divisors(wf_hf_reader *r, const rope *p, const char *tensor, const char *setting) {
    const json_t *list = wf_hf_get_array(r, p->settings, setting, p->n_dims / 2);
    float divisors[WF_MAX_HEAD_SIZE / 2];
    for (uint32_t i = 0; i < p->n_dims / 2; i++) {
        const double value = json_number_value(json_array_get(list, i));
        const bool is_sound = value >= FLT_MIN && value <= FLT_MAX;
        if (!is_sound)
            wf_hf_fail(r, WEFT_BAD_MODEL, "'%s' is not a list of %" PRIu32 " positive numbers", setting,
                       p->n_dims / 2);
        divisors[i] = is_sound ? (float)value : 1;
    }
    wf_hf_put_vector(r, tensor, divisors, p->n_dims / 2);
}

static void read_longrope(wf_hf_reader *r, const rope *p) {
    const double factor = put_original_context(r, p), n_original = original_context(r, p);
    const double usual = factor > 1 && n_original > 1 ? sqrt(1 + wf_log(factor) / wf_log(n_original)) : 1;
    wf_hf_put_text(r, "rope.scaling.type", "longrope");
    wf_hf_put_number(r, "rope.scaling.attn_factor",
                     wf_hf_get_number(r, p->settings, "attention_factor", usual));
    copy_divisors(r, p, "rope_factors_long.weight", "long_factor");
    copy_divisors(r, p, "rope_factors_short.weight", "short_factor");
}

static const struct {
    const char *name;
    void (*read)(wf_hf_reader *r, const rope *p);
} kinds[] = {
    {"linear", read_linear}, {"llama3", read_llama3},     {"proportional", read_proportional},
    {"yarn", read_yarn},     {"longrope", read_longrope},
};

json_t *wf_hf_rope_settings(wf_hf_reader *r) {
    json_t *old = wf_hf_get_object(r, r->config, "rope_scaling");
    return json_object_size(old) ? old : wf_hf_get_object(r, r->config, "rope_parameters");
}

const char *wf_hf_rope_kind(const json_t *settings) {
    const json_t *kind = wf_config_get(settings, wf_config_get(settings, "rope_type") ? "rope_type" : "type");
    return !kind ? "default" : json_is_string(kind) ? json_string_value(kind) : "";
}

static double inner_or_outer(wf_hf_reader *r, const json_t *settings, const char *setting, double fallback) {
    return wf_hf_get_number(r, settings, setting, wf_hf_get_number(r, r->config, setting, fallback));
}

void wf_hf_read_rope(wf_hf_reader *r, const json_t *settings, bool may_be_partial) {
    static const wf_config_limit NOT_BY_LAYER[] = {
        {"full_attention", {NULL}}, {"sliding_attention", {NULL}}, {0}};
    wf_hf_check(r, settings, NOT_BY_LAYER);
    const char *kind = wf_hf_rope_kind(settings);
    rope p = {settings, inner_or_outer(r, settings, "rope_theta", 10000), 1, r->head_size};
    p.share = inner_or_outer(r, settings, "partial_rotary_factor", 1);
    const bool is_proportional = strcmp(kind, "proportional") == 0;
    if (p.share > 1 || (p.share < 1 && !may_be_partial && !is_proportional))
        wf_hf_fail(r, WEFT_UNSUPPORTED, "'partial_rotary_factor' is %g, which is not supported", p.share);
    else if (!is_proportional)
        p.n_dims = (uint32_t)(r->head_size * p.share);
    if (p.n_dims == 0 || p.n_dims % 2 != 0 || p.n_dims > WF_MAX_HEAD_SIZE)
        wf_hf_fail(r, WEFT_UNSUPPORTED,
                   "the head size is %" PRIu32 ", of which RoPE turns %" PRIu32
                   "; it needs an even number, up to %d",
                   r->head_size, p.n_dims, WF_MAX_HEAD_SIZE);
    wf_hf_put_count(r, "rope.dimension_count", p.n_dims);
    wf_hf_put_number(r, "rope.freq_base", p.base);
    if (r->status != WEFT_OK || strcmp(kind, "default") == 0) return;
    for (size_t i = 0; i < WF_COUNT(kinds); i++) {
        if (strcmp(kind, kinds[i].name) != 0) continue;
        kinds[i].read(r, &p);
        return;
    }
    wf_hf_fail(r, WEFT_UNSUPPORTED, "'rope_type' is \"%s\", which is not supported", kind);
}
