// The answer to an inner request, as pieces of text and of tool calls. A streaming route forwards the events,
// and any route may read the whole choices once they have ended.
#pragma once

#include "server/ask.h"

typedef enum {
    FINISH_NOT_YET,
    FINISH_END_TOKEN,
    FINISH_STOP_STRING,
    FINISH_LENGTH,
    FINISH_TOOL_CALLS,
} finish_reason;

typedef struct {
    char id[ID_SIZE];
    char *name;
    wf_held_text arguments; // a JSON object, unless the reply was cut inside it
} tool_call;

// Kept if the plan `scores`.
typedef struct {
    scored_token picked;
    scored_token *top;
    size_t n_top;
} token_scores;

// All that has come so far. Texts are UTF-8.
typedef struct {
    wf_held_text answer, reasoning;
    tool_call *calls;
    size_t n_calls;
    weft_token *tokens; // without an end token
    size_t n_tokens;
    token_scores *scores, *prompt_scores; // for `tokens`, and for the prompt's but the first
    finish_reason finish;
    const char *stop_string;
    task_work work;
} choice;

typedef enum {
    REPLY_PROGRESS, // the choice's `work` has more of the prompt
    REPLY_TOKEN,    // it has one more of `tokens`. The events for any text that this decides follow
    REPLY_REASONING,
    REPLY_ANSWER,
    REPLY_CALL, // a tool call has its id and name
    REPLY_ARGUMENTS,
    REPLY_FINISH, // the choice's last event
} reply_event_kind;

typedef struct {
    reply_event_kind kind;
    size_t choice;    // prompt * n_choices + its number
    size_t call;      // of REPLY_CALL and REPLY_ARGUMENTS
    const char *text; // whole characters, which last until the next event
    size_t n_bytes;
} reply_event;

typedef struct reply reply;

// Fails if a prompt does not fit in the context, naming `prompt_field`. Call it before a stream begins, so
// that this is a 400. The call and the ask must outlive the reply.
bool reply_start(reply **out, call *c, const ask *a, const char *prompt_field);
// Whether events are still to come.
bool reply_is_running(const reply *r);
// These two wait, and fail with the call's error.
bool reply_next(reply *r, reply_event *event);
bool reply_finish(reply *r);
// A stream that has sent the scores of a choice's first `n_sent` tokens gives up their alternatives.
void reply_release_scores(reply *r, size_t index, size_t n_sent);
// Claims the memory to describe at once all the scores that are held. reply_finish does so itself.
bool reply_reserve_scores(reply *r);

size_t reply_count(const reply *r);
const choice *reply_choice(const reply *r, size_t index);

// Over all choices, counting each prompt once.
typedef struct {
    size_t n_prompt, n_cached, n_generated, n_reasoning;
} reply_usage;

reply_usage reply_used(const reply *r);
// llama-server's `timings`, and its `prompt_progress`.
json_t *reply_timings(const reply *r, size_t index);
json_t *reply_progress(const reply *r, size_t index);
// Stops what still runs. Accepts NULL.
void reply_free(reply *r);
