// The objects behind weft.h, for this folder's files.
#pragma once

#include "engine/prompts/disk_cache.h"
#include "engine/sampling/constraint.h"
#include "engine/sampling/sampler.h"
#include "engine/scheduler/scheduler.h"
#include "engine/speculation/drafter.h"
#include "engine/speculation/guesses.h"
#include "engine/speculation/head.h"
#include "engine/speculation/lookup.h"
#include "engine/speculation/speculation.h"
#include "engine/turns.h"

struct weft_model {
    wf_source *source;
    wf_tokenizer *tokenizer;
    wf_network net;            // without an architecture if only the tokenizer was asked for
    const int32_t *suppressed; // tokens that its publisher rules out; some may be outside the vocabulary
    size_t n_suppressed;
    bool packs;       // its matrices, when it loads
    bool reads_files; // in its passes

    // Its own chat template, which the first request that needs it compiles.
    weft_template *_Atomic chat_template;
    void (*_Atomic free_template)(weft_template *t);
    char path[];
};

// What the weights will take of memory once they are loaded.
size_t wf_weight_bytes(const weft_model *model);
// After packing: takes small tables into memory, so that most models need their files no more.
weft_status wf_model_detach(weft_model *model, weft_error *err);

struct weft_engine {
    const weft_model *model;
    size_t n_context;        // of one sequence
    size_t n_batch;          // the rows of a pass, but for an encoder's text that is longer
    size_t n_spans;          // of all sequences, counting a shared one once
    size_t checkpoint_bytes; // the budget
    wf_pool *pool;
    wf_pool *batch_pool;   // for a pass of several rows; mostly the same one
    weft_threads *threads; // shared with other engines, or NULL
    wf_tenant tenant;
    wf_cache cache;
    wf_pass pass;
    wf_sampler sampler;
    wf_masking masking;
    weft_sequence *sequences; // oldest first

    wf_turns turns;
    _Atomic size_t n_held; // tokens of the pages in use, as of the last turn
    wf_scheduler *scheduler;
    wf_prefixes prefixes;
    wf_disk_cache *disk; // may be NULL
    // Bounds the pages that embeddings hold between their passes.
    size_t n_lent_bytes;
    const void *first_borrower;

    wf_pass_costs costs;
    const wf_draft_source *sources[WF_MAX_SOURCES]; // cheapest first
    size_t n_sources, max_draft;
    bool fixed_draft;
    wf_page_pool draft_logits;
    wf_head_runner head;
    size_t n_misses;      // the latest guesses of its head or draft model that were all wrong
    weft_engine *drafter; // the draft model's, or NULL
    float *guess_logits;  // those of a network that scores only some of the vocabulary
    bool is_drafter;      // its threads are another engine's
};

#define WF_NOWHERE SIZE_MAX

struct weft_sequence {
    weft_engine *engine;
    weft_sequence *next;
    uint64_t scope;     // which requests may reuse it; see engine/prompts/prefixes.h
    weft_token *tokens; // WF_EMBEDDED where an embedding was given
    wf_span *spans;     // zeroed past the last token's
    wf_page *state;     // of the recurrent layers; at n_evaluated once it has taken in the records
    wf_records records; // of the positions before `records_end`
    size_t records_end;
    size_t n_tokens, n_evaluated, capacity;
    size_t
        n_stored; // positions that have been evaluated at some time; those from n_evaluated on are a replay
    size_t prompt_end; // the length after the last append of several tokens
    // With LongRoPE, all positions of a long text have other keys than the same ones of a short text.
    bool is_long;      // what the pages hold; after a truncation, not always what the length asks for
    size_t n_planned;  // a length that it will reach before it is evaluated, or 0
    size_t n_repeated; // positions that were evaluated before the factors changed, and are not watched again
    float *logits;     // and after them a draft head's state
    size_t state_position;      // whose that is, or WF_NOWHERE
    size_t logits_position;     // whose they are, or WF_NOWHERE
    size_t not_finite_position; // the first whose logits were not finite, or WF_NOWHERE
    weft_logits_fn watcher;
    void *watcher_user;
    size_t watched_from;
    wf_constraint constraint;
    bool may_forget; // it has gone on, or lost a checkpoint, since wf_forget

    size_t draft_end; // no position from this on needs logits, so none is drafted
    wf_drafts drafts;
    wf_proposal proposal;
    wf_lookup lookup;
    wf_guesses guesses;
    weft_sequence *shadow; // in the drafter; NULL until it is needed
};

static inline size_t wf_spans_for(size_t n_tokens) { return wf_div_up(n_tokens, WF_CHUNK); }

static inline bool wf_needs_long(const weft_sequence *s, size_t n_tokens) {
    return wf_is_long(&s->engine->model->net.shape, wf_max(n_tokens, s->n_planned));
}
// Whether what `s` has evaluated can be the start of a sequence of `n_tokens`.
static inline bool wf_can_lend(const weft_sequence *s, size_t n_tokens) {
    return s->is_long == wf_is_long(&s->engine->model->net.shape, n_tokens);
}
// If the pages were evaluated with other factors than the length asks for, makes every token pending again.
// On failure nothing has changed.
weft_status wf_match_factors(weft_sequence *s, weft_error *err);

// Sets the sizes of a zeroed engine that has its model, and takes no memory. `o->n_context` is not 0.
weft_status wf_size_engine(weft_engine *e, const weft_engine_options *o, weft_error *err);
// The options' draft model, unless it is a head.
static inline const weft_model *wf_whole_draft_model(const weft_engine_options *o) {
    return o->draft_model && !o->draft_model->net.drafting.target ? o->draft_model : NULL;
}
// The most rows of a pass.
static inline size_t wf_engine_rows(const weft_engine *e) {
    return e->model->net.is_encoder ? wf_max(e->n_batch, e->n_context) : e->n_batch;
}

// Drops what was evaluated ahead of the sequence's tokens, so that its spans and state describe those alone.
void wf_discard_drafts(weft_sequence *s);
// A fork of a settled sequence, without its constraint or its pending tokens. So it takes no page.
weft_status wf_fork_evaluated(weft_sequence **out, const weft_sequence *s, weft_error *err);

// The most rows of prompts that a pass should have now.
size_t wf_prompt_rows(const weft_engine *engine);
// Like wf_engine_step_within, but logits that are not finite only mark their sequence.
weft_status wf_engine_run_batch(weft_engine *engine, size_t max_prompt_rows, weft_error *err);
// Runs the rows of the engine's pass. They are those of `n_generating` sequences and their drafts, or if that
// is 0, any.
void wf_run_rows(weft_engine *engine, size_t n_generating);
// Gives a position's logits, which are finite, to those who wait for them.
void wf_deliver(weft_sequence *s, size_t position, bool is_replay, const float *logits);
weft_status wf_fail_not_finite(const weft_sequence *s, weft_error *err);

// Picks what follows the first `n_tokens` of the sequence's array, under checked options. `*logits` moves to
// those that it was drawn from. The caller sets the float mode.
weft_status wf_pick(weft_sequence *s, size_t n_tokens, const float **logits, const weft_sampling *options,
                    weft_token *token, weft_error *err);

// Sets the option at `index` to a number within its range.
void wf_sampling_set(weft_sampling *sampling, size_t index, double value);

weft_status wf_check_options_size(size_t size, weft_error *err);
// Copies a caller's size-tagged options, which may be NULL, or from an older or a newer release.
weft_status wf_read_options(void *out, size_t out_size, const void *options, weft_error *err);
