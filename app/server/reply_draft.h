// One choice while it is being written: tokens go in, and its texts, calls and events come out.
#pragma once

#include "server/api/reply.h"

// An event's text is kept as an offset, since its choice's texts move as they grow.
typedef struct {
    reply_event event;
    size_t offset;
} pending_event;

typedef struct {
    wf_buffer room;
    size_t n_events, n_taken;
    bool is_short; // memory ran out
} event_queue;

// It must not move once it is open.
typedef struct {
    choice choice;
    size_t index;
    reasoning_format format;
    event_queue *queue;
    weft_stream *stream;
    wf_buffer tokens, scores, prompt_scores, calls; // the choice's arrays
    size_t n_scores, n_prompt_scores;
    size_t n_reasoning; // the tokens up to the end of the reasoning
    bool is_within_tags;
} draft;

// `d` starts zeroed, and is cleared by the caller even on failure.
bool draft_open(draft *d, size_t index, event_queue *queue, call *c, const ask *a);
bool draft_take(draft *d, const task_event *event, bool scores, api_error *f);
// The event with its text.
reply_event draft_event(const draft *d, const pending_event *pending);
void draft_clear(draft *d);
