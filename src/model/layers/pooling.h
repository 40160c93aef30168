// What becomes of the last layer's rows in a model that embeds or scores texts.
#pragma once

#include "model/loading/loader.h"
#include "model/pass.h"

// After the architecture's own loader: the pooling, the classifier and the length that texts were trained at.
// A model that has either of the first two loses its output matrix.
void wf_load_pooling(wf_loader *ld);

// These two follow wf_pass_forward, and give a row for each that it left, until the next pass.
const float *wf_read_embeddings(wf_pass *p); // as wide as the model
const float *wf_read_scores(wf_pass *p);     // of the head's n_scores
