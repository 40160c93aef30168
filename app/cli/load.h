// From settings to the library's objects.
#pragma once

#include "cli/commands/commands.h"
#include "engine/ranks.h"

// The one model that the operand, -m or -hf names.
weft_status named_model(model_name *out, const settings *s, weft_error *err);
// A local path, after a download if one is needed. Release it with free.
weft_status locate_model(char **path, model_name name, size_t n_threads, weft_error *err);
// The same for a repository; `refresh` asks the hub for a newer revision of a cached one.
weft_status fetch_model(char **path, model_name name, bool refresh, size_t n_threads, weft_error *err);

weft_model_options model_options(const settings *s);
weft_engine_options engine_options(const settings *s);
weft_status open_model(weft_model **out, model_name name, const weft_model_options *options, weft_error *err);
// Refuses before the weights are loaded, if an engine with those options would not fit in memory too.
weft_status open_model_for(weft_model **out, model_name name, const weft_model_options *options,
                           const weft_engine_options *planned, weft_error *err);
// The same from a path, for one of several ranks. `team` may be NULL.
weft_status open_share(weft_model **out, const char *path, const weft_model_options *options,
                       const weft_engine_options *planned, wf_team *team, weft_error *err);
// If the settings say so.
void lock_weights(const weft_model *model, const settings *s);
// Refuses a model that gives only embeddings or scores.
weft_status check_generates(const weft_model *model, weft_error *err);
// For the engine of the settings, over all ranks, and with its weights locked.
weft_status open_named_model(weft_model **out, const settings *s, weft_error *err);
// weft_engine_new, which says so if memory shortens the default context.
weft_status new_engine(weft_engine **out, const weft_model *model, const weft_engine_options *options,
                       weft_error *err);
// An engine that generates, with the speculation that the settings ask for. `*draft_model` is NULL without
// one. Free it after the engine, and after a failure too.
weft_status open_engine(weft_engine **out, weft_model **draft_model, const weft_model *model,
                        weft_engine_options options, const settings *s, weft_error *err);
// The template of --chat-template or --chat-template-file, or else the model's.
weft_status open_template(weft_template **out, const weft_model *model, const settings *s, weft_error *err);
// Says so if the flags switch reasoning on or off, and the template has no such switch.
void note_missing_reasoning_switch(const weft_template *t, const settings *s);

typedef struct {
    char text[96];
} short_text;
// Such as "avx2, 4 threads".
short_text describe_engine(const weft_model *model, const weft_engine *engine);
// The seed that was given, or a new one.
uint64_t choose_seed(const settings *s);
// Says so, once, if this CPU is very slow at weft's arithmetic.
void warn_without_fma(void);
