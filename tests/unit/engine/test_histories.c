// Every kind of cache forks and truncates, and gives the logits of a cold run afterwards.
#include "engine/internal.h"
#include "tiny.h"

#include <stdio.h>

enum { LONGEST = 1200, MAX_WIDTH = 256, DEFAULT_BUDGET = 0, NO_BUDGET = 1 };

// What a sequence holds. A negative input stands for an embedding, which follows from its value.
typedef struct {
    weft_sequence *sequence;
    weft_token inputs[LONGEST];
} history;

static uint64_t seed;

static int open_named_model(void **state) {
    char path[4096];
    snprintf(path, sizeof path, WEFT_FIXTURES "/%s", (const char *)*state);
    open_model_at(path);
    assert_in_range(weft_model_width(model), 1, MAX_WIDTH);
    seed = 5;
    return 0;
}

static weft_engine *engine_with(size_t n_context, size_t n_batch, size_t budget) {
    const weft_engine_options options = {.size = sizeof options,
                                         .n_threads = 1,
                                         .n_context = n_context,
                                         .n_batch = n_batch,
                                         .checkpoint_bytes = budget};
    weft_engine *engine;
    assert_ok(weft_engine_new(&engine, model, &options, &err));
    return engine;
}

static weft_status append_input(weft_sequence *s, weft_token input) {
    if (input >= 0) return weft_sequence_append(s, &input, 1, &err);
    float row[MAX_WIDTH];
    uint64_t row_seed = (uint64_t)-input;
    for (size_t i = 0; i < weft_model_width(model); i++) row[i] = (float)wf_random_unit(&row_seed) - 0.5f;
    return weft_sequence_append_embeddings(s, row, 1, &err);
}

static weft_status append_tokens(history *h, size_t n) {
    weft_token *fresh = h->inputs + weft_sequence_length(h->sequence);
    for (size_t i = 0; i < n; i++) fresh[i] = (weft_token)(wf_random_next(&seed) % n_vocab);
    return weft_sequence_append(h->sequence, fresh, n, &err);
}

static void assert_cold(const history *h) {
    weft_engine *engine = engine_with(LONGEST, 0, NO_BUDGET);
    weft_sequence *cold = new_sequence(engine, NULL, 0);
    for (size_t i = 0; i < weft_sequence_length(h->sequence); i++)
        assert_ok(append_input(cold, h->inputs[i]));
    assert_memory_equal(logits_of(h->sequence), logits_of(cold), n_vocab * sizeof(float));
    weft_engine_free(engine);
}

static size_t checkpoint_size(const weft_engine *e) {
    return e->cache.states.page_bytes + wf_spans_for(model->net.needs.window) * e->cache.windowed.page_bytes;
}

// Appends, forks, truncates, frees and steps at random, in a cache small enough to fill and be reused.
static void walk_at_random(weft_engine *engine) {
    enum { N_SLOTS = 3, MOST = 300 };
    static history live[N_SLOTS];
    for (size_t i = 0; i < N_SLOTS; i++) live[i].sequence = new_sequence(engine, NULL, 0);
    size_t n_refused = 0, n_compared = 0;
    for (int step = 0; step < 200; step++) {
        const size_t slot = wf_random_next(&seed) % N_SLOTS, number = wf_random_next(&seed) % 130;
        history *h = &live[slot], *other = &live[(slot + 1) % N_SLOTS];
        const size_t length = weft_sequence_length(h->sequence);
        weft_status status = WEFT_OK;
        switch (wf_random_next(&seed) % 8) {
        case 0: weft_sequence_truncate(h->sequence, length > number ? length - number : 0); break;
        case 1:
            weft_sequence_free(other->sequence);
            memcpy(other->inputs, h->inputs, sizeof h->inputs);
            status = weft_sequence_fork(&other->sequence, h->sequence, &err);
            if (status != WEFT_OK) other->sequence = new_sequence(engine, NULL, 0);
            break;
        case 2:
        case 3: assert_ok(weft_engine_step(engine, &err)); break;
        case 4:
            if (length > 0) assert_cold(h);
            n_compared += length > 0;
            break;
        case 5: status = append_input(h->sequence, h->inputs[length] = -1 - step); break;
        default:
            if (length + number > MOST) break;
            status = append_tokens(h, number);
            assert_int_equal(weft_sequence_length(h->sequence), status == WEFT_OK ? length + number : length);
        }
        assert_true(status == WEFT_OK || status == WEFT_CONTEXT_FULL);
        n_refused += status != WEFT_OK;
    }
    assert_true(n_refused > 0 && n_compared > 10);
    for (size_t i = 0; i < N_SLOTS; i++) weft_sequence_free(live[i].sequence);
    const wf_cache *cache = &engine->cache;
    assert_int_equal(
        cache->whole.n_used + cache->windowed.n_used + cache->states.n_used + cache->embeddings.n_used, 0);
    weft_engine_free(engine);
}

static void any_history_gives_the_cold_logits(void **state) {
    (void)state;
    weft_engine *roomy = engine_with(512, 23, DEFAULT_BUDGET);
    const size_t one_checkpoint = checkpoint_size(roomy);
    walk_at_random(roomy);
    if (one_checkpoint > 0) walk_at_random(engine_with(512, 150, one_checkpoint));
}

static void generate(history *h, size_t n_tokens) {
    for (size_t i = 0; i < n_tokens; i++) {
        logits_of(h->sequence);
        assert_ok(append_tokens(h, 1));
    }
    logits_of(h->sequence);
}

static size_t replay_after_truncating(const history *h, size_t n_tokens) {
    weft_sequence_truncate(h->sequence, n_tokens);
    return weft_sequence_pending(h->sequence);
}

static void an_edited_turn_replays_less_than_a_span(void **state) {
    (void)state;
    static history chat;
    weft_engine *engine = engine_with(LONGEST, 0, DEFAULT_BUDGET);
    chat.sequence = new_sequence(engine, NULL, 0);
    assert_ok(append_tokens(&chat, 600));
    generate(&chat, 5);
    assert_ok(append_tokens(&chat, 90));
    assert_int_equal(weft_sequence_pending(chat.sequence), 90);
    generate(&chat, 5);
    assert_in_range(replay_after_truncating(&chat, 610), 0, WF_CHUNK - 1);
    assert_in_range(replay_after_truncating(&chat, 300), 0, WF_CHUNK - 1); // within the first batch
    assert_ok(append_tokens(&chat, 20));
    assert_cold(&chat);
    weft_engine_free(engine);
}

// With room for two checkpoints, a long reply does not push out the one at its prompt.
static void a_small_budget_holds_and_keeps_the_prompts_end(void **state) {
    (void)state;
    static history chat;
    weft_engine *engine = engine_with(LONGEST, 0, DEFAULT_BUDGET);
    const size_t one = checkpoint_size(engine);
    weft_engine_free(engine);
    engine = engine_with(LONGEST, 0, 2 * one);
    chat.sequence = new_sequence(engine, NULL, 0);
    assert_ok(append_tokens(&chat, 600));
    generate(&chat, 500);
    const wf_cache *cache = &engine->cache;
    const size_t held =
        cache->states.n_used * cache->states.page_bytes + cache->windowed.n_used * cache->windowed.page_bytes;
    // The present takes as much as a checkpoint, and a window a draft and its unaligned ends besides.
    assert_in_range(held, one, 3 * one + 3 * cache->windowed.page_bytes);
    assert_int_equal(replay_after_truncating(&chat, 597), 597 - 576);
    assert_cold(&chat);
    weft_engine_free(engine);
}

static void count_position(void *user, size_t position, const float *logits) {
    (void)logits;
    assert_int_equal(position, (*(size_t *)user)++);
}

static void a_replay_from_the_start_is_not_watched_again(void **state) {
    (void)state;
    static history h;
    weft_engine *engine = engine_with(LONGEST, 64, NO_BUDGET);
    h.sequence = new_sequence(engine, NULL, 0);
    size_t next = 0;
    weft_sequence_watch(h.sequence, 0, count_position, &next);
    assert_ok(append_tokens(&h, 400));
    logits_of(h.sequence);
    assert_int_equal(replay_after_truncating(&h, 150), 150);
    next = 150;
    assert_ok(append_tokens(&h, 10));
    assert_cold(&h);
    assert_int_equal(next, 160);
    weft_engine_free(engine);
}

#define ON(name, test)                                                                                       \
    { name ": " #test, test, open_named_model, free_model, name }
#define FORGETFUL(name)                                                                                      \
    ON(name, any_history_gives_the_cold_logits), ON(name, an_edited_turn_replays_less_than_a_span),          \
        ON(name, a_small_budget_holds_and_keeps_the_prompts_end),                                            \
        ON(name, a_replay_from_the_start_is_not_watched_again)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON("tiny-llama", any_history_gives_the_cold_logits),
        FORGETFUL("tiny-lfm2"),
        FORGETFUL("tiny-qwen35"),
        ON("tiny-gpt-oss", any_history_gives_the_cold_logits),
        FORGETFUL("tiny-gemma3"),
        ON("tiny-gemma4", any_history_gives_the_cold_logits),
#ifndef __SANITIZE_ADDRESS__ // slow there, and these have no other kind of cache
        ON("tiny-qwen35-moe", any_history_gives_the_cold_logits),
        ON("tiny-gemma4-moe", any_history_gives_the_cold_logits),
        ON("tiny-lfm2-moe", any_history_gives_the_cold_logits),
        ON("tiny-mistral", any_history_gives_the_cold_logits),
        ON("tiny-mistral3", any_history_gives_the_cold_logits),
        ON("tiny-mixtral", any_history_gives_the_cold_logits),
        ON("tiny-phi3", any_history_gives_the_cold_logits),
        ON("tiny-qwen2", any_history_gives_the_cold_logits),
        ON("tiny-qwen3", any_history_gives_the_cold_logits),
        ON("tiny-qwen3-moe", any_history_gives_the_cold_logits),
        ON("tiny-smollm3", any_history_gives_the_cold_logits),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
