// Rotary positions. A network has up to WF_MAX_ROPES, and a pass computes their tables once.
#pragma once

#include "model/pass.h"

// With the scaling that the file or the options ask for: linear, YaRN, LongRoPE, or a divisor for each pair.
const wf_rope *wf_load_rope(wf_loader *ld, wf_pairing pairing);
// The unscaled one of layers with a window, for heads of `key_size`.
const wf_rope *wf_load_window_rope(wf_loader *ld, wf_pairing pairing, size_t key_size);
// After the architecture has loaded: stretches its context as the options' YaRN does.
void wf_load_rope_end(wf_loader *ld);
weft_status wf_rope_check_options(const weft_model_options *options, weft_error *err);

// Computes the angles of the rows' positions.
void wf_rope_tables(wf_pass *p);

static inline void wf_rope_turn(const wf_pass *p, const wf_rope *rope, float *head, const wf_row *row) {
    const float *cosines = p->rope_tables + row->index * p->net->needs.rope_tables + rope->table_offset;
    wf_rope_fn *turn = rope->pairing == WF_HALVES ? p->ops->rope_halves.run : p->ops->rope.run;
    turn(head, head, cosines, cosines + rope->n_dims, rope->n_dims);
}
