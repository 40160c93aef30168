// A multi-token prediction (MTP) head: one more layer of the model's own kind, which reads a projection of a
// token's embedding and of the state before it. A state is a row after the output norm.
#pragma once

#include "model/layers/decoder.h"

// How many of the file's last layers are of this kind. The model's own logits do not use them.
size_t wf_load_mtp_count(wf_loader *ld);
// Loads the first of them as a draft head. `load_layer` must give it attention.
void wf_load_mtp(wf_loader *ld, wf_pairing pairing,
                 void (*load_layer)(wf_loader *ld, wf_decoder_layer *l, const wf_rope *rope));
void wf_mtp_store(wf_pass *p, const wf_network *net);
void wf_mtp_forward(wf_pass *p, const wf_network *net);
