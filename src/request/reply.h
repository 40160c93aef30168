// One reply while it is being written: a task's events go in, and its texts, calls and events come out.
#pragma once

#include "chat/stream.h"
#include "engine/scheduler/group.h"
#include "text/held_text.h"

// Where reasoning goes: into its own text, into the answer within <think> tags, or both.
typedef enum { WF_REASONING_APART, WF_REASONING_INLINE, WF_REASONING_BOTH } wf_reasoning_format;

typedef struct {
    weft_stream_options stream;
    wf_reasoning_format reasoning_format;
    const wf_calls *calls; // NULL unless the model may call tools
} wf_reply_rules;

// The events that one event of a task gave.
typedef struct {
    wf_buffer events;
    size_t n_events, n_taken;
    bool is_short; // memory ran out
} wf_event_queue;

// It starts zeroed, and must not move once it is open.
typedef struct {
    weft_reply shown;
    wf_task_plan plan;
    size_t index;
    wf_reasoning_format format;
    wf_event_queue *queue;
    weft_stream *stream;
    wf_held_text text, reasoning, arguments; // the third is the last call's
    wf_buffer tokens, calls;
    bool is_within_tags;
    bool is_full; // it has filled the context, and has not finished yet
} wf_reply_writer;

// Clear it after a failure too.
weft_status wf_reply_open(wf_reply_writer *d, const weft_model *model, const wf_reply_rules *rules,
                          weft_error *err);
weft_status wf_reply_take(wf_reply_writer *d, const wf_task_event *event, weft_error *err);
weft_status wf_reply_finish(wf_reply_writer *d, weft_finish reason, weft_error *err);
// The queue's next event, with its text.
weft_event wf_next_event(wf_event_queue *queue, const wf_reply_writer *replies);
void wf_reply_clear(wf_reply_writer *d);
