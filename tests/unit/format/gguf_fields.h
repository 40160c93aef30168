// The numbers in a GGUF header, found without weft's reader, so that tests and fuzzers can change each one.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    FIELD_RECORDS, // how many tensors or keys there are
    FIELD_NAME_LENGTH,
    FIELD_KIND,
    FIELD_INTEGER, // a key's only value
    FIELD_OTHER,   // the same, if it is a float or a flag
    FIELD_TEXT_LENGTH,
    FIELD_ARRAY_LENGTH,
    FIELD_ELEMENT,
    FIELD_ELEMENT_LENGTH,
    FIELD_N_DIMS,
    FIELD_DIM,
    FIELD_TYPE,
    FIELD_OFFSET,
    N_FIELD_ROLES
} field_role;

typedef struct {
    field_role role;
    size_t at, n_bytes;
    size_t record; // where its key or tensor starts
} field;

typedef struct {
    field fields[1 << 13];
    size_t n_fields;
    size_t tensors, end; // where the list of tensors starts, and where the sound part of the header ends
} gguf_fields;

void find_fields(gguf_fields *out, const uint8_t *header, size_t n_bytes);
uint64_t get_field(const uint8_t *header, const field *f);
void set_field(uint8_t *header, const field *f, uint64_t value);
