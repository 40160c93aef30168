// The loader's keys.
#include "base/size.h"
#include "format/bounds.h"
#include "format/entry.h"
#include "model/loading/loader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// GGUF's settings that change the output of a model whose tensors would load without them.
static const struct {
    const char *key;
    double neutral;
} WATCHED[] = {
    {"attention.causal", 1},         {"attention.clamp_kqv", 0},
    {"attention.max_alibi_bias", 0}, {"attention.output_scale", 1},
    {"attention.scale", 0},          {"attention.shared_kv_layers", 0},
    {"attention.sliding_window", 0}, {"attention.temperature_scale", 0},
    {"attention.value_scale", 1},    {"attn_logit_softcapping", 0},
    {"embedding_scale", 1},          {"expert_count", 0},
    {"expert_group_count", 1},       {"expert_weights_scale", 1},
    {"final_logit_softcapping", 0},  {"logit_scale", 1},
    {"residual_scale", 1},           {"rope.scaling.alpha", 1},
    {"router_logit_softcapping", 0}, {"classifier_free_guidance", 0},
    {"decision.block_count", 0},     {"nextn_predict_layers", 0},
    {"realtime_delay_tokens", 0},
};

// These are harmless while they say the same as another, which they stand in for in some of the model.
static const struct {
    const char *key, *usual;
    bool needs_window;
} VARIANTS[] = {
    {"embedding_length_out", "embedding_length", false},
    {"attention.key_length_swa", "attention.key_length", true},
    {"attention.value_length_swa", "attention.value_length", true},
    {"rope.dimension_count_swa", "rope.dimension_count", true},
    {"rope.freq_base_swa", "rope.freq_base", true},
};
_Static_assert(WF_COUNT(WATCHED) + WF_COUNT(VARIANTS) <= 64, "a bit for each");

// Keys of any architecture, by their starts.
static const struct {
    const char *start, *why;
} FOREIGN[] = {
    {"prism.hadamard.", "says that the weights are rotated, which is not supported"},
    {"adapter.",
     "says that this is an adapter, which weft does not apply; use a model that has it merged in"},
};

// Sizes that cost memory or time before a tensor bears them out, or out of all proportion to it. A row is for
// the keys that start with it.
static const struct {
    const char *start;
    int64_t limit;
} LIMITS[] = {
    {"block_count", WF_MAX_LAYERS},
    {"attention.head_count", WF_MAX_HEADS},
    {"attention.key_length", WF_MAX_HEAD_SIZE},
    {"attention.value_length", WF_MAX_HEAD_SIZE},
    {"expert_count", WF_MAX_EXPERTS},
    {"nextn_predict_layers", WF_MAX_GUESSING_LAYERS},
};

static int64_t limit_of(const char *key) {
    for (size_t i = 0; i < WF_COUNT(LIMITS); i++)
        if (strncmp(key, LIMITS[i].start, strlen(LIMITS[i].start)) == 0) return LIMITS[i].limit;
    return WF_MAX_SIZE;
}

typedef struct {
    char text[96];
} key_name;

static key_name name_of(const wf_loader *ld, const char *key) {
    key_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", ld->net->architecture->name, key);
    return name;
}

static const wf_metadata *metadata(const wf_loader *ld) { return wf_source_metadata(ld->source); }

static bool should_read(wf_loader *ld, key_name *name, const char *key, bool required) {
    for (size_t i = 0; i < WF_COUNT(WATCHED); i++)
        if (strcmp(WATCHED[i].key, key) == 0) ld->read_keys |= (uint64_t)1 << i;
    for (size_t i = 0; i < WF_COUNT(VARIANTS); i++)
        if (strcmp(VARIANTS[i].key, key) == 0) ld->read_keys |= (uint64_t)1 << (WF_COUNT(WATCHED) + i);
    *name = name_of(ld, key);
    return ld->status == WEFT_OK && (required || wf_metadata_has(metadata(ld), name->text));
}

static void read_for_layer(wf_loader *ld, const key_name *name, int64_t *value) {
    const size_t layer = ld->layer == WF_NO_LAYER ? 0 : ld->layer;
    ld->status = wf_metadata_int_at(metadata(ld), name->text, layer, ld->net->shape.n_layers, value, ld->err);
}

static size_t load_size(wf_loader *ld, const char *key, int64_t fallback, bool for_layer) {
    key_name name;
    int64_t value = fallback;
    if (should_read(ld, &name, key, fallback == WF_REQUIRED)) {
        if (for_layer)
            read_for_layer(ld, &name, &value);
        else
            ld->status = wf_metadata_int(metadata(ld), name.text, &value, ld->err);
    }
    if (value < (fallback != 0) || value > limit_of(key))
        wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' is %" PRId64 ", expected 1 to %" PRId64, name.text, value,
                     limit_of(key));
    return ld->status == WEFT_OK ? (size_t)value : 1;
}

size_t wf_load_size(wf_loader *ld, const char *key, int64_t fallback) {
    return load_size(ld, key, fallback, false);
}
size_t wf_load_layer_size(wf_loader *ld, const char *key, int64_t fallback) {
    return load_size(ld, key, fallback, true);
}

size_t wf_load_head_size(wf_loader *ld, const char *key) {
    const size_t share = ld->net->shape.width / wf_load_layer_size(ld, "attention.head_count", WF_REQUIRED);
    return wf_load_size(ld, key, (int64_t)wf_max(share, 1));
}

double wf_load_number(wf_loader *ld, const char *key, double fallback) {
    key_name name;
    double value = fallback;
    if (should_read(ld, &name, key, fallback == WF_REQUIRED)) {
        ld->status = wf_metadata_float(metadata(ld), name.text, &value, ld->err);
        if (!isfinite(value) || value < 0)
            wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' is %g, expected a finite number that is not negative",
                         name.text, value);
    }
    return ld->status == WEFT_OK ? value : 1;
}

const char *wf_load_text(wf_loader *ld, const char *key, const char *fallback) {
    key_name name;
    const char *value = fallback;
    if (should_read(ld, &name, key, false))
        ld->status = wf_metadata_text(metadata(ld), name.text, &value, ld->err);
    return ld->status == WEFT_OK ? value : fallback;
}

bool wf_load_flag(wf_loader *ld, const char *key, bool fallback) {
    key_name name;
    bool value = fallback;
    if (should_read(ld, &name, key, false))
        ld->status = wf_metadata_bool(metadata(ld), name.text, &value, ld->err);
    return value;
}

bool wf_load_layer_flag(wf_loader *ld, const char *key, bool fallback) {
    key_name name;
    int64_t value = fallback;
    if (should_read(ld, &name, key, false)) read_for_layer(ld, &name, &value);
    return value != 0;
}

int32_t wf_load_item(wf_loader *ld, const char *key, size_t index) {
    key_name name;
    const int32_t *values = NULL;
    size_t n = 0;
    if (should_read(ld, &name, key, false) &&
        wf_metadata_ints(metadata(ld), name.text, &values, &n, NULL) != WEFT_OK)
        return 0;
    return index < n ? values[index] : 0;
}

bool wf_load_is_array(const wf_loader *ld, const char *key) {
    return wf_metadata_is_array(metadata(ld), name_of(ld, key).text);
}

static bool is_neutral(const wf_metadata *m, const char *key, double neutral) {
    double number;
    bool flag;
    if (wf_metadata_bool(m, key, &flag, NULL) == WEFT_OK) return flag == (neutral != 0);
    // llama.cpp takes a number of 0 as no setting.
    return wf_metadata_float(m, key, &number, NULL) == WEFT_OK && (number == neutral || number == 0);
}

static void refuse(wf_loader *ld, key_name name) {
    wf_load_fail(ld, WEFT_UNSUPPORTED, "key '%s' changes the output, and is not supported for %s", name.text,
                 ld->net->architecture->name);
}

static void refuse_variants(wf_loader *ld) {
    for (size_t i = 0; i < WF_COUNT(VARIANTS); i++) {
        const key_name name = name_of(ld, VARIANTS[i].key);
        if (ld->read_keys >> (WF_COUNT(WATCHED) + i) & 1 ||
            (VARIANTS[i].needs_window && !ld->net->needs.window))
            continue;
        double usual = 0;
        (void)wf_metadata_float(metadata(ld), name_of(ld, VARIANTS[i].usual).text, &usual, NULL);
        if (wf_metadata_has(metadata(ld), name.text) && !is_neutral(metadata(ld), name.text, usual))
            refuse(ld, name);
    }
}

void wf_load_refuse_unread(wf_loader *ld) {
    refuse_variants(ld);
    for (size_t i = 0; i < WF_COUNT(WATCHED); i++) {
        const key_name name = name_of(ld, WATCHED[i].key);
        if (ld->read_keys >> i & 1 || !wf_metadata_has(metadata(ld), name.text)) continue;
        if (!is_neutral(metadata(ld), name.text, WATCHED[i].neutral)) refuse(ld, name);
    }
}

weft_status wf_refuse_foreign_keys(const wf_metadata *m, weft_error *err) {
    for (size_t k = 0; k < wf_metadata_count(m); k++) {
        const char *key = wf_metadata_entry(m, k)->key;
        for (size_t i = 0; i < WF_COUNT(FOREIGN); i++)
            if (strncmp(key, FOREIGN[i].start, strlen(FOREIGN[i].start)) == 0)
                return wf_fail(err, WEFT_UNSUPPORTED, "key '%s' %s", key, FOREIGN[i].why);
    }
    return WEFT_OK;
}
