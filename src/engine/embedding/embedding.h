// weft_embed and weft_rerank one pass at a time, so that a server can do other work in between.
#pragma once

#include "engine/embedding/text_tokens.h"

typedef struct wf_embedding wf_embedding;

// Bounds the pages that an engine's embeddings hold between their passes. Starts zeroed.
typedef struct {
    size_t n_bytes;
    const wf_embedding *first_waiting;
} wf_page_loans;

// Tokenizes and checks the texts, as weft_rerank does if there is a `query` and as weft_embed does if not.
// Any thread may do this, and the freeing; the calls between belong to the engine's. `rules` is NULL, or
// replaces the engine's context and the options' `truncate`.
weft_status wf_embedding_new(wf_embedding **out, weft_engine *engine, wf_page_loans *loans,
                             const weft_input *query, const weft_input *texts, size_t n_texts,
                             const weft_embed_options *options, const wf_text_rules *rules, size_t *lengths,
                             weft_error *err);
// One pass of at most `max_rows`, but for an encoder's longer text; or none, while others hold the pages. It
// calls the options' `progress`. No step may follow a failure.
weft_status wf_embedding_step(wf_embedding *j, size_t max_rows, weft_error *err);
// NULL until the last step is done. The caller then owns the results.
float *wf_embedding_take(wf_embedding *j);
// Only before the first step, or after the last or a failed one.
void wf_embedding_free(wf_embedding *j);
