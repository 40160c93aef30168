#include "scenarios.h"

#include <math.h>

void record_logits(weft_sequence *s) {
    const float *logits;
    STEP(weft_sequence_logits(s, &logits, &err));
    record(logits, weft_model_vocab_size(model) * sizeof *logits);
}

static void record_watched(void *user, size_t position, const float *logits) {
    (void)user;
    record(&position, sizeof position);
    record(logits, sizeof *logits);
}

static void fork_and_truncate(const char *path) {
    (void)path;
    weft_engine *engine;
    weft_sequence *s, *copy;
    static const float ROWS[1024] = {1, -2, 3};
    STEP(weft_engine_new(&engine, model, ENGINE(.n_context = 512, .n_batch = 40, .key_type = "q8_0"), &err));
    STEP(weft_sequence_new(&s, engine, &err));
    weft_sequence_watch(s, 38, record_watched, NULL);
    STEP(weft_sequence_append(s, tokens, 60, &err));
    STEP(weft_engine_step(engine, &err));
    STEP(weft_sequence_append(s, tokens, 6, &err));
    record_logits(s);
    STEP(weft_sequence_append_embeddings(s, ROWS, 2, &err));
    STEP(weft_sequence_fork(&copy, s, &err));
    STEP(weft_sequence_append(copy, tokens, 3, &err));
    record_logits(copy);
    record_logits(s);
    weft_sequence_truncate(copy, 65);
    record_logits(copy);
    weft_sequence_truncate(s, 5);
    STEP(weft_sequence_append(s, tokens, 1, &err));
    record_logits(s);
    weft_engine_free(engine);
}

static void run_on_threads(const char *path) {
    (void)path;
    weft_engine *engine;
    weft_sequence *s;
    weft_threads *threads;
    STEP(weft_threads_new(&threads, &(weft_threads_options){sizeof(weft_threads_options), 2, NULL}, &err));
    const weft_engine_options options = {.size = sizeof options, .n_batch_threads = 3, .threads = threads};
    STEP(weft_engine_new(&engine, model, &options, &err));
    STEP(weft_sequence_new(&s, engine, &err));
    STEP(weft_sequence_append(s, tokens, 2, &err));
    record_logits(s);
    weft_engine_free(engine);
    weft_threads_free(threads);
}

// Dense, with windows and experts, and recurrent.
static const char *const DECODERS[] = {FIXTURE("tiny-qwen3"), FIXTURE("tiny-gemma4-moe"),
                                       FIXTURE("tiny-qwen35")};

void sequences(void **state) {
    (void)state;
    for (size_t i = 0; i < WF_COUNT(DECODERS); i++) sweep_on(DECODERS[i], fork_and_truncate, NULL);
    sweep_on(DECODERS[0], run_on_threads, NULL);
}

static void speculate_with(const weft_engine_options *options) {
    weft_engine *engine;
    weft_sequence *s, *copy;
    STEP(weft_engine_new(&engine, model, options, &err));
    STEP(weft_sequence_new(&s, engine, &err));
    STEP(weft_sequence_append(s, tokens, 58, &err));
    for (size_t i = 58; i < 68; i++) {
        weft_token token;
        STEP(weft_sequence_sample(s, NULL, &token, &err));
        record_logits(s);
        STEP(weft_sequence_append(s, options->draft_model ? &token : &tokens[i], 1, &err));
        if (i != 62) continue;
        STEP(weft_sequence_fork(&copy, s, &err));
        record_logits(copy);
    }
    weft_engine_free(engine);
}

static void speculate(const char *path) {
    (void)path;
    speculate_with(ENGINE(.n_context = 256, .lookup_drafts = true));
    speculate_with(ENGINE(.n_context = 256, .draft_model = model));
}

void speculation(void **state) {
    (void)state;
    for (size_t i = 0; i < WF_COUNT(DECODERS); i++) sweep_on(DECODERS[i], speculate, NULL);
    sweep_on(FIXTURE("heads/qwen35"), speculate, NULL); // with its head, where there is no draft model
}

static void sample(const char *path) {
    (void)path;
    weft_engine *engine;
    weft_sequence *s;
    weft_sampling o = {.size = sizeof o};
    STEP(weft_model_sampling(model, &o, &err));
    o.biases = (weft_logit_bias[]){{3, 2}, {4, -INFINITY}};
    o.dry_breakers = (const char *[]){"\n", "a b"};
    o.n_biases = o.n_dry_breakers = o.dry_allowed_length = 2;
    o.repeat_last_n = o.dry_last_n = 64;
    o.repeat_penalty = o.dry_base = o.dry_multiplier = 1.5f;
    o.typical_p = 0.9f;
    STEP(weft_engine_new(&engine, model, ENGINE(.n_context = 64), &err));
    STEP(weft_sequence_new(&s, engine, &err));
    STEP(weft_sequence_append(s, tokens, 20, &err));
    for (size_t i = 0; i < 3; i++, o.top_k = 0, o.n_dry_breakers = 1) {
        weft_token token;
        STEP(weft_sequence_sample(s, &o, &token, &err));
        STEP(weft_sequence_append(s, &token, 1, &err));
        record(&token, sizeof token);
    }
    weft_engine_free(engine);
}

void sampling(void **state) {
    (void)state;
    sweep_on(DECODERS[0], sample, NULL);
}

static void embed_or_rerank(const char *path) {
    (void)path;
    const weft_input texts[] = {{.bytes = SAMPLE, .n_bytes = strlen(SAMPLE)},
                                {.tokens = tokens, .n_tokens = 70}};
    const weft_embed_options options = {.size = sizeof options, .normalize = true, .truncate = true};
    const size_t n_scores = weft_model_score_count(model);
    weft_engine *engine;
    float *values;
    size_t lengths[WF_COUNT(texts)];
    STEP(weft_engine_new(&engine, model, ENGINE(.n_batch = 32), &err));
    if (n_scores)
        STEP(weft_rerank(engine, &(weft_input){.bytes = "sea", .n_bytes = 3}, texts, WF_COUNT(texts),
                         &options, &values, lengths, &err));
    else
        STEP(weft_embed(engine, texts, WF_COUNT(texts), &options, &values, lengths, &err));
    record(values,
           WF_COUNT(texts) * (n_scores ? n_scores : weft_model_embedding_size(model)) * sizeof *values);
    record(lengths, sizeof lengths);
    weft_free(values);
    weft_engine_free(engine);
}

void embeddings_and_scores(void **state) {
    (void)state;
    static const char *const PATHS[] = {FIXTURE("encoders/nomic-bert-moe"), FIXTURE("encoders/qwen3"),
                                        FIXTURE("encoders/bert-reranker")};
    for (size_t i = 0; i < WF_COUNT(PATHS); i++) sweep_on(PATHS[i], embed_or_rerank, NULL);
}
