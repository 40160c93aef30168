// The events of a response, while it is written or from the store.
#pragma once

#include "server/routes.h"

typedef enum { REASONING_ITEM, MESSAGE_ITEM, FUNCTION_ITEM, CUSTOM_ITEM } item_kind;

typedef struct {
    const char *type, *id_prefix;
    const char *stream; // names the events of its text
    const char *member; // that holds the text
} item_names;

extern const item_names ITEM_NAMES[];

// Starts zeroed but for `call`. Its owner frees `trace.bytes`.
typedef struct {
    call *call;
    size_t n_events;
    size_t n_unsent; // the first events, which the client has; SIZE_MAX if it does not stream
    // Where the texts were split, so that a replay gives each event the same number.
    wf_held_text trace;
} response_events;

// Each fails with the call's error. `progress`, `text` and `scores` are taken over.

bool announce_state(response_events *e, const char *verb, json_t *response);
// `progress` is an object of further members.
bool announce_wait(response_events *e, json_t *response, json_t *progress);
// These two ignore the item's own text.
bool announce_item(response_events *e, size_t index, json_t *item);
bool announce_piece(response_events *e, size_t index, const json_t *item, json_t *text, json_t *scores);
bool announce_item_done(response_events *e, size_t index, json_t *item);

// All the events of a finished response, but for the first `n_unsent`.
bool replay_response(call *c, json_t *response, const char *trace, size_t n_unsent);
