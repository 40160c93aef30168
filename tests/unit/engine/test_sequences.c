// Logits depend on a sequence's tokens, and on nothing else that the engine did or does.
#include "tiny.h"

#include <fenv.h>
#include <pthread.h>

static void assert_equals_cold_run(weft_sequence *s, const weft_token *expected, size_t n) {
    assert_int_equal(weft_sequence_length(s), n);
    weft_engine *cold = new_engine(0, 0);
    assert_memory_equal(logits_of(s), logits_of(new_sequence(cold, expected, n)), n_vocab * sizeof(float));
    weft_engine_free(cold);
}

typedef struct {
    size_t next;
    float logits[N_TOKENS][MAX_VOCAB];
} recording;

static void record(void *user, size_t position, const float *logits) {
    recording *r = user;
    assert_int_equal(position, r->next++);
    memcpy(r->logits[position], logits, n_vocab * sizeof *logits);
}

static void a_prompt_equals_generation_at_every_position(void **state) {
    (void)state;
    static recording r = {.next = 10};
    weft_engine *engine = new_engine(512, 0);
    weft_sequence *prompt = new_sequence(engine, tokens, N_TOKENS);
    weft_sequence_watch(prompt, r.next, record, &r);
    assert_ok(weft_engine_step(engine, &err));
    assert_int_equal(r.next, N_TOKENS);
    weft_sequence *generated = new_sequence(engine, tokens, 10);
    for (size_t i = 10; i < N_TOKENS; i++) {
        assert_ok(weft_sequence_append(generated, &tokens[i], 1, &err));
        assert_memory_equal(logits_of(generated), r.logits[i], n_vocab * sizeof(float));
    }
    weft_engine_free(engine);
}

static void generation_goes_before_a_long_prompt(void **state) {
    (void)state;
    weft_engine *engine = new_engine(512, 16);
    const weft_sequence *prompt = new_sequence(engine, tokens, 100), *chat = new_sequence(engine, tokens, 1);
    assert_ok(weft_engine_step(engine, &err));
    assert_int_equal(weft_sequence_pending(chat), 0);
    assert_int_equal(weft_sequence_pending(prompt), 85);
    weft_engine_free(engine);
}

static void the_hosts_float_mode_is_ignored_and_kept(void **state) {
    (void)state;
    fesetround(FE_UPWARD);
    weft_engine *engine = new_engine(0, 0);
    weft_sequence *s = new_sequence(engine, tokens, 70);
    logits_of(s);
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(mode, FE_UPWARD);
    assert_equals_cold_run(s, tokens, 70);
    weft_engine_free(engine);
}

static void *evaluate(void *sequence) {
    const float *logits;
    return weft_sequence_logits(sequence, &logits, NULL) == WEFT_OK ? (void *)logits : NULL;
}

static void threads_share_a_model(void **state) {
    (void)state;
    weft_engine *engines[2] = {new_engine(0, 1), new_engine(0, 7)};
    pthread_t threads[2];
    void *logits[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, evaluate, new_sequence(engines[i], tokens, N_TOKENS)), 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], &logits[i]);
    assert_true(logits[0] && logits[1]);
    assert_memory_equal(logits[0], logits[1], n_vocab * sizeof(float));
    for (int i = 0; i < 2; i++) weft_engine_free(engines[i]);
}

static void bad_calls_are_refused(void **state) {
    (void)state;
    weft_engine *engine = new_engine(100, 0), *none;
    weft_sequence *s = new_sequence(engine, NULL, 0);
    const float *logits;
    assert_fails(weft_sequence_logits(s, &logits, &err), WEFT_BAD_ARGUMENT, "empty");
    assert_fails(weft_sequence_append(s, tokens, 101, &err), WEFT_CONTEXT_FULL,
                 "101 tokens do not fit in the context of 100");
    assert_fails(weft_sequence_append(s, (weft_token[]){1, -1}, 2, &err), WEFT_BAD_ARGUMENT, "token -1");
    assert_fails(weft_sequence_append(s, &(weft_token){(weft_token)n_vocab}, 1, &err), WEFT_BAD_ARGUMENT,
                 "vocabulary");
    assert_int_equal(weft_sequence_length(s), 0);
    weft_engine_options o = {.size = sizeof o, .value_type = "q4_0"};
    assert_fails(weft_engine_new(&none, model, &o, &err), WEFT_BAD_ARGUMENT, "'q4_0'");
    o = (weft_engine_options){.size = sizeof o, .n_context = SIZE_MAX};
    assert_fails(weft_engine_new(&none, model, &o, &err), WEFT_NO_MEMORY, "smaller context");
    weft_engine_free(engine);
}

static void options_from_other_releases(void **state) {
    (void)state;
    weft_engine *engine;
    struct {
        weft_engine_options known;
        size_t later;
    } o = {.known = {.n_context = 100}};
    assert_fails(weft_engine_new(&engine, model, &o.known, &err), WEFT_BAD_ARGUMENT, "size field");
    o.known.size = offsetof(weft_engine_options, key_type) + 1;
    assert_fails(weft_engine_new(&engine, model, &o.known, &err), WEFT_BAD_ARGUMENT, "size field");
    o.known.size = offsetof(weft_engine_options, n_context);
    assert_ok(weft_engine_new(&engine, model, &o.known, &err));
    assert_int_equal(weft_engine_context_size(engine), weft_model_context_size(model));
    weft_engine_free(engine);
    o.known.size = sizeof o;
    assert_ok(weft_engine_new(&engine, model, &o.known, &err));
    assert_int_equal(weft_engine_context_size(engine), 100);
    weft_engine_free(engine);
    o.later = 1;
    assert_fails(weft_engine_new(&engine, model, &o.known, &err), WEFT_UNSUPPORTED, "does not have");
}

static void recommended_sampling_fills_exactly_the_callers_size(void **state) {
    (void)state;
    struct {
        weft_sampling known;
        size_t later, beyond;
    } o;
    memset(&o, 0xFF, sizeof o);
    o.known.size = offsetof(weft_sampling, repeat_last_n);
    assert_ok(weft_model_sampling(model, &o.known, &err));
    assert_true(o.known.top_k == 40 && o.known.n_biases == 0 && o.known.repeat_last_n == SIZE_MAX);
    o.known.size = sizeof o - sizeof o.beyond;
    assert_ok(weft_model_sampling(model, &o.known, &err));
    assert_true(o.known.size == sizeof o - sizeof o.beyond && o.later == 0 && o.beyond == SIZE_MAX);
}

static void flags_from_later_releases_are_refused(void **state) {
    (void)state;
    weft_token *ids, token = 1;
    char *text;
    size_t n;
    assert_fails(weft_tokenize(model, "a", 1, 4, &ids, &n, &err), WEFT_UNSUPPORTED, "does not have");
    assert_fails(weft_detokenize(model, &token, 1, 4, &text, &n, &err), WEFT_UNSUPPORTED, "does not have");
    assert_true(!ids && !text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prompt_equals_generation_at_every_position),
        cmocka_unit_test(generation_goes_before_a_long_prompt),
        cmocka_unit_test(the_hosts_float_mode_is_ignored_and_kept),
        cmocka_unit_test(threads_share_a_model),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(options_from_other_releases),
        cmocka_unit_test(recommended_sampling_fills_exactly_the_callers_size),
        cmocka_unit_test(flags_from_later_releases_are_refused),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
