// A tiny model, by default the Llama, and some tokens for it, through weft.h alone.
#pragma once

#include "unit.h"

#include "base/random.h"

enum { N_TOKENS = 200, MAX_VOCAB = 1024 };

static weft_model *model;
static weft_token tokens[N_TOKENS];
static size_t n_vocab;
static weft_error err;

static inline void open_model_at(const char *path) {
    assert_ok(weft_model_open(&model, path, NULL, &err));
    n_vocab = weft_model_vocab_size(model);
    assert_in_range(n_vocab, 1, MAX_VOCAB);
    uint64_t seed = 1;
    for (size_t i = 0; i < N_TOKENS; i++) tokens[i] = (weft_token)(wf_random_next(&seed) % n_vocab);
}

static inline int open_model(void **state) {
    (void)state;
    open_model_at(WEFT_FIXTURES "/tiny-llama");
    return 0;
}

static inline int free_model(void **state) {
    (void)state;
    weft_model_free(model);
    return 0;
}

static inline weft_engine *new_engine(size_t n_context, size_t n_batch) {
    const weft_engine_options options = {.size = sizeof options, .n_context = n_context, .n_batch = n_batch};
    weft_engine *engine;
    assert_ok(weft_engine_new(&engine, model, &options, &err));
    return engine;
}

static inline weft_sequence *new_sequence(weft_engine *engine, const weft_token *first, size_t n) {
    weft_sequence *s;
    assert_ok(weft_sequence_new(&s, engine, &err));
    assert_ok(weft_sequence_append(s, first, n, &err));
    return s;
}

static inline const float *logits_of(weft_sequence *s) {
    const float *logits;
    assert_ok(weft_sequence_logits(s, &logits, &err));
    return logits;
}
