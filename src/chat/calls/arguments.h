// Turns a call's arguments into JSON as they come, from the style of its syntax.
#pragma once

#include "chat/calls/follower.h"
#include "chat/calls/internal.h"
#include "text/held_text.h"

typedef enum {
    WF_AT_TAG,
    WF_AT_KEY,
    WF_AFTER_KEY,
    WF_AT_VALUE,
    WF_IN_STRING,
    WF_IN_JSON,
    WF_IN_DOUBT
} wf_tag_place;

// In a tagged style, only the schema tells the string "5" from the number. So the JSON so far is followed
// through the tool's rule for it.
typedef struct {
    wf_tag_place place;
    size_t n_members;
    size_t n_searched; // of a value in doubt
    wf_follower follower;
    wf_node rule;
    size_t n_followed; // of the JSON that is not yet handed over
} wf_tag_reader;

// Starts zeroed, and must not move.
typedef struct {
    const wf_calls *calls;
    const wf_style *style;
    wf_builder json;
    bool is_done;
    wf_held_text brackets;     // those that are open
    const wf_quoting *quoting; // NULL outside a string
    bool awaits_key;
    wf_tag_reader tags;
} wf_argument_reader;

// For the text after the style's `open`.
weft_status wf_arguments_start(wf_argument_reader *r, const wf_calls *calls, size_t tool, weft_error *err);
// Takes what it can from `text`, and gives JSON that lasts until the next call.
weft_status wf_arguments_read(wf_string *json, wf_argument_reader *r, wf_held_text *text, weft_error *err);
void wf_arguments_clear(wf_argument_reader *r);

// Shared with tags.c.

// Returns through `*n_read` how much of the text it has used.
weft_status wf_read_tags(size_t *n_read, wf_argument_reader *r, const wf_held_text *text, weft_error *err);
// Adds bytes to the contents of a JSON string.
void wf_add_escaped(wf_builder *json, const char *bytes, size_t n_bytes);

static inline void wf_add_text(wf_builder *b, const char *text) { wf_builder_add(b, text, strlen(text)); }

static inline wf_match wf_word_at(const wf_held_text *text, size_t at, const char *word) {
    if (!wf_held_agrees(text, at, word)) return WF_NO_MATCH;
    return strlen(word) <= text->n_bytes - at ? WF_MATCH : WF_MATCH_SO_FAR;
}
