// Every count and size in the fixtures' headers and configs takes absurd values in turn. Each must be refused
// as a bad model, within 1 GiB and 5 seconds.
#include "base/size.h"
#include "caps.h"
#include "format/entry.h"
#include "format/gguf/write.h"
#include "format/tensor.h"
#include "gguf_fields.h"
#include "scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#define GGUF "model.gguf"
#define WEIGHTS "model.safetensors"

static const int64_t ABSURD[] = {
    INT32_MAX, INT64_C(1) << 31, INT64_C(1) << 32, INT64_C(1) << 40, INT64_MAX, INT64_MIN, -1};

static weft_error err;
static size_t n_refused;

static weft_status open_model(const char *path) {
    const weft_model_options options = {.size = sizeof options, .n_threads = 1, .numa = "off"};
    weft_model *model = NULL;
    cap_cpu_seconds(5);
    const weft_status status = weft_model_open(&model, path, &options, &err);
    weft_model_free(model);
    return status;
}

static void expect_refusal(const char *path, const char *what, int64_t value) {
    const weft_status status = open_model(path);
    if (status != WEFT_BAD_MODEL && status != WEFT_UNSUPPORTED)
        fail_msg("%s of %" PRId64 ": %s", what, value, status == WEFT_OK ? "accepted" : err.message);
    n_refused++;
}

static void expect_words(const char *const *words, const char *what) {
    while (*words && !strstr(err.message, *words)) words++;
    if (!*words) fail_msg("\"%s\" does not explain %s", err.message, what);
}

static bool has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts)) parts++;
    return *parts != NULL;
}

static void for_each_fixture(void (*visit)(const char *folder)) {
    glob_t found;
    assert_int_equal(glob(WEFT_FIXTURES "/tiny-*", 0, NULL, &found), 0);
    assert_int_equal(glob(WEFT_FIXTURES "/encoders/*/", GLOB_APPEND, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) visit(found.gl_pathv[i]);
    globfree(&found);
}

// GGUF

// The folder's keys and tensors, with integers of 64 bits and weights of zero.
static void convert(const char *folder) {
    wf_source *source = open_source(folder);
    const wf_metadata *keys = wf_source_metadata(source);
    wf_metadata *wide = wf_metadata_new();
    for (size_t i = 0; i < wf_metadata_count(keys); i++) {
        wf_entry e = *wf_metadata_entry(keys, i);
        int64_t value = 0;
        if (wf_metadata_int(keys, e.key, &value, NULL) == WEFT_OK)
            e = (wf_entry){e.key, WF_VALUE_I64, false, 1, &value};
        assert_ok(wf_metadata_set(wide, &e, &err));
    }
    wf_tensor tensors[128];
    size_t n_tensors = wf_source_tensor_count(source), n_bytes = 0;
    assert_true(n_tensors <= WF_COUNT(tensors));
    for (size_t i = 0; i < n_tensors; i++) {
        tensors[i] = *wf_source_tensor(source, i);
        n_bytes += wf_round_up(wf_tensor_bytes(&tensors[i]), 32);
    }
    wf_output out;
    assert_ok(wf_output_open(&out, GGUF, &err));
    wf_gguf_write_header(&out, wide, tensors, n_tensors);
    n_bytes += out.n_bytes;
    assert_ok(wf_output_close(&out, WEFT_OK, &err));
    assert_int_equal(truncate(GGUF, (off_t)n_bytes), 0);
    wf_metadata_free(wide);
    wf_source_free(source);
    assert_ok(open_model(GGUF));
}

static void overwrite(int file, size_t at, const void *bytes, size_t n_bytes) {
    assert_int_equal(pwrite(file, bytes, n_bytes, (off_t)at), n_bytes);
}

static void change_gguf_fields(const char *folder, bool changes_keys) {
    // Ids, which may say "none", and numbers that nothing is sized by.
    static const char *const NO_SIZES[] = {"general.", "_token_id", "token_type_count", ".vocab_size", NULL};
    static const char *const CAUSES[] = {"limit", "truncated", "damaged", "unknown", NULL};
    static uint8_t header[1 << 16];
    static gguf_fields found;
    convert(folder);
    const int file = open(GGUF, O_RDWR);
    assert_true(file >= 0);
    find_fields(&found, header, (size_t)read(file, header, sizeof header));
    for (const field *f = found.fields; f < found.fields + found.n_fields; f++) {
        if (f->role == FIELD_OTHER || f->role == FIELD_ELEMENT || changes_keys != (f->role == FIELD_INTEGER))
            continue;
        char name[256] = "a count";
        if (f->record) snprintf(name, sizeof name, "%.*s", header[f->record], header + f->record + 8);
        if (changes_keys && has_any(name, NO_SIZES)) continue;
        for (size_t i = 0; i < WF_COUNT(ABSURD); i++) {
            if (f->n_bytes == 4 && (uint32_t)ABSURD[i] == 0) continue;
            overwrite(file, f->at, &ABSURD[i], f->n_bytes);
            expect_refusal(GGUF, name, ABSURD[i]);
            if (!strstr(err.message, name))
                expect_words(changes_keys ? (const char *[]){NULL} : CAUSES, name);
        }
        overwrite(file, f->at, header + f->at, f->n_bytes);
    }
    close(file);
}

static void change_gguf_keys(const char *folder) { change_gguf_fields(folder, true); }

static void in_gguf_keys(void **state) {
    (void)state;
    n_refused = 0;
    for_each_fixture(change_gguf_keys);
    assert_true(n_refused > 1500);
}

static void in_the_structure_of_gguf(void **state) {
    (void)state;
    n_refused = 0;
    change_gguf_fields(WEFT_FIXTURES "/tiny-qwen3-moe", false);
    assert_true(n_refused > 1500);
}

// Folders

static json_t *document;
static void (*save_document)(void);

static void link_files(const char *folder) {
    char pattern[WF_PATH_BYTES];
    glob_t found = {0};
    glob("*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) assert_int_equal(unlink(found.gl_pathv[i]), 0);
    globfree(&found);
    assert_ok(wf_path_join(pattern, folder, "*", &err));
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_int_equal(symlink(found.gl_pathv[i], strrchr(found.gl_pathv[i], '/') + 1), 0);
    globfree(&found);
}

// An integer in the document, with the key that it is under.
typedef struct {
    json_t *parent;
    const char *key;
    size_t index; // if the parent is an array
} place;

static void save_with(place at, json_t *value) {
    assert_int_equal(json_is_array(at.parent) ? json_array_set_new(at.parent, at.index, value)
                                              : json_object_set_new(at.parent, at.key, value),
                     0);
    save_document();
}

static void for_each_integer(json_t *value, place at, void (*change)(place)) {
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach(value, key, inner) { for_each_integer(inner, (place){value, key, 0}, change); }
    for (size_t i = 0; i < json_array_size(value); i++)
        for_each_integer(json_array_get(value, i), (place){value, at.key, i}, change);
    if (!json_is_integer(value)) return;
    json_incref(value);
    change(at);
    save_with(at, value);
}

static void change_setting(place at) {
    static const char *const NO_SIZES[] = {"rope_theta", "rotary_emb_base", "query_pre_attn_scalar",
                                           "no_rope_layers", NULL};
    if (has_any(at.key, NO_SIZES)) return;
    save_with(at, json_string("no number"));
    if (open_model(".") == WEFT_OK) return; // nothing depends on it
    for (size_t i = 0; i < WF_COUNT(ABSURD); i++) {
        save_with(at, json_integer(ABSURD[i]));
        expect_refusal(".", at.key, ABSURD[i]);
        expect_words((const char *[]){at.key, NULL}, at.key);
    }
}

static void change_tensor(place at) {
    for (size_t i = 0; i < WF_COUNT(ABSURD); i++) {
        save_with(at, json_integer(ABSURD[i]));
        expect_refusal(".", at.key, ABSURD[i]);
        expect_words((const char *[]){WEIGHTS ": tensor '", WEIGHTS ": the file is truncated", NULL}, at.key);
    }
}

static void save_config(void) {
    static char text[1 << 14];
    save("config.json", text, json_dumpb(document, text, sizeof text, JSON_COMPACT));
}

static void save_weights(void) {
    static buffer b;
    const uint64_t n_bytes = json_dumpb(document, (char *)b.bytes + 8, sizeof b.bytes - 8, JSON_COMPACT);
    memcpy(b.bytes, &n_bytes, 8);
    save(WEIGHTS, b.bytes, 8 + n_bytes);
    assert_int_equal(truncate(WEIGHTS, 1 << 20), 0);
}

static void change_config(const char *folder) {
    link_files(folder);
    assert_ok(open_model("."));
    document = json_load_file("config.json", 0, NULL);
    save_document = save_config;
    for_each_integer(document, (place){0}, change_setting);
    json_decref(document);
}

static void in_configs(void **state) {
    (void)state;
    n_refused = 0;
    for_each_fixture(change_config);
    assert_true(n_refused > 1500);
}

static void in_safetensors(void **state) {
    (void)state;
    link_files(WEFT_FIXTURES "/tiny-gpt-oss-mxfp4");
    FILE *stream = fopen(WEIGHTS, "rb");
    assert_true(stream && fseek(stream, 8, SEEK_SET) == 0);
    document = json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL);
    fclose(stream);
    save_document = save_weights;
    n_refused = 0;
    for_each_integer(document, (place){0}, change_tensor);
    assert_true(n_refused > 500);

    save_weights();
    assert_ok(open_model("."));
    const int file = open(WEIGHTS, O_RDWR);
    assert_true(file >= 0);
    for (size_t i = 0; i < WF_COUNT(ABSURD); i++) {
        overwrite(file, 0, &ABSURD[i], 8);
        assert_fails(open_model("."), WEFT_BAD_MODEL, "the limit is 100000000");
    }
    close(file);
    json_decref(document);
}

static int set_cap(void **state) {
    (void)state;
    cap_address_space(1 << 30);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(in_gguf_keys),
        scratch_test(in_the_structure_of_gguf),
        scratch_test(in_configs),
        scratch_test(in_safetensors),
    };
    return cmocka_run_group_tests(tests, set_cap, NULL);
}
