// A sequence that crosses LongRoPE's original context. test_reference has transformers' logits on both sides.
#include "engine/internal.h"
#include "tiny.h"

enum { N_SHORT = 100 }; // within a page, where the fixture's own is at the end of one

static int open_phi3(void **state) {
    (void)state;
    open_model_at(WEFT_FIXTURES "/tiny-phi3");
    model->net.shape.n_short = N_SHORT;
    return 0;
}

static void assert_cold(weft_sequence *s) {
    weft_engine *engine = new_engine(N_TOKENS, 0);
    weft_sequence *cold = new_sequence(engine, tokens, weft_sequence_length(s));
    assert_memory_equal(logits_of(s), logits_of(cold), n_vocab * sizeof(float));
    weft_engine_free(engine);
}

static void grow(weft_sequence *s, size_t n_tokens) {
    const size_t n_had = weft_sequence_length(s);
    assert_ok(weft_sequence_append(s, tokens + n_had, n_tokens - n_had, &err));
}

static void only_a_crossing_evaluates_again(void **state) {
    (void)state;
    weft_engine *engine = new_engine(512, 17);
    weft_sequence *s = new_sequence(engine, tokens, N_SHORT - 1), *fork;
    logits_of(s);
    assert_ok(weft_sequence_fork(&fork, s, &err));
    static const size_t N_PENDING[] = {1, N_SHORT + 1, 1};
    for (size_t i = 0; i < WF_COUNT(N_PENDING); i++) {
        grow(s, N_SHORT + i);
        assert_int_equal(weft_sequence_pending(s), N_PENDING[i]);
        assert_cold(s);
    }
    grow(fork, N_SHORT);
    assert_cold(fork);

    weft_sequence_truncate(s, 70); // on its way to another long text
    grow(s, 150);
    assert_int_equal(weft_sequence_pending(s), 80);
    assert_cold(s);
    weft_sequence_truncate(s, N_SHORT);
    assert_cold(s);
    weft_engine_free(engine);
}

static void a_crossing_without_pages_changes_nothing(void **state) {
    (void)state;
    weft_engine *engine = new_engine(192, 0);
    weft_sequence *s = new_sequence(engine, tokens, N_SHORT), *fork;
    logits_of(s);
    assert_ok(weft_sequence_fork(&fork, s, &err));
    assert_int_equal(weft_sequence_append(s, tokens + N_SHORT, 1, &err), WEFT_CONTEXT_FULL);
    assert_int_equal(weft_sequence_pending(s), 0);
    assert_cold(s);
    weft_sequence_free(fork);
    grow(s, N_SHORT + 1);
    assert_cold(s);
    weft_engine_free(engine);
}

typedef struct {
    size_t next;
    float last[MAX_VOCAB];
} watching;

static void watch(void *user, size_t position, const float *logits) {
    watching *w = user;
    assert_int_equal(position, w->next++);
    memcpy(w->last, logits, n_vocab * sizeof *logits);
}

static void a_watcher_sees_each_position_once(void **state) {
    (void)state;
    static watching w;
    weft_engine *engine = new_engine(512, 30);
    weft_sequence *s = new_sequence(engine, tokens, 90);
    weft_sequence_watch(s, 0, watch, &w);
    logits_of(s);
    grow(s, 150);
    assert_ok(weft_engine_step(engine, &err));
    assert_int_equal(w.next, 90);
    for (int i = 0; i < 2; i++) assert_ok(weft_engine_step(engine, &err));
    weft_sequence_truncate(s, 95); // short again, with tokens pending
    while (weft_sequence_pending(s) > 0) assert_ok(weft_engine_step(engine, &err));
    assert_int_equal(w.next, 95);
    assert_memory_equal(w.last, logits_of(s), n_vocab * sizeof(float));
    assert_cold(s);
    weft_engine_free(engine);
}

static void drafts_stop_at_the_crossing(void **state) {
    (void)state;
    static const weft_sampling GREEDY = {.size = sizeof GREEDY, .never_end = true};
    const weft_engine_options options = {.size = sizeof options, .n_context = 256, .draft_model = model};
    weft_engine *engine;
    assert_ok(weft_engine_new(&engine, model, &options, &err));
    weft_sequence *s = new_sequence(engine, tokens, N_SHORT - 12);
    for (size_t n = N_SHORT - 12; n < N_SHORT + 12; grow(s, ++n)) {
        engine->costs = engine->drafter->costs = (wf_pass_costs){0}; // drafts cost nothing
        assert_cold(s);
        assert_ok(weft_sequence_sample(s, &GREEDY, &tokens[n], &err));
    }
    assert_true(wf_sequence_drafts(s).n_accepted > 10);
    weft_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_crossing_evaluates_again),
        cmocka_unit_test(a_crossing_without_pages_changes_nothing),
        cmocka_unit_test(a_watcher_sees_each_position_once),
        cmocka_unit_test(drafts_stop_at_the_crossing),
    };
    return cmocka_run_group_tests(tests, open_phi3, free_model);
}
