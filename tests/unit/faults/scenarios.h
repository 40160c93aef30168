// The tests of failed allocations, and what they share. They run in a scratch folder.
#pragma once

#include "sweep.h"

#include "format/scratch.h"

#define FIXTURE(name) WEFT_FIXTURES "/" name
#define ENGINE(...) (&(weft_engine_options){.size = sizeof(weft_engine_options), .n_threads = 1, __VA_ARGS__})
#define LOADING(...) (&(weft_model_options){.size = sizeof(weft_model_options), .n_threads = 1, __VA_ARGS__})

// Has words, digits, accents, ideographs, a broken byte and a control token.
extern const char SAMPLE[];
// Open while `sweep_on` runs.
extern weft_model *model;
void sweep_on(const char *path, void (*scenario)(const char *input), const char *input);

// With a period of 7, so that they can be guessed.
enum { N_TOKENS = 140 };
extern weft_token tokens[N_TOKENS];
void record_logits(weft_sequence *s);
// From a folder, without failures.
void write_gguf(const char *input, const char *output);

// loading.c
void opening_folders(void **state);
void opening_unusual_folders(void **state);
void opening_gguf_files(void **state);
void tokenizers_of_every_kind(void **state);
void tokenizing(void **state);
// running.c
void sequences(void **state);
void speculation(void **state);
void sampling(void **state);
void embeddings_and_scores(void **state);
// texts.c
void json_texts(void **state);
void templates(void **state);
void requests(void **state);
void grammars(void **state);
void streams(void **state);
void tool_calls(void **state);
// tools.c
void importance_and_quantizing(void **state);
void perplexity(void **state);
void prompt_caches(void **state);
