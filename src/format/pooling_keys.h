// The keys of models that embed or score texts, without the architecture's prefix.
#pragma once

#define WF_POOLING_KEY "pooling_type"
enum { WF_POOLING_NONE, WF_POOLING_MEAN, WF_POOLING_CLS, WF_POOLING_LAST, WF_POOLING_RANK };

// These are weft's own, for what llama.cpp's converter leaves out. llama.cpp passes over an unknown key, but
// would refuse an unknown tensor.
#define WF_TEXT_LENGTH_KEY "max_sequence_length"  // sentence-transformers' max_seq_length
#define WF_EXPERTS_BIAS_KEY "expert_output_bias." // and a layer's number: added to the sum of its experts
