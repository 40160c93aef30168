// A view into a running engine, for the tools and the weft command.
#pragma once

#include "format/source.h"
#include "kernel/kernels.h"
#include "model/observer.h"
#include "model/profile.h"
#include "model/team.h"
#include "text/tokenizer/tokenizer.h"

enum { WF_DEFAULT_DRAFT = 32, WF_DEFAULT_PARALLEL = 16 };

// weft_model_open, which packs no weights unless an engine with the `planned` options fits in memory beside
// them. Those may be NULL.
// With a `team`, which must outlive the model, it opens one rank's share, and involves no other rank.
weft_status wf_model_open_for(weft_model **out, const char *path, const weft_model_options *options,
                              const weft_engine_options *planned, wf_team *team, weft_error *err);
const char *wf_model_path(const weft_model *model);
// Whether a draft head in the model's own files was loaded.
bool wf_model_has_head(const weft_model *model);
const wf_source *wf_model_source(const weft_model *model);
const wf_tokenizer *wf_model_tokenizer(const weft_model *model);
// The level whose kernels run, such as "avx2".
const char *wf_model_isa(const weft_model *model);
const wf_kernels *wf_model_kernels(const weft_model *model);
// Keeps the weights from being swapped out. Sets errno if it fails, and the model works all the same.
bool wf_model_lock(const weft_model *model);
bool wf_model_reads_files(const weft_model *model);
// WEFT_IO if the model's passes read a file that has changed. That is for good. Any thread may ask.
weft_status wf_model_check(const weft_model *model, weft_error *err);

// The bytes that the process may still take, or SIZE_MAX if that is not known.
size_t wf_free_memory(void);
// What `prompt_cache_bytes` is by default.
size_t wf_usual_prompt_cache_bytes(void);
// The tokens of all sequences together. By default, fewer than the model's context only for lack of memory.
size_t wf_engine_cache_tokens(const weft_engine *engine);
size_t wf_engine_threads(const weft_engine *engine);
// Adds every op that runs from now on to `profile`, which starts zeroed. NULL stops that.
void wf_engine_profile(weft_engine *engine, wf_profile *profile);
// Shows `observer` the input of every product from now on.
void wf_engine_observe(weft_engine *engine, wf_observer observer);
// For timing alone: gives an empty sequence the cache of `n_tokens` in little time. It evaluates the first
// page and the last, and the pages between are copies of the first, so later logits mean nothing.
weft_status wf_sequence_fill(weft_sequence *s, const weft_token *tokens, size_t n_tokens, weft_error *err);
// log(sum(exp(logits))) over one row of logits, the same on every machine. A watcher may call it.
double wf_engine_log_sum_exp(weft_engine *engine, const float *logits);

// One batch: every sequence with a single pending token, and at most `max_prompt_rows` other pending rows,
// shared among the prompts. Before the next, sample and append for each sequence until a token stays pending:
// those that do not were drafted, and are free.
weft_status wf_engine_step_within(weft_engine *engine, size_t max_prompt_rows, weft_error *err);

typedef struct {
    size_t n_drafted, n_accepted;
} wf_draft_counts;
// Since the sequence was made.
wf_draft_counts wf_sequence_drafts(const weft_sequence *sequence);

// The level that `isa` selects on this CPU; NULL is $WEFT_ISA, or the best. An unknown name is
// WEFT_BAD_ARGUMENT, and a level that the CPU lacks WEFT_UNSUPPORTED.
weft_status wf_isa_resolve(const char **level, const char *isa, weft_error *err);
// The name of the level at `index` among those of this build, lowest first; NULL past the last.
const char *wf_isa_name(size_t index);
