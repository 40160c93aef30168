// Which experts the rows of a pass go to, in the layer at hand. Each choice of an expert by a row has a slot,
// and slots are in the order of the experts, and then of the rows.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { WF_MIXED_PANELS = 8 }; // the most panels of output that a thread sums at a time

typedef struct {
    size_t expert;
    float weight;
    size_t group, token; // its slot
} wf_choice;

// Slots of one expert that make a block of input.
typedef struct {
    size_t expert, first_slot, n_tokens;
} wf_expert_group;

typedef struct {
    size_t n_tokens, open_group;
} wf_expert_tally;

typedef struct {
    float *scores;      // [row][expert]
    wf_choice *choices; // [row][choice]
    wf_expert_group *groups;
    size_t n_groups;
    uint32_t *rows;           // [slot]
    float *weights;           // [slot]
    wf_expert_tally *tallies; // [expert]
} wf_routes;
