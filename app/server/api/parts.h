// A reply as one part after another, each of one kind: Anthropic's blocks, and the items of a response.
#pragma once

#include "server/api/reply.h"

typedef enum { PART_REASONING, PART_ANSWER, PART_CALL } part_kind;

typedef struct {
    part_kind kind;
    size_t index;
    const weft_call *call; // of a PART_CALL
    wf_held_text text;     // so far; a call's arguments. Its bytes are never NULL
    // The tokens that gave the part, from `first_token`, and those that gave its last piece.
    size_t first_token, piece_token, end_token;
    bool is_cut; // by a limit on tokens
} part;

// Each fails with the call's error.
typedef struct {
    // Called first, and then as the prompt is read. `is_due` is set at the first call, and every few seconds:
    // agents time out on a stream that has only comments.
    bool (*wait)(void *user, bool is_due);
    bool (*open)(void *user, const part *p);
    bool (*add)(void *user, const part *p, const char *text, size_t n_bytes);
    bool (*close)(void *user, const part *p);
} part_writer;

// Reads a reply of one choice to its end. One that has nothing gets an empty answer.
bool write_parts(reply *r, call *c, const part_writer *writer, void *user);
