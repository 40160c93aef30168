// Which type each tensor gets in a file that is named for a mix, such as Q4_K_M.
#pragma once

#include "format/source.h"

typedef struct wf_mix wf_mix;

// What the choice depends on, beside the tensor.
typedef struct {
    const wf_mix *mix;
    const wf_source *source;
    size_t n_layers;
    bool tied;         // the embedding is the output matrix too
    bool small_values; // four or more query heads share a value head, so more bits for values cost little
    bool is_70b;       // where they cost less still
    bool eight_experts;
    bool has_importance;
} wf_mix_plan;

// Ignores case. NULL if there is none of that name.
const wf_mix *wf_mix_find(const char *name);
// Its `general.file_type`.
uint32_t wf_mix_file_id(const wf_mix *mix);
wf_mix_plan wf_mix_plan_for(const wf_mix *mix, const wf_source *source, bool has_importance);
wf_type wf_mix_type(const wf_mix_plan *plan, const wf_tensor *t);
