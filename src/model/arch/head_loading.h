// What EAGLE-3's and DFlash's files state in the same way.
#pragma once

#include "model/draft_head.h"

// Taps the layers that the key target_layers lists, and returns the width of all taps together.
size_t wf_load_target_layers(wf_loader *ld);
// The head's own token embedding and output matrix, where it has them. With the tensor d2t, the second scores
// only the tokens that it lists.
void wf_load_head_vocabulary(wf_loader *ld);
