// The mixes are those of llama-quantize, so that a name means the same size from either program.
#include "tools/quantize_mix.h"

#include "base/size.h"
#include "format/file.h"
#include "tools/describe.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { NO_ROLE, VALUES, ATTENTION_OUTPUT, FFN_DOWN } role;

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

// clang-format off
static const wf_mix mixes[] = {
    {"F32", 0, .type = WF_F32},
    {"F16", 1, .type = WF_F16},
    {"BF16", 32, .type = WF_BF16},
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

uint32_t wf_mix_file_id(const wf_mix *mix) { return mix->file_id; }

wf_mix_plan wf_mix_plan_for(const wf_mix *mix, const wf_source *source, bool has_importance) {
    wf_description d;
    wf_describe(&d, source);
    return (wf_mix_plan){.mix = mix,
                         .n_layers = d.n_layers,
                         .tied = !wf_source_find(source, "output.weight"),
                         .small_values = d.n_kv_heads && d.n_heads / d.n_kv_heads >= 4,
                         .has_importance = has_importance};
}

static role role_of(const char *name) {
    if (strstr(name, ".attn_v.") || strstr(name, ".attn_qkv.")) return VALUES;
    if (strstr(name, ".attn_output.")) return ATTENTION_OUTPUT;
    return strstr(name, ".ffn_down") ? FFN_DOWN : NO_ROLE;
}

static bool holds(condition when, const wf_mix_plan *plan, size_t layer) {
    const size_t n = plan->n_layers, eighth = n / 8;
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

static wf_type wanted_type(const wf_mix_plan *plan, const char *name) {
    const wf_mix *mix = plan->mix;
    if (strcmp(name, plan->tied ? "token_embd.weight" : "output.weight") == 0)
        return wf_type_block_values(mix->type) == 1 || mix->type == WF_Q8_0 ? mix->type : WF_Q6_K;
    const role r = role_of(name);
    if (r == NO_ROLE || strncmp(name, "blk.", strlen("blk.")) != 0) return mix->type;
    const size_t layer = strtoul(name + strlen("blk."), NULL, 10);
    for (size_t i = 0; i < WF_COUNT(mix->rules); i++)
        if (mix->rules[i].role == r && holds(mix->rules[i].when, plan, layer)) return mix->rules[i].type;
    return mix->type;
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
    if (stays_exact(t)) return WF_F32;
    wf_type type = wanted_type(plan, t->name);
    while (t->n_cols % wf_type_block_values(type) != 0) type = fallback(type);
    return type;
}
