// A Hugging Face folder's tokenizer, under GGUF's `tokenizer.*` keys.
#pragma once

#include "format/metadata.h"

#include <jansson.h>

// Reads tokenizer.json and its companions in `folder`. `config` is the parsed config.json. The vocabulary is
// padded with unused tokens to `n_vocab`, the rows of the embedding.
weft_status wf_hf_read_tokenizer(wf_metadata *m, const char *folder, const json_t *config, size_t n_vocab,
                                 weft_error *err);
