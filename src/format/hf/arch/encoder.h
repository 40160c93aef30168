// The folders of BERT's relatives, and the files that sentence-transformers adds to any model's.
#pragma once

#include "format/hf/folder.h"

extern const wf_hf_architecture wf_hf_bert, wf_hf_roberta, wf_hf_nomic_bert;

// Sets the pooling and the texts' length from modules.json and its companions, if the folder has them.
weft_status wf_hf_read_sentence_modules(wf_hf_reader *r);

// For the encoders' tables (hf_bert.c)

extern const char *const wf_hf_encoder_ignored[];
// The keys that say that it is an encoder, and how many token types it has.
void wf_hf_mark_encoder(wf_hf_reader *r);
// The pooler and the classifier, where the folder has a classifier of whole texts. It takes no names.
wf_hf_transform wf_hf_pooled_classifier;
