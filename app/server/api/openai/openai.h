// The handlers of OpenAI's API, and what its two kinds of completion share.
#pragma once

#include "server/api/json_build.h"
#include "server/api/logprobs.h"
#include "server/routes.h"

bool handle_chat_completion(call *c);
bool handle_completion(call *c);
bool handle_embeddings(call *c);
bool handle_rerank(call *c);
bool handle_models(call *c);
bool handle_model(call *c);

// How far a choice has been reported.
typedef struct {
    bool has_begun;
    size_t n_scored;     // tokens
    size_t n_characters; // in those, and in the prompt
    size_t input_offset; // within the arguments of the last call, if it is of a custom tool
} choice_cursor;

typedef struct completion completion;

typedef struct {
    const char *id_prefix, *object, *chunk_object, *prompt_field;
    const char *const *own_fields;
    // Checks the fields that only this kind has.
    bool (*read)(completion *k, wf_field body);
    // A choice's members but `index` and `finish_reason`: all of it, or what an event adds.
    json_t *(*describe_whole)(completion *k, size_t index);
    json_t *(*describe_event)(completion *k, const weft_event *event);
    // The same for a chunk that goes just before a choice's first. May be NULL.
    json_t *(*describe_opening)(void);
} completion_kind;

struct completion {
    const completion_kind *kind;
    call *call;
    reply *reply;
    char id[ID_SIZE];
    int64_t created;
    bool streams, streams_usage, streams_progress, streams_timings, echoes;
    json_t *custom_tools; // a member for each; may be NULL
    choice_cursor cursors[WF_MAX_REPLIES];
};

// The members that run_completion reads.
#define COMPLETION_FIELDS "stream", "stream_options", "return_progress", "timings_per_token"

bool run_completion(call *c, const completion_kind *kind);
