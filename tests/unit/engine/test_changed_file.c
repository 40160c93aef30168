// A file that changes in the middle of a batch gives no more logits, and a cut one no signal.
#include "tiny.h"

#include "engine/inspect.h"
#include "format/watch.h"
#include "tools/quantize/quantize.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char PATH[] = "changed-file.gguf";
enum { LOGIT_ROWS = 64 }; // that a pass computes at a time

static int open_unpacked(void **state) {
    (void)state;
    const wf_quantize_options copy = {
        .input = WEFT_FIXTURES "/tiny-llama", .output = PATH, .type = "F32", .n_threads = 1};
    assert_ok(wf_quantize(&copy, &err));
    const weft_model_options options = {.size = sizeof options, .no_repack = true};
    assert_ok(weft_model_open(&model, PATH, &options, &err));
    return 0;
}

static int remove_model(void **state) { return free_model(state) || unlink(PATH); }

static void touch_and_count(void *user, size_t position, const float *logits) {
    (void)position, (void)logits;
    assert_int_equal(utimensat(AT_FDCWD, PATH, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    ++*(size_t *)user;
}

static void assert_fails_for_good(weft_engine *engine, weft_sequence *s) {
    assert_int_equal(weft_engine_step(engine, &err), WEFT_IO);
    assert_non_null(strstr(err.message, PATH));
    const float *logits;
    weft_token token;
    assert_int_equal(weft_sequence_logits(s, &logits, &err), WEFT_IO);
    assert_int_equal(weft_sequence_sample(s, NULL, &token, &err), WEFT_IO);
    weft_engine_free(engine);
}

static void a_change_in_a_batch_withholds_the_rest(void **state) {
    (void)state;
    weft_engine *engine = new_engine(N_TOKENS, N_TOKENS);
    weft_sequence *s = new_sequence(engine, tokens, N_TOKENS);
    size_t n_rows = 0;
    weft_sequence_watch(s, 0, touch_and_count, &n_rows);
    assert_fails_for_good(engine, s);
    assert_int_equal(n_rows, LOGIT_ROWS);
}

static void a_cut_between_batches_raises_no_signal(void **state) {
    (void)state;
    weft_engine *engine = new_engine(N_TOKENS, 0);
    weft_sequence *s = new_sequence(engine, tokens, 2);
    assert_int_equal(truncate(PATH, 0), 0);
    assert_fails_for_good(engine, s);
}

static void rows_past_a_cut_are_zeros_and_a_failure(void **state) {
    (void)state;
    static const float zeros[MAX_VOCAB];
    float row[MAX_VOCAB] = {1};
    const wf_source *source = wf_model_source(model);
    const wf_tensor *t = wf_source_find(source, "output.weight");
    assert_in_range(t->row_bytes, 1, sizeof row);
    assert_memory_equal(wf_tensor_read(t, 3, 1, row), wf_tensor_rows(t, 3, 1, NULL), t->row_bytes);
    assert_int_equal(truncate(PATH, 0), 0);
    assert_memory_equal(wf_tensor_read(t, 3, 1, row), zeros, t->row_bytes);
    assert_int_equal(wf_source_check(source, &err), WEFT_IO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_change_in_a_batch_withholds_the_rest, open_unpacked, remove_model),
        cmocka_unit_test_setup_teardown(a_cut_between_batches_raises_no_signal, open_unpacked, remove_model),
        cmocka_unit_test_setup_teardown(rows_past_a_cut_are_zeros_and_a_failure, open_unpacked, remove_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
