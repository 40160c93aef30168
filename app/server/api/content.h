// What the histories of Anthropic's API and of the Responses API have in common.
#pragma once

#include "server/api/translation.h"

// These add a line to the message that was begun.

// Chat templates have no mark for a tool that failed, so its result opens with a word.
bool add_error_mark(translation *t);
// "LABEL: text", if the text is there.
bool add_labelled(translation *t, const char *label, wf_field text);
// A value as JSON, for a result that has no text of its own.
bool add_json(translation *t, wf_field value);
// As add_media, but a message that is not the last gets the note too: to refuse it would refuse every later
// turn of that conversation.
bool add_past_media(translation *t, wf_field part, const char *type, bool is_last);
