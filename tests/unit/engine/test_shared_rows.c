// Threads that share the chunks of long rows give the logits of one thread.
#include "engine/inspect.h"
#include "engine/internal.h"
#include "tiny.h"

#include <stdio.h>
#include <string.h>

enum { N_SEQUENCES = 3, N_STEPS = 4 };
typedef float all_logits[N_STEPS][N_SEQUENCES][MAX_VOCAB];

// Returns how often rows were shared. Steps hold one long row, rows of unlike depths, and drafts.
static uint64_t run_steps(all_logits out, const char *cache, size_t n_threads) {
    static const size_t DEPTHS[N_SEQUENCES] = {900, 3, 319};
    static const size_t ROWS[N_STEPS][N_SEQUENCES] = {{1, 0, 0}, {1, 1, 1}, {7, 1, 2}, {0, 0, 1}};
    const weft_engine_options options = {.size = sizeof options,
                                         .n_context = 1400,
                                         .n_threads = n_threads,
                                         .key_type = cache,
                                         .value_type = cache};
    weft_engine *engine;
    assert_ok(weft_engine_new(&engine, model, &options, &err));
    wf_pool *own = engine->pool; // the caller takes every item, which spares a small machine the threads
    if (n_threads > 8) assert_ok(wf_pool_new_unstaffed(&engine->pool, n_threads, &err));
    engine->batch_pool = engine->pool;
    weft_sequence *sequences[N_SEQUENCES];
    for (size_t i = 0; i < N_SEQUENCES; i++) {
        sequences[i] = new_sequence(engine, tokens, 1);
        for (size_t at = 1; at < DEPTHS[i]; at++)
            assert_ok(weft_sequence_append(sequences[i], &tokens[(at + i) % N_TOKENS], 1, &err));
        logits_of(sequences[i]);
    }
    wf_profile profile = {0};
    wf_engine_profile(engine, &profile);
    for (size_t step = 0; step < N_STEPS; step++) {
        for (size_t i = 0; i < N_SEQUENCES; i++)
            assert_ok(weft_sequence_append(sequences[i], tokens + step, ROWS[step][i], &err));
        for (size_t i = 0; i < N_SEQUENCES; i++)
            memcpy(out[step][i], logits_of(sequences[i]), n_vocab * sizeof(float));
    }
    if (own != engine->pool) wf_pool_free(own);
    weft_engine_free(engine);
    for (size_t i = 0; i < profile.n_entries; i++)
        if (strcmp(profile.entries[i].op, "attention_fold") == 0) return profile.entries[i].n_calls;
    return 0;
}

static void many_threads_equal_one(void **state) {
    static all_logits want, got;
    char path[4096];
    snprintf(path, sizeof path, WEFT_FIXTURES "/%s", (const char *)*state);
    open_model_at(path);
    for (int quantized = 0; quantized < 2; quantized++) {
        assert_int_equal(run_steps(want, quantized ? "q8_0" : "f16", 1), 0);
        // With 70, they also share the queries of a chunk, the values of a fold, and a router's experts.
        for (size_t n_threads = 7; n_threads <= 70; n_threads *= 10) {
            assert_true(run_steps(got, quantized ? "q8_0" : "f16", n_threads) > 0);
            assert_memory_equal(got, want, sizeof want);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"plain", many_threads_equal_one, NULL, free_model, "tiny-llama"},
        {"sinks", many_threads_equal_one, NULL, free_model, "tiny-gpt-oss"},
        {"odd heads", many_threads_equal_one, NULL, free_model, "tiny-llama-odd"},
        {"gates and a shared expert", many_threads_equal_one, NULL, free_model, "tiny-qwen35-moe"},
        {"windows and borrowed keys", many_threads_equal_one, NULL, free_model, "tiny-gemma4"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
