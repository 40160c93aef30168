// A chat's messages, in OpenAI's form.
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef struct {
    json_t *messages;
    size_t n_dropped; // how many after the leading system messages the model no longer sees
} chat_history;

// A history that can be changed while `h` stays. Release its messages with json_decref.
weft_status history_copy(chat_history *out, const chat_history *h, weft_error *err);
// Moves `from` into `h`.
void history_replace(chat_history *h, chat_history *from);
// The content is UTF-8.
weft_status history_add(chat_history *h, const char *role, const char *content, size_t n_bytes,
                        weft_error *err);
weft_status history_add_reply(chat_history *h, const weft_reply *reply, weft_error *err);

// Whether it has more than the system messages that it starts with.
bool history_has_turns(const chat_history *h);
// False if it is empty.
bool history_ends_with(const chat_history *h, const char *role);
// Leaves only the leading system messages.
void history_clear(chat_history *h);
// Drops about a quarter of a context's worth of the oldest turns. False if only the last turn is left.
bool history_drop_oldest(chat_history *h, size_t n_context);
size_t history_count_dropped_turns(const chat_history *h);
// The messages that the model sees, as JSON: an array, or a whole request. Release it with free.
weft_status history_seen(char **json, const chat_history *h, weft_error *err);
weft_status history_request(char **json, const chat_history *h, uint64_t seed, weft_error *err);

// The file is an array of messages, or a request that has one. Dropped messages are saved too.
weft_status history_load(chat_history *out, const char *path, weft_error *err);
weft_status history_save(const chat_history *h, const char *path, weft_error *err);
