#include "base/size.h"
#include "scratch.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOY "toy.gguf"
#define PART(number) "toy-0000" #number "-of-00003.gguf"

static uint8_t weights[2048];
static buffer file;

static const toy_tensor tensors[] = {
    {"matrix.weight", WF_Q8_0, 32, 3, weights, 3 * 34},
    {"odd.weight", WF_F32, 172, 2, weights + 1, 172 * 2 * 4},
    {"last.bias", WF_F32, 9, 1, weights + 2, 36},
};

static void build_toy(size_t n_tensors, uint32_t alignment) {
    put_header(&file, n_tensors, 6);
    put_key(&file, "general.alignment", 4, &alignment, 4);
    put_key(&file, "small", 1, &(int8_t){-5}, 1);
    put_key(&file, "double", 12, &(double){0.1}, 8);
    put_key(&file, "text", 8, "\2\0\0\0\0\0\0\0hi", 10);
    put_key(&file, "words", 9, &(uint32_t){8}, 4);
    put_u64(&file, 2);
    put_string(&file, "");
    put_string(&file, "two");
    put_key(&file, "ids", 9, &(uint32_t){5}, 4);
    put_u64(&file, 2);
    put(&file, (int32_t[]){7, -7}, 8);
    put_tensors(&file, tensors, n_tensors, alignment);
}

static void save_file(const char *path) { save(path, file.bytes, file.n_bytes); }

static void assert_whole(const char *path) {
    wf_source *source = open_source(path);
    assert_int_equal(wf_source_tensor_count(source), 3);
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(wf_source_tensor(source, i)->name, tensors[i].name);
        assert_tensor(source, &tensors[i]);
    }
    assert_null(wf_source_find(source, "matrix"));
    wf_source_free(source);
}

static void any_alignment_loads_with_or_without_padding(void **state) {
    (void)state;
    const uint32_t alignments[] = {1, 8, 24, 32, 64, 4096};
    for (size_t i = 0; i < WF_COUNT(alignments); i++) {
        build_toy(3, alignments[i]);
        save_file(TOY);
        assert_whole(TOY);
        put_padding(&file, alignments[i]);
        file.bytes[4] = 2; // the older version
        save_file(TOY);
        assert_whole(TOY);
    }
}

static void a_file_of_keys_alone_gives_its_values(void **state) {
    (void)state;
    build_toy(0, 32);
    save_file(TOY);
    wf_source *source = open_source(TOY);
    const wf_metadata *m = wf_source_metadata(source);
    weft_error err;
    double number = 0;
    const char *text = "";
    const wf_string *words = NULL;
    const int32_t *ids = NULL;
    size_t n = 0;
    assert_int_equal(int_key(source, "small"), -5);
    assert_ok(wf_metadata_float(m, "double", &number, &err));
    assert_true(number == 0.1);
    assert_ok(wf_metadata_text(m, "text", &text, &err));
    assert_string_equal(text, "hi");
    assert_ok(wf_metadata_strings(m, "words", &words, &n, &err));
    assert_true(n == 2 && words[0].n_bytes == 0 && words[1].n_bytes == 3);
    assert_memory_equal(words[1].bytes, "two", 3);
    assert_ok(wf_metadata_ints(m, "ids", &ids, &n, &err));
    assert_true(n == 2 && ids[0] == 7 && ids[1] == -7);
    assert_fails(wf_metadata_float(m, "ids", &number, &err), WEFT_BAD_MODEL, "'ids' holds an array of int32");
    assert_fails(wf_metadata_text(m, "small", &text, &err), WEFT_BAD_MODEL, "'small' holds one int8");
    assert_fails(wf_metadata_text(m, "absent", &text, &err), WEFT_BAD_MODEL, "'absent' is missing");
    assert_null(wf_source_find(source, "any"));
    wf_source_free(source);
}

static void every_truncation_is_diagnosed(void **state) {
    (void)state;
    build_toy(3, 32);
    char words[200];
    for (size_t n = 1; n < file.n_bytes; n++) {
        save(TOY, file.bytes, n);
        snprintf(words, sizeof words, "truncated: it has %zu bytes and needs at least", n);
        assert_refused(TOY, WEFT_BAD_MODEL, words);
    }
    save(TOY, file.bytes, file.n_bytes - 1000);
    snprintf(words, sizeof words, "%zu; the download or copy was probably cut short; download it again",
             file.n_bytes);
    assert_refused(TOY, WEFT_BAD_MODEL, words);
}

static void a_corrupted_byte_is_refused_or_harmless(void **state) {
    (void)state;
    build_toy(3, 32);
    const uint8_t flips[] = {0x01, 0x08, 0x80, 0xFF};
    for (size_t i = 0; i < 400 * WF_COUNT(flips); i++) {
        file.bytes[i / 4] ^= flips[i % 4];
        save_file(TOY);
        wf_source *source = NULL;
        const weft_status status = wf_source_open(&source, TOY, NULL);
        assert_true(status == WEFT_OK || status == WEFT_BAD_MODEL || status == WEFT_UNSUPPORTED);
        for (size_t k = 0; source && k < wf_source_tensor_count(source); k++) {
            const wf_tensor *t = wf_source_tensor(source, k);
            const uint8_t *rows = wf_tensor_rows(t, 0, t->n_rows, NULL);
            const size_t n_bytes = t->n_rows * t->row_bytes;
            bool in_file = false;
            for (size_t at = 0; !in_file && at + n_bytes <= file.n_bytes; at++)
                in_file = memcmp(file.bytes + at, rows, n_bytes) == 0;
            assert_true(in_file);
        }
        wf_source_free(source);
        file.bytes[i / 4] ^= flips[i % 4];
    }
}

static void bad_fields_are_named(void **state) {
    (void)state;
    static const struct {
        const char *after; // the field lies `skip` bytes after this text
        size_t skip, n_bytes;
        uint64_t value;
        weft_status status;
        const char *words;
    } cases[] = {
        {"GGUF", 0, 4, 1, WEFT_UNSUPPORTED, "version 1"},
        {"GGUF", 0, 4, 4, WEFT_UNSUPPORTED, "version 4"},
        {"GGUF", 0, 4, 0x03000000, WEFT_UNSUPPORTED, "big-endian"},
        {"GGUF", 4, 8, UINT64_MAX, WEFT_BAD_MODEL, "tensors at byte 8 is over the limit"},
        {"GGUF", 12, 8, 1ULL << 40, WEFT_BAD_MODEL, "keys at byte 16 is over the limit"},
        {"general.alignment", 4, 4, 0, WEFT_BAD_MODEL, "general.alignment is 0"},
        {"small", 0, 4, 13, WEFT_BAD_MODEL, "'small' has the unknown value type 13"},
        {"text", 4, 8, UINT64_MAX, WEFT_BAD_MODEL, "bytes in a string"},
        {"words", 4, 4, 9, WEFT_UNSUPPORTED, "nested arrays"},
        {"words", 8, 8, 1ULL << 61, WEFT_BAD_MODEL, "array values"},
        {"odd.weight", 0, 4, 5, WEFT_BAD_MODEL, "'odd.weight' has 5 dimensions"},
        {"odd.weight", 4, 8, 0, WEFT_BAD_MODEL, "'odd.weight' has a dimension of 0"},
        {"odd.weight", 12, 8, 1ULL << 62, WEFT_BAD_MODEL, "'odd.weight' is impossibly large"},
        {"odd.weight", 20, 4, WF_Q8_0, WEFT_BAD_MODEL, "'odd.weight' has rows of 172 values"},
        {"odd.weight", 20, 4, 31, WEFT_UNSUPPORTED, "'odd.weight' has the weight type Q4_0_4_4"},
        {"odd.weight", 20, 4, 33, WEFT_UNSUPPORTED, "Q4_0_8_8, which GGUF has retired; use the model's Q4_0"},
        {"odd.weight", 20, 4, 36, WEFT_UNSUPPORTED, "retired; use the model's IQ4_NL file"},
        {"odd.weight", 20, 4, 34, WEFT_UNSUPPORTED, "TQ1_0, which is not supported; use the model's Q4_K_M"},
        {"odd.weight", 20, 4, 999, WEFT_UNSUPPORTED, "'odd.weight' has the unknown weight type 999"},
        {"odd.weight", 24, 8, 130, WEFT_BAD_MODEL, "'odd.weight' has the impossible offset 130"},
        {"odd.weight", 24, 8, UINT64_MAX - 31, WEFT_BAD_MODEL, "impossible offset"},
        {"odd.weight", 24, 8, 96, WEFT_BAD_MODEL, "'matrix.weight' and 'odd.weight' overlap"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        build_toy(3, 32);
        const size_t length = strlen(cases[i].after);
        uint8_t *at = file.bytes;
        while (memcmp(at, cases[i].after, length) != 0) at++;
        memcpy(at + length + cases[i].skip, &cases[i].value, cases[i].n_bytes);
        save_file(TOY);
        assert_refused(TOY, cases[i].status, cases[i].words);
    }
}

static void repeated_names_are_refused(void **state) {
    (void)state;
    put_header(&file, 2, 0);
    put_tensors(&file, (toy_tensor[]){tensors[2], tensors[2]}, 2, 32);
    save_file(TOY);
    assert_refused(TOY, WEFT_BAD_MODEL, "tensor 'last.bias' appears twice");
    put_header(&file, 0, 2);
    for (int i = 0; i < 2; i++) put_key(&file, "flag", 7, "", 1);
    save_file(TOY);
    assert_refused(TOY, WEFT_BAD_MODEL, "key 'flag' appears twice");
}

static void other_files_are_called_what_they_are(void **state) {
    (void)state;
    assert_refused(TOY, WEFT_IO, "No such file");
    assert_int_equal(mkfifo(TOY, 0600), 0);
    assert_refused(TOY, WEFT_IO, "not a regular file");
    static const struct {
        const char *text;
        weft_status status;
        const char *words;
    } cases[] = {
        {"", WEFT_BAD_MODEL, "empty"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", WEFT_BAD_MODEL,
         "git lfs pull"},
        {"\n <!DOCTYPE html>", WEFT_BAD_MODEL, "HTML"},
        {"{\"error\": 404}", WEFT_BAD_MODEL, "JSON"},
        {"tjgg\3", WEFT_UNSUPPORTED, "GGML"},
        {"PK\3\4", WEFT_UNSUPPORTED, "PyTorch"},
        {"Entry not found", WEFT_BAD_MODEL, "not a GGUF file"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        save_text(TOY, cases[i].text);
        assert_refused(TOY, cases[i].status, cases[i].words);
    }
    assert_refused(WEFT_FIXTURES "/tiny-gpt2/model.safetensors", WEFT_UNSUPPORTED, "is a safetensors file");
    assert_refused(".", WEFT_BAD_MODEL, "no config.json; pass a GGUF file, such as its '" TOY "'");
}

// The first part may hold keys alone.
static void save_parts(buffer *joined, size_t n_in_first, int32_t n_declared) {
    const char *const paths[] = {PART(1), PART(2), PART(3)};
    const size_t starts[] = {0, n_in_first, 2, 3};
    joined->n_bytes = 0;
    for (uint16_t i = 0; i < 3; i++) {
        put_header(&file, starts[i + 1] - starts[i], 3);
        put_split_keys(&file, i, 3, n_declared);
        put_tensors(&file, tensors + starts[i], starts[i + 1] - starts[i], 32);
        put_padding(&file, 32);
        save_file(paths[i]);
        put(joined, file.bytes, file.n_bytes);
    }
}

static void split_files(void **state) {
    (void)state;
    buffer joined;
    for (size_t n_in_first = 0; n_in_first < 2; n_in_first++) {
        save_parts(&joined, n_in_first, 3);
        assert_whole(PART(1));
        assert_refused(PART(2), WEFT_BAD_MODEL, "pass the first, '" PART(1) "'");
        save(TOY, joined.bytes, joined.n_bytes);
        assert_refused(TOY, WEFT_BAD_MODEL, "keep the 3 parts separate and pass the first");
    }
    assert_int_equal(truncate(PART(3), 40), 0);
    assert_refused(PART(1), WEFT_BAD_MODEL, PART(3) "': the file is truncated");
    assert_int_equal(rename(PART(2), PART(3)), 0);
    assert_refused(PART(1), WEFT_IO, "part 2 of 3 is missing: download '" PART(2) "'");
    save_parts(&joined, 1, 4);
    assert_refused(PART(1), WEFT_BAD_MODEL, "hold 3 tensors, expected 4");
    assert_int_equal(rename(PART(3), PART(2)), 0);
    assert_refused(PART(1), WEFT_BAD_MODEL, "holds part 3 of 3, expected part 2");
    assert_int_equal(rename(PART(1), TOY), 0);
    assert_refused(TOY, WEFT_BAD_MODEL, "under their original names");
}

int main(void) {
    for (size_t i = 0; i < sizeof weights; i++) weights[i] = (uint8_t)(i * 7 + i / 256);
    const struct CMUnitTest tests[] = {
        scratch_test(any_alignment_loads_with_or_without_padding),
        scratch_test(a_file_of_keys_alone_gives_its_values),
        scratch_test(every_truncation_is_diagnosed),
        scratch_test(a_corrupted_byte_is_refused_or_harmless),
        scratch_test(bad_fields_are_named),
        scratch_test(repeated_names_are_refused),
        scratch_test(other_files_are_called_what_they_are),
        scratch_test(split_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
