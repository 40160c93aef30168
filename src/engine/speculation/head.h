// Runs a draft head (model/draft_head.h) as a source of drafts.
//
// After each pass of the model, the head stores keys and values for its rows, in the sequences' own pages. So
// forks, reused prefixes and disk entries carry them along. It may skip positions, so a page ends in a count
// for each slot: of the positions up to that one that the head has stored without a gap. It attends to those.
//
// The state of a position follows its logits in memory, in a sequence as in a draft.
#pragma once

#include "engine/speculation/likely_tokens.h"
#include "engine/speculation/pass_costs.h"

// Starts zeroed but for the first two, which are NULL in an engine without a head.
typedef struct {
    const weft_model *model; // whose files have it
    const wf_network *net;
    wf_pass pass;
    float *encoded; // a state for each row
    wf_likely_tokens likely;
    wf_pass_costs costs;
} wf_head_runner;

// Makes the cache's pages large enough.
void wf_head_size_pages(wf_cache *cache, const wf_network *head);
weft_status wf_head_init(weft_engine *e, wf_pool *pool, weft_error *err);
void wf_head_free(wf_head_runner *h);
// Before and after the engine's pass runs.
void wf_head_tap_rows(weft_engine *e);
void wf_head_store_rows(weft_engine *e);
