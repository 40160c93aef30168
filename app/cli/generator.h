// One sequence of a model that reads prompts and writes after them, for complete and chat.
#pragma once

#include "cli/options/constraint.h"
#include "cli/options/sampling.h"

typedef struct {
    size_t n_read; // the prompt's tokens that had to be evaluated
    size_t n_generated;
    size_t n_passes; // tokens evaluated while generating; the first comes from the prompt's pass
    size_t n_drafted, n_accepted;
    double reading_seconds, writing_seconds;
} generator_work;

// Starts zeroed. Close it after a failure too.
typedef struct {
    weft_model *model, *draft_model;
    weft_engine *engine;
    weft_sequence *sequence;
    sampling_choice sampling;
    constraint_choice constraint;
    size_t n_context, max_generated, reasoning_budget;
    weft_token *tokens; // the sequence's, and perhaps one more that was picked last
    size_t n_tokens;
    generator_work work; // adds up until the caller clears it
} generator;

weft_status generator_open(generator *g, const settings *s, weft_error *err);
void generator_close(generator *g);

// A stream with the stop strings of the command line. `chat_prompt` may be NULL.
weft_status generator_stream(weft_stream **out, const generator *g, const char *chat_prompt, weft_text_fn fn,
                             void *user, weft_error *err);
// Makes these tokens, at least one, the sequence's, and evaluates those past what it already held.
// They end in the `work.n_generated` of the reply so far, and any constraint starts before those.
// A deferred interrupt ends this and generator_write early, with WEFT_OK.
weft_status generator_read(generator *g, const weft_token *tokens, size_t n_tokens, const char *chat_prompt,
                           weft_error *err);
// Generates into `stream`, flushing stdout as it goes, until the text ends or the context is full.
weft_status generator_write(generator *g, weft_stream *stream, bool *is_full, weft_error *err);

// In tokens a second; 0 if there were none.
double prompt_speed(const generator_work *work);
double generation_speed(const generator_work *work);
// For the speed line, such as " | drafts: 60 of 80 accepted (75%)". Empty if there were none.
typedef struct {
    char text[96];
} draft_report;
draft_report report_drafts(const generator_work *work);
