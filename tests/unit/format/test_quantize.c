#include "base/size.h"
#include "scratch.h"
#include "tools/quantize/quantize.h"

#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define IN "in.gguf"
#define OUT "out.gguf"

static float weights[96];
static buffer file, other;
static weft_error err;

static const toy_tensor tensors[] = {
    {"matrix.weight", WF_F32, 32, 3, weights, 384},
    {"odd.weight", WF_F32, 48, 2, weights, 384},
    {"vector.weight", WF_F32, 96, 1, weights, 384},
    {"position_embd.weight", WF_F32, 32, 3, weights, 384},
};

static void save_input(void) {
    put_header(&file, 4, 3);
    put_key(&file, "general.alignment", 4, &(uint32_t){8}, 4);
    put_key(&file, "general.file_type", 4, &(uint32_t){0}, 4);
    put_key(&file, "custom", 11, &(int64_t){-(1LL << 40)}, 8);
    put_tensors(&file, tensors, 4, 8);
    save(IN, file.bytes, file.n_bytes);
}

static int enter_with_input(void **state) {
    if (enter_scratch(state) != 0) return -1;
    for (size_t i = 0; i < WF_COUNT(weights); i++) weights[i] = (float)((int)(i * i % 101) - 50) / 7;
    save_input();
    return 0;
}

static weft_status quantize(const char *input, const char *output, const char *type) {
    return wf_quantize(&(wf_quantize_options){input, output, type, .n_threads = 2}, &err);
}

static void assert_same_files(const char *a, const char *b) {
    load(&file, a);
    load(&other, b);
    assert_int_equal(file.n_bytes, other.n_bytes);
    assert_memory_equal(file.bytes, other.bytes, file.n_bytes);
}

static void each_tensor_gets_its_type_and_keys_are_kept(void **state) {
    (void)state;
    assert_ok(quantize(IN, OUT, "q8_0"));
    wf_source *source = open_source(OUT);
    const wf_type types[] = {WF_Q8_0, WF_F16, WF_F32, WF_F32};
    for (size_t i = 0; i < WF_COUNT(tensors); i++) {
        wf_encode(other.bytes, weights, NULL, types[i], 96);
        assert_tensor(source, &(toy_tensor){tensors[i].name, types[i], tensors[i].n_cols, tensors[i].n_rows,
                                            other.bytes, wf_type_bytes(types[i], 96)});
    }
    assert_int_equal(int_key(source, "custom"), -(1LL << 40));
    assert_int_equal(int_key(source, "general.file_type"), 7);
    assert_int_equal(int_key(source, "general.quantization_version"), 2);
    wf_source_free(source);
    assert_int_equal(count_scratch_files(), 2);
}

static void the_host_rounding_mode_changes_nothing(void **state) {
    (void)state;
    weights[48] = 0x1.1p-24F; // an F16 denormal, which is rounded by an addition
    save_input();
    assert_ok(quantize(IN, OUT, "Q8_0"));
    fesetround(FE_UPWARD);
    const weft_status status = quantize(IN, "upward.gguf", "Q8_0");
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_int_equal(mode, FE_UPWARD);
    assert_same_files(OUT, "upward.gguf");
}

static void a_folder_keeps_its_values(void **state) {
    (void)state;
    const char *const folders[] = {WEFT_FIXTURES "/tiny-gpt2", WEFT_FIXTURES "/tiny-llama"};
    for (size_t f = 0; f < WF_COUNT(folders); f++) {
        assert_ok(quantize(folders[f], OUT, "F32"));
        wf_source *folder = open_source(folders[f]), *written = open_source(OUT);
        assert_int_equal(wf_source_tensor_count(written), wf_source_tensor_count(folder));
        for (size_t i = 0; i < wf_source_tensor_count(folder); i++) {
            const wf_tensor *t = wf_source_tensor(folder, i);
            const size_t n_bytes = t->n_rows * t->row_bytes;
            void *scratch = malloc(n_bytes);
            assert_tensor(written, &(toy_tensor){t->name, t->type, t->n_cols, t->n_rows,
                                                 wf_tensor_rows(t, 0, t->n_rows, scratch), n_bytes});
            free(scratch);
        }
        assert_true(wf_metadata_has(wf_source_metadata(written), "tokenizer.ggml.tokens"));
        wf_source_free(written);
        wf_source_free(folder);
    }
}

static void a_tensor_of_many_batches_keeps_its_order(void **state) {
    (void)state;
    enum { N_COLS = 1000, N_ROWS = 4500, N_VALUES = N_COLS * N_ROWS };
    put_header(&file, 1, 0);
    put_tensors(&file, &(toy_tensor){"large.weight", WF_F32, N_COLS, N_ROWS, "", 0}, 1, 32);
    const size_t n_header = file.n_bytes / sizeof(float);
    static float content[32 + N_VALUES];
    memcpy(content, file.bytes, file.n_bytes);
    for (size_t i = 0; i < N_VALUES; i++) content[n_header + i] = (float)i;
    save(IN, content, (n_header + N_VALUES) * sizeof(float));
    assert_ok(quantize(IN, OUT, "F32"));
    wf_source *source = open_source(OUT);
    const void *rows = wf_tensor_rows(wf_source_tensor(source, 0), 0, N_ROWS, NULL);
    assert_int_equal(memcmp(rows, content + n_header, N_VALUES * sizeof(float)), 0);
    wf_source_free(source);
}

static void parts_become_one_file(void **state) {
    (void)state;
    const char *const paths[] = {"in-00001-of-00002.gguf", "in-00002-of-00002.gguf"};
    for (uint16_t i = 0; i < 2; i++) {
        put_header(&file, 2, 3);
        put_split_keys(&file, i, 2, 4);
        put_tensors(&file, tensors + 2 * (size_t)i, 2, 32);
        save(paths[i], file.bytes, file.n_bytes);
    }
    assert_ok(quantize(paths[0], OUT, "F32"));
    wf_source *source = open_source(OUT);
    for (size_t i = 0; i < WF_COUNT(tensors); i++) assert_tensor(source, &tensors[i]);
    assert_false(wf_metadata_has(wf_source_metadata(source), "split.count"));
    wf_source_free(source);
}

static void requantizing_needs_permission(void **state) {
    (void)state;
    assert_ok(quantize(IN, OUT, "Q8_0"));
    assert_fails(quantize(OUT, "again.gguf", "F16"), WEFT_BAD_ARGUMENT,
                 "'matrix.weight' is already quantized");
    assert_ok(wf_quantize(&(wf_quantize_options){OUT, "again.gguf", "Q8_0", .allow_requantize = true}, &err));
    assert_same_files(OUT, "again.gguf");
}

static bool stop_halfway(void *user, uint64_t done, uint64_t total) {
    (void)user;
    return 2 * done < total;
}

static weft_status quantize_with_room_for(rlim_t n_bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){n_bytes, limit.rlim_max}), 0);
    const weft_status status = quantize(IN, OUT, "F32");
    setrlimit(RLIMIT_FSIZE, &limit);
    return status;
}

static void a_failure_leaves_the_folder_as_it_was(void **state) {
    (void)state;
    save_text(OUT, "earlier");
    save_text("copy", "earlier");
    assert_fails(quantize(IN, OUT, "Q9"), WEFT_BAD_ARGUMENT, "'Q9'");
    assert_fails(quantize(IN, "absent/" OUT, "F16"), WEFT_IO, "absent/" OUT ": cannot write");
    assert_fails(quantize(IN, ".", "F16"), WEFT_IO, "it is a folder");
    assert_fails(wf_quantize(&(wf_quantize_options){IN, OUT, "F16", .progress = stop_halfway}, &err),
                 WEFT_CANCELLED, OUT);
    assert_fails(quantize_with_room_for(1000), WEFT_IO, OUT ": cannot write");
    weights[95] = 1e5F;
    save_input();
    assert_fails(quantize(IN, OUT, "Q8_0"), WEFT_UNSUPPORTED, "'odd.weight' holds a value too large for F16");
    weights[95] = NAN;
    save_input();
    assert_fails(quantize(IN, OUT, "F32"), WEFT_BAD_MODEL, "'matrix.weight' holds a NaN");
    assert_same_files(OUT, "copy");
    assert_int_equal(count_scratch_files(), 3);
}

#define input_test(test) cmocka_unit_test_setup_teardown(test, enter_with_input, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        input_test(each_tensor_gets_its_type_and_keys_are_kept),
        input_test(the_host_rounding_mode_changes_nothing),
        input_test(a_folder_keeps_its_values),
        input_test(a_tensor_of_many_batches_keeps_its_order),
        input_test(parts_become_one_file),
        input_test(requantizing_needs_permission),
        input_test(a_failure_leaves_the_folder_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
