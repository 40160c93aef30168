// What the targets for model files do with one.
#include "bundle.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TOKENS = 70 }; // more than a page of the cache

static weft_error err;

static bool evaluate(weft_sequence *s, const weft_token *tokens, size_t n, const float **logits) {
    return succeeds(weft_sequence_append(s, tokens, n, &err), &err) &&
           succeeds(weft_sequence_logits(s, logits, &err), &err);
}

// The last token's logits must be the same in a batch as alone.
static void generate(const weft_model *model, weft_engine *engine, const weft_token *tokens, size_t n) {
    const size_t n_vocab = weft_model_vocab_size(model);
    REQUIRE(n_vocab > 0);
    weft_sequence *s = NULL;
    const float *logits = NULL;
    if (!succeeds(weft_sequence_new(&s, engine, &err), &err) || !evaluate(s, tokens, n, &logits)) return;
    for (size_t i = 0; i < n_vocab; i++) REQUIRE(isfinite(logits[i]));
    float *batched = malloc(n_vocab * sizeof *batched);
    REQUIRE(batched);
    memcpy(batched, logits, n_vocab * sizeof *batched);
    weft_sequence_truncate(s, n - 1);
    if (evaluate(s, tokens + n - 1, 1, &logits))
        REQUIRE(memcmp((const void *)batched, (const void *)logits, n_vocab * sizeof *batched) == 0);
    free(batched);

    weft_sampling sampling = {.size = sizeof sampling};
    weft_token token = -1;
    if (succeeds(weft_model_sampling(model, &sampling, &err), &err) &&
        succeeds(weft_sequence_sample(s, &sampling, &token, &err), &err))
        REQUIRE(token >= 0 && (size_t)token < n_vocab);
    evaluate(s, tokens, 1, &logits); // a step in which a draft head guesses
}

static void embed(const weft_model *model, weft_engine *engine, const weft_token *tokens, size_t n) {
    const weft_input texts[] = {{n == 3 ? "a" : NULL, 1, tokens, n}, {.bytes = "a b", .n_bytes = 3}};
    const weft_embed_options options = {.size = sizeof options, .truncate = true, .normalize = n % 2};
    const size_t n_scores = weft_model_score_count(model);
    float *results = NULL;
    if (!succeeds(n_scores ? weft_rerank(engine, &texts[1], texts, 2, &options, &results, NULL, &err)
                           : weft_embed(engine, texts, 2, &options, &results, NULL, &err),
                  &err))
        return;
    for (size_t i = 0; i < 2 * (n_scores ? n_scores : weft_model_embedding_size(model)); i++)
        REQUIRE(isfinite(results[i]));
    weft_free(results);
}

static void run_engine(const weft_model *model, const weft_model *head, bundle_options o) {
    static const char *const CACHE_TYPES[] = {"f16", "f32", "q8_0", "f16"};
    const weft_engine_options options = {.size = sizeof options,
                                         .n_threads = 1,
                                         .draft_model = head,
                                         .n_context = o.engine & 1 ? 0 : 128,
                                         .n_batch = o.engine & 2 ? 2 : 32,
                                         .key_type = CACHE_TYPES[o.engine >> 2 & 3],
                                         .value_type = CACHE_TYPES[o.engine >> 4 & 3]};
    weft_engine *engine = NULL;
    if (!succeeds(weft_engine_new(&engine, model, &options, &err), &err)) return;
    weft_token tokens[MAX_TOKENS];
    const size_t n = o.n_tokens == UINT8_MAX ? MAX_TOKENS : 1 + o.n_tokens % 4U,
                 n_vocab = weft_model_vocab_size(model);
    for (size_t i = 0; i < n; i++) tokens[i] = (weft_token)(n_vocab - 1 - i * 7 % n_vocab);
    if (weft_model_pooling(model) || weft_model_score_count(model))
        embed(model, engine, tokens, n);
    else
        generate(model, engine, tokens, n);
    weft_engine_free(engine);
}

void run_model(const char *path, bundle_options o) {
    weft_model_options options = {.size = sizeof options,
                                  .n_threads = 1,
                                  .numa = "off",
                                  .no_repack = o.model & 1,
                                  .isa = o.model >> 1 == 1 ? "generic" : NULL};
    weft_model *model = NULL, *head = NULL;
    if (!succeeds(weft_model_open(&model, path, &options, &err), &err)) {
        REQUIRE(!model && strstr(err.message, path));
        return;
    }
    options.draft_for = model;
    path = scratch_path("head.gguf");
    if (access(path, F_OK) == 0) succeeds(weft_model_open(&head, path, &options, &err), &err);
    run_engine(model, head, o);
    weft_model_free(head);
    weft_model_free(model);
}
