// Bounds the memory of all requests together. A request claims an estimate of what its body and its reply
// will take, before it builds them.
#pragma once

#include "server/error.h"

#include <stdatomic.h>

enum {
    MAX_RESERVED_BYTES = 1 << 30,
    SMALL_RESERVATION_BYTES = 2 << 20, // always granted, so that large requests cannot keep the others out

    // What each takes, in all its copies: as text, as JSON, as a template's value and as tokens.
    ARRIVING_BYTE_COST = 8, // more than it takes yet, so that few bodies arrive only to be refused
    BODY_BYTE_COST = 24,
    BODY_VALUE_COST = 512,
    SCORE_COST = 32,    // a log-probability, until it is described
    NUMBER_COST = 96,   // in a reply
    OBJECT_COST = 1024, // in a reply, such as a token with its log-probability
};

typedef struct {
    atomic_size_t *all; // the sum of the server's claims
    size_t n_bytes;
} reservation;

// Fails with a 413 that names `field` if the request is too large by itself, and with a 503 if it is for now.
bool reserve_memory(reservation *c, size_t n_items, size_t item_cost, const char *field, api_error *f);
// Only the first of those checks.
bool could_reserve(const reservation *c, size_t n_items, size_t item_cost, const char *field, api_error *f);
// For a request whose work is done: it first waits a while for others to release theirs, or until `*gone`.
bool reserve_or_wait(reservation *c, size_t n_items, size_t item_cost, const char *field,
                     const atomic_bool *gone, api_error *f);
void unreserve(reservation *c, size_t n_items, size_t item_cost);
void reservation_end(reservation *c);
