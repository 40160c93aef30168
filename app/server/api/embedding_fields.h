// What a request for embeddings or rerank scores says about its texts, under each server's names.
#pragma once

#include "request/prompts.h"
#include "server/routes.h"

#define LANGCHAIN_HINT                                                                                       \
    "LangChain's OpenAIEmbeddings sends OpenAI's ids unless it has check_embedding_ctx_length=False"
#define SEND_TEXTS                                                                                           \
    "send texts, or this model's ids from /tokenize with \"add_special\": true. " LANGCHAIN_HINT

// It also refuses the fields that weft cannot honour.
bool read_text_rules(weft_embed_options *out, const service *s, wf_field body);
// As --embd-normalize; SIZE_MAX is none.
bool read_norm(size_t *out, const service *s, wf_field body);
// Refuses the prompt at `index` of `input` if it came as ids that may be another model's.
bool check_token_ids(const wf_prompts *all, size_t index, const call *c, wf_field input);
