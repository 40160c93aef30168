// The mixes are those of llama-quantize, so that a name means the same size from either program.
#include "tools/quantize/mix.h"

#include "base/size.h"
#include "format/file.h"
#include "tools/describe.h"
#include "tools/quantize/quantize.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { NO_ROLE, KEYS, VALUES, ATTENTION_OUTPUT, FFN_DOWN } role;

typedef enum {
    ALWAYS,
    FAVOURED_LAYERS, // the first and last eighths, and every third layer between
    FIRST_TWO,
    FIRST_FOUR,
    FIRST_SIXTEENTH,
    FIRST_EIGHTH,
    FIRST_EIGHTH_WITH_IMPORTANCE,
    FIRST_EIGHTH_WITHOUT_IMPORTANCE,
    SMALL_VALUES,
} condition;

typedef struct {
    role role;
    condition when;
    wf_type type;
} rule;

struct wf_mix {
    const char *name;
    uint32_t file_id;
    wf_type type;
    rule rules[5]; // the first that applies wins
};

enum { MXFP4_MOE_ID = 38 }; // the mix whose experts are MXFP4

// clang-format off
static const wf_mix mixes[] = {
    {"F32", 0, .type = WF_F32},
    {"F16", 1, .type = WF_F16},
    {"BF16", 32, .type = WF_BF16},
    {"MXFP4_MOE", MXFP4_MOE_ID, .type = WF_Q8_0},
    {"Q8_0", 7, .type = WF_Q8_0},
    {"Q6_K", 18, .type = WF_Q6_K},
    {"Q5_K_M", 17, WF_Q5_K, {{VALUES, FAVOURED_LAYERS, WF_Q6_K}, {FFN_DOWN, FAVOURED_LAYERS, WF_Q6_K}}},
    {"Q5_K_S", 16, .type = WF_Q5_K},
    {"Q4_K_M", 15, WF_Q4_K, {{VALUES, FAVOURED_LAYERS, WF_Q6_K}, {FFN_DOWN, FAVOURED_LAYERS, WF_Q6_K}}},
    {"Q4_K_S", 14, WF_Q4_K, {{VALUES, FIRST_FOUR, WF_Q5_K}, {FFN_DOWN, FIRST_EIGHTH, WF_Q5_K}}},
    {"Q3_K_M", 12, WF_Q3_K, {{VALUES, FIRST_TWO, WF_Q5_K}, {VALUES, ALWAYS, WF_Q4_K},
                             {FFN_DOWN, FIRST_SIXTEENTH, WF_Q5_K}, {FFN_DOWN, ALWAYS, WF_Q4_K},
                             {ATTENTION_OUTPUT, ALWAYS, WF_Q4_K}}},
    {"Q2_K", 10, WF_Q2_K, {{VALUES, SMALL_VALUES, WF_Q4_K}, {VALUES, ALWAYS, WF_Q3_K},
                           {FFN_DOWN, ALWAYS, WF_Q3_K}, {ATTENTION_OUTPUT, ALWAYS, WF_Q3_K}}},
    {"Q5_0", 8, WF_Q5_0, {{FFN_DOWN, FIRST_EIGHTH_WITH_IMPORTANCE, WF_Q5_1}}},
    {"Q4_0", 2, WF_Q4_0, {{FFN_DOWN, FIRST_EIGHTH_WITH_IMPORTANCE, WF_Q4_1}}},
    {"IQ4_NL", 25, WF_IQ4_NL, {{VALUES, SMALL_VALUES, WF_Q5_K},
                               {FFN_DOWN, FIRST_EIGHTH_WITHOUT_IMPORTANCE, WF_Q5_K}}},
    {"IQ4_XS", 30, WF_IQ4_XS, {{VALUES, SMALL_VALUES, WF_Q5_K},
                               {FFN_DOWN, FIRST_EIGHTH_WITHOUT_IMPORTANCE, WF_Q5_K}}},
};
// clang-format on

const wf_mix *wf_mix_find(const char *name) {
    for (size_t i = 0; i < WF_COUNT(mixes); i++)
        if (strcasecmp(name, mixes[i].name) == 0) return &mixes[i];
    return NULL;
}

const char *wf_quantize_type_name(const char *text) {
    for (const wf_mix *mix = mixes; mix < mixes + WF_COUNT(mixes); mix++) {
        char id[16], longer[16];
        snprintf(id, sizeof id, "%u", (unsigned)mix->file_id);
        snprintf(longer, sizeof longer, "%.12s_M", text);
        if (!strcasecmp(text, mix->name) || !strcasecmp(longer, mix->name) || !strcmp(text, id))
            return mix->name;
    }
    return NULL;
}

uint32_t wf_mix_file_id(const wf_mix *mix) { return mix->file_id; }

static bool is_70b(const wf_description *d) {
    if (d->n_layers != 80 || !d->architecture) return false;
    if (strcmp(d->architecture, "llama") == 0)
        return d->n_kv_heads && d->n_kv_heads != d->n_heads; // not the 65B
    return strcmp(d->architecture, "qwen2") == 0;
}

// Where the count differs by layer, the first layer's.
static uint64_t value_heads(const wf_description *d, const wf_source *source) {
    if (d->n_kv_heads || !d->architecture) return d->n_kv_heads;
    char key[256];
    snprintf(key, sizeof key, "%s.attention.head_count_kv", d->architecture);
    const int32_t *counts;
    size_t n;
    const bool listed = wf_metadata_ints(wf_source_metadata(source), key, &counts, &n, NULL) == WEFT_OK;
    return listed && n > 0 && counts[0] > 0 ? (uint64_t)counts[0] : 0;
}

wf_mix_plan wf_mix_plan_for(const wf_mix *mix, const wf_source *source, bool has_importance) {
    wf_description d;
    wf_describe(&d, source);
    d.n_kv_heads = value_heads(&d, source);
    return (wf_mix_plan){.mix = mix,
                         .source = source,
                         .n_layers = d.n_layers,
                         .tied = !wf_source_find(source, "output.weight"),
                         .small_values = d.n_kv_heads && d.n_heads / d.n_kv_heads >= 4,
                         .is_70b = is_70b(&d),
                         .eight_experts = d.n_experts == 8,
                         .has_importance = has_importance};
}

static role role_of(const char *name) {
    if (strncmp(name, "blk.", strlen("blk.")) != 0 || !wf_name_ends_with(name, ".weight")) return NO_ROLE;
    if (strstr(name, ".attn_k.")) return KEYS;
    if (strstr(name, ".attn_v.") || strstr(name, ".attn_qkv.") || strstr(name, ".attn_kv_b.")) return VALUES;
    if (strstr(name, ".attn_output.")) return ATTENTION_OUTPUT;
    return strstr(name, ".ffn_down") ? FFN_DOWN : NO_ROLE;
}

static size_t layer_of(const char *name) { return strtoul(name + strlen("blk."), NULL, 10); }

typedef struct {
    size_t index, count;
} place;

// Some models attend in only a few layers, and for values only those count.
static place place_of(const wf_mix_plan *plan, const char *name, role r) {
    if (r != VALUES) return (place){layer_of(name), plan->n_layers};
    place p = {0};
    for (size_t i = 0; i < wf_source_tensor_count(plan->source); i++) {
        const char *other = wf_source_tensor(plan->source, i)->name;
        if (role_of(other) != VALUES) continue;
        p.index += layer_of(other) < layer_of(name);
        p.count++;
    }
    return p;
}

static bool holds(condition when, const wf_mix_plan *plan, place at) {
    const size_t layer = at.index, n = at.count, eighth = n / 8;
    switch (when) {
    case FAVOURED_LAYERS: return layer < eighth || layer >= 7 * n / 8 || (layer - eighth) % 3 == 2;
    case FIRST_TWO: return layer < 2;
    case FIRST_FOUR: return layer < 4;
    case FIRST_SIXTEENTH: return layer < n / 16;
    case FIRST_EIGHTH: return layer < eighth;
    case FIRST_EIGHTH_WITH_IMPORTANCE: return layer < eighth && plan->has_importance;
    case FIRST_EIGHTH_WITHOUT_IMPORTANCE: return layer < eighth && !plan->has_importance;
    case SMALL_VALUES: return plan->small_values;
    default: return true;
    }
}

static wf_type type_by_rules(const wf_mix_plan *plan, const char *name, role r) {
    const place at = place_of(plan, name, r);
    for (const rule *each = plan->mix->rules; each < plan->mix->rules + WF_COUNT(plan->mix->rules); each++)
        if (each->role == r && holds(each->when, plan, at)) return each->type;
    return plan->mix->type;
}

// In the largest models, attention is so small a part that it gets more bits.
static wf_type layer_type(const wf_mix_plan *plan, const char *name, role r) {
    const wf_type base = plan->mix->type, type = type_by_rules(plan, name, r);
    if (plan->eight_experts && (r == KEYS || r == VALUES)) return WF_Q8_0;
    const bool under_5_bits =
        base == WF_Q2_K || base == WF_Q3_K || base == WF_Q4_K || base == WF_IQ4_NL || base == WF_IQ4_XS;
    if (plan->eight_experts && r == ATTENTION_OUTPUT && under_5_bits) return WF_Q5_K;
    return plan->is_70b && r == VALUES && (type == WF_Q3_K || type == WF_Q4_K) ? WF_Q5_K : type;
}

static wf_type wanted_type(const wf_mix_plan *plan, const char *name) {
    const wf_mix *mix = plan->mix;
    if (mix->file_id == MXFP4_MOE_ID && strstr(name, "_exps.")) return WF_MXFP4;
    if (wf_type_block_values(mix->type) == 1 || mix->type == WF_Q8_0) return mix->type;
    if (plan->tied ? wf_name_ends_with(name, "token_embd.weight") : strcmp(name, "output.weight") == 0)
        return WF_Q6_K;
    const role r = role_of(name);
    return r == NO_ROLE ? mix->type : layer_type(plan, name, r);
}

// For rows that are not whole blocks: a type with smaller ones, and no worse.
static wf_type fallback(wf_type type) {
    switch (type) {
    case WF_Q2_K:
    case WF_Q3_K: return WF_Q4_0;
    case WF_IQ4_XS: return WF_IQ4_NL;
    case WF_Q4_K: return WF_Q5_0;
    case WF_Q5_K: return WF_Q5_1;
    case WF_Q6_K: return WF_Q8_0;
    default: return WF_F16;
    }
}

// Small tensors that are added, scale or pick experts cost little, and suffer most from rounding.
static bool stays_exact(const wf_tensor *t) {
    static const char *const ENDINGS[] = {"_norm.weight",        "position_embd.weight", "token_types.weight",
                                          "ffn_gate_inp.weight", "conv.weight",          "conv1d.weight"};
    for (size_t i = 0; i < WF_COUNT(ENDINGS); i++)
        if (wf_name_ends_with(t->name, ENDINGS[i])) return true;
    return t->n_rows == 1 || !wf_name_ends_with(t->name, ".weight");
}

wf_type wf_mix_type(const wf_mix_plan *plan, const wf_tensor *t) {
    if (stays_exact(t)) return t->type == WF_I64 ? WF_I64 : WF_F32;
    const bool quantises = wf_type_block_values(plan->mix->type) > 1;
    if (quantises && strcmp(t->name, "per_layer_model_proj.weight") == 0)
        return t->type; // every layer reads it
    wf_type type = wanted_type(plan, t->name);
    while (t->n_cols % wf_type_block_values(type) != 0) type = fallback(type);
    return type;
}
