// llama-server's own routes.
#pragma once

#include "server/api/json_build.h"
#include "server/api/reply.h"
#include "server/routes.h"

// Answers in the form of /completion. `prompt` is NULL for the body's own, and `is_trimmed` if it lost some
// context.
bool llama_answer(call *c, const weft_input *prompt, bool is_trimmed);
// The `params` of /props, and a completion's `generation_settings`.
json_t *llama_settings(const weft_sampling *sampling, size_t max_tokens, const char *const *stops,
                       size_t n_stops);
// The ids from `first` up to `end`.
json_t *llama_tokens(const weft_token *tokens, size_t first, size_t end);

bool llama_can_infill(const weft_model *model);
// The prompt for `body`, which has the fields of /infill. Free `out` after a failure too.
bool llama_lay_out_infill(wf_prompts *out, call *c, wf_field body, size_t max_tokens, bool *is_trimmed);

bool llama_completion(call *c);
bool llama_infill(call *c);
bool llama_tokenize(call *c);
bool llama_detokenize(call *c);
bool llama_apply_template(call *c);
bool llama_embedding(call *c);
