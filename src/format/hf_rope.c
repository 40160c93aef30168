// RoPE settings. transformers 4 has `rope_theta` and `rope_scaling`; 5 has both in `rope_parameters`.
#include "format/hf.h"

#include "base/elementary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_HEAD_SIZE = 4096 };

#define KINDS                                                                                                \
    { "\"default\"", "\"linear\"", "\"llama3\"" }

static const wf_config_limit limits[] = {
    {"rope_type", KINDS},
    {"type", KINDS},
    {"partial_rotary_factor", {"1.0", "1"}},
    {0},
};

// Llama 3 divides the slow frequencies by `factor`, keeps the fast ones, and blends those between.
static weft_status add_llama3_divisors(wf_source *source, uint32_t head_size, double base, const json_t *rope,
                                       weft_error *err) {
    double factor = 0, low = 0, high = 0, n_trained = 0;
    WF_TRY(wf_config_positive(&factor, rope, "factor", err));
    WF_TRY(wf_config_positive(&low, rope, "low_freq_factor", err));
    WF_TRY(wf_config_positive(&high, rope, "high_freq_factor", err));
    WF_TRY(wf_config_positive(&n_trained, rope, "original_max_position_embeddings", err));
    if (high < low)
        return wf_fail(err, WEFT_BAD_MODEL, "config.json: 'high_freq_factor' is below 'low_freq_factor'");
    float divisors[MAX_HEAD_SIZE / 2];
    for (uint32_t i = 0; i < head_size / 2; i++) {
        const double n_turns = n_trained * wf_pow(base, -2.0 * i / head_size) / (2 * WF_PI);
        const double kept = n_turns >= high ? 1 : n_turns <= low ? 0 : (n_turns - low) / (high - low);
        divisors[i] = (float)(1 / ((1 - kept) / factor + kept));
    }
    wf_stored_tensor t = {
        .view = {.name = "rope_freqs.weight", .type = WF_F32, .n_dims = 1, .dims = {head_size / 2}},
        .data = (const uint8_t *)divisors};
    WF_TRY(wf_tensor_measure(&t.view, err));
    return wf_catalog_add(source, &t, err);
}

static const char *rope_key(char out[WF_NAME_BYTES], const char *architecture, const char *name) {
    snprintf(out, WF_NAME_BYTES, "%s.rope.%s", architecture, name);
    return out;
}

weft_status wf_hf_read_rope(wf_source *source, const char *architecture, uint32_t head_size,
                            const json_t *config, weft_error *err) {
    if (head_size % 2 != 0 || head_size > MAX_HEAD_SIZE)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "config.json: the head size is %" PRIu32 "; RoPE needs an even one, up to %d",
                       head_size, MAX_HEAD_SIZE);
    const char *setting = wf_config_get(config, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    const json_t *rope = wf_config_get(config, setting);
    if (rope && !json_is_object(rope))
        return wf_fail(err, WEFT_BAD_MODEL, "config.json: '%s' is not an object", setting);
    WF_TRY(wf_config_check(rope, limits, err));
    double base = 10000;
    WF_TRY(wf_config_positive(&base, config, "rope_theta", err));
    WF_TRY(wf_config_positive(&base, rope, "rope_theta", err));

    wf_metadata *m = source->metadata;
    char key[WF_NAME_BYTES];
    WF_TRY(wf_metadata_set_u32(m, rope_key(key, architecture, "dimension_count"), head_size, err));
    WF_TRY(wf_metadata_set_float(m, rope_key(key, architecture, "freq_base"), (float)base, err));

    const char *kind =
        json_string_value(wf_config_get(rope, wf_config_get(rope, "rope_type") ? "rope_type" : "type"));
    if (!kind || strcmp(kind, "default") == 0) return WEFT_OK;
    if (strcmp(kind, "llama3") == 0) return add_llama3_divisors(source, head_size, base, rope, err);
    double factor = 0;
    WF_TRY(wf_config_positive(&factor, rope, "factor", err));
    WF_TRY(wf_metadata_set_text(m, rope_key(key, architecture, "scaling.type"), kind, err));
    return wf_metadata_set_float(m, rope_key(key, architecture, "scaling.factor"), (float)factor, err);
}
