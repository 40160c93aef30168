// From a request's bytes to its JSON.
#pragma once

#include "server/http/reservation.h"

enum {
    MAX_HEADER_BYTES = 64 << 10,
    MAX_BODY_BYTES = 32 << 20,
    MAX_RECEIVED_BYTES = 2 * MAX_BODY_BYTES, // up to here a body is read, to be refused in its API's shape
};

// Both reserve the memory that the JSON takes. The second gives an object.
bool parse_json(json_t **out, const char *bytes, size_t n_bytes, reservation *memory, api_error *f);
bool parse_body(json_t **out, const char *bytes, size_t n_bytes, reservation *memory, api_error *f);
