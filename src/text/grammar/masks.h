// Which tokens a state allows. States that a search meets become rows of a DFA over bytes, filled on demand.
#pragma once

#include "text/grammar/states.h"
#include "text/grammar/token_index.h"

typedef struct {
    wf_states states; // the value of a state in their table is its row
    const wf_token_index *index;
    WF_LIST(struct wf_mask_row) rows;
    wf_words moves; // 256 for each row
    uint32_t *path; // of a walk in a trie
    wf_words shape; // how plain characters lead on from one row, with no row named
    wf_table shapes;
    WF_LIST(struct wf_mask_row) shape_masks;
} wf_masks;

void wf_masks_init(wf_masks *m, const wf_graph *graph, const wf_token_index *index, wf_arena *arena);
// The mask lasts as long as the arena. NULL if it would be empty.
const uint64_t *wf_mask_of(wf_masks *m, wf_state state);
// It is kept, for the next time.
wf_state wf_state_after_byte(wf_masks *m, wf_state state, uint8_t byte);
wf_state wf_state_after(wf_masks *m, wf_state state, weft_token token);
