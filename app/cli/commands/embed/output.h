// Embeddings and scores, in the formats of `weft embed`.
#pragma once

#include "format/output.h"

// In the order of EMBED_FORMATS.
typedef enum { EMBED_AUTO, EMBED_JSON, EMBED_JSON_PLUS, EMBED_ARRAY, EMBED_RAW, EMBED_NPY } embed_format;

typedef struct {
    float *values; // all finite
    size_t n_rows, width;
    bool are_scores;
} embed_table;

// Writes to `file`, or to stdout if that is NULL. A failed write shows when either is closed.
weft_status write_table(wf_output *file, const embed_table *table, embed_format format, weft_error *err);
// Whether a file's first bytes, which a zero follows, are those of a table in any of the formats.
bool starts_like_table(const char *start, size_t n_bytes);
