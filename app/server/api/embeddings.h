// A request's embeddings or rerank scores. They are computed in slices, which bounds their memory.
#pragma once

#include "server/routes.h"

// For notice_unknown.
extern const char *const EMBEDDING_FIELDS[];

// Starts zeroed. Free it after a failure too.
typedef struct {
    size_t n_texts;
    size_t *lengths; // of each text, in tokens, after any cut
    size_t n_tokens; // of all
    // Rows of `width` floats: one for each text, or if `per_token`, one for each of its tokens.
    float *values;
    size_t width;
    bool per_token;
} embeddings;

// Embeds `input`, which is what wf_read_prompts takes, by the service's pooling. Both functions heed the
// body's EMBEDDING_FIELDS.
bool embeddings_embed(embeddings *r, call *c, wf_field input);
// Scores each document as an answer to the query. `documents` names them in an error.
bool embeddings_rerank(embeddings *r, call *c, const weft_input *query, const weft_input *texts,
                       size_t n_texts, wf_field documents);
// A row as an array of numbers.
json_t *embeddings_row(const embeddings *r, size_t row);
void embeddings_free(embeddings *r);
