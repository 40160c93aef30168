// Tokens' log-probabilities, as OpenAI's and llama-server's APIs write them.
#pragma once

#include "server/api/reply.h"

// JSON has no infinity, so OpenAI writes -9999 for it.
json_t *json_from_logprob(float logprob);
// An array of numbers.
json_t *describe_bytes(const char *bytes, size_t n_bytes);
// An array for the choice's tokens from `first` up to `end`. The plan must have `scores`.
json_t *describe_logprobs(const weft_model *model, const token_scores *scores, size_t first, size_t end);
