// The fields of other servers. To pass over one that changes the result would answer another request than
// the one that was made, so each is either understood or refused.
#pragma once

#include "server/routes.h"

// A field that weft cannot honour, unless it asks for what weft does anyway: a number from `low` to `high`.
// False and true count as 0 and 1, and any other value as its length.
typedef struct {
    const char *path; // NULL ends a list
    const char *remedy;
    double low, high;
} foreign_field;

bool refuse_foreign(wf_field body, const foreign_field *list);
// Those of every route that generates.
extern const foreign_field FOREIGN_OPTIONS[];

// Rewrites a body that holds a prompt: it lifts the members of wrappers such as Ollama's `options`, and puts
// each server's switch for reasoning into the inner request's terms.
bool adopt_foreign(wf_field body);
// A shallow copy of such a body without those switches, or NULL for lack of memory.
json_t *without_adopted(json_t *body);
