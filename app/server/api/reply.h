// A request to the library on a client's behalf. It ends when the client goes, and keeps the
// log-probabilities within the server's memory. A streaming route forwards the events, and any route may read
// the whole choices once they have ended.
#pragma once

#include "request/prompts.h"
#include "server/routes.h"

// What every API translates its own request to.
typedef struct {
    json_t *fields;           // as weft_request_options.json
    const char *const *own;   // those among them that the route reads itself
    const weft_input *prompt; // in place of theirs; may be NULL
} inner_request;

// Only the prompt of a chat, as from weft_request_prompt. Release `*text` with weft_free; it may be NULL.
bool render_chat(char **text, size_t *n_bytes, size_t *n_tokens, call *c, inner_request request);

typedef struct reply reply;

// Call it before a stream begins, so that a refusal is a 400. The call must outlive the reply. Free that
// after a failure too.
bool reply_start(reply **out, call *c, inner_request request);
// Whether events are still to come.
bool reply_is_running(const reply *r);
// These two wait, and fail with the call's error. An event is progress, a token, a piece of text, a call or a
// finish.
bool reply_next(reply *r, weft_event *event);
bool reply_finish(reply *r);
// Stops what still runs. Accepts NULL.
void reply_free(reply *r);

size_t reply_count(const reply *r);
const weft_reply *reply_choice(const reply *r, size_t index);
// The index of the prompt that a choice continues.
size_t reply_prompt_index(const reply *r, size_t index);

typedef struct {
    weft_logprob picked;
    weft_logprob *top;
    size_t n_top;
} token_scores;

// One for each token of a choice that has logprobs, or for each of its echoed prompt but the first.
const token_scores *reply_scores(const reply *r, size_t index, bool of_prompt);
// A stream that has sent the scores of a choice's first `n_sent` tokens gives up their alternatives.
void reply_release_scores(reply *r, size_t index, size_t n_sent);
// Reserves the memory to describe at once all the scores that are held. reply_finish does so itself.
bool reply_reserve_scores(reply *r);

// Over all choices, counting each prompt once.
typedef struct {
    size_t n_prompt, n_cached, n_generated, n_reasoning;
} reply_usage;

reply_usage reply_used(const reply *r);
// llama-server's `timings`, and its `prompt_progress`.
json_t *reply_timings(const reply *r, size_t index);
json_t *reply_progress(const reply *r, size_t index);

// For speeds and means, which are 0 before any work.
static inline double ratio(double a, double b) { return b > 0 ? a / b : 0; }
