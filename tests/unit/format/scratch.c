#include "scratch.h"

#include "base/size.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int enter_scratch(void **state) {
    const char *parent = getenv("TMPDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/weft-format-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(path) || chdir(path) != 0) return -1;
    *state = getcwd(NULL, 0);
    return *state ? 0 : -1;
}

static size_t visit_files(int (*visit)(const char *name)) {
    DIR *listing = opendir(".");
    if (!listing) return SIZE_MAX;
    size_t n_files = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (visit) visit(entry->d_name);
        n_files++;
    }
    closedir(listing);
    return n_files;
}

size_t count_scratch_files(void) { return visit_files(NULL); }

int leave_scratch(void **state) {
    if (chdir(*state) != 0) return -1;
    visit_files(unlink);
    const int failed = chdir("/") != 0 || rmdir(*state) != 0;
    free(*state);
    return failed;
}

void put(buffer *b, const void *bytes, size_t n_bytes) {
    assert_true(n_bytes <= sizeof b->bytes - b->n_bytes);
    memcpy(b->bytes + b->n_bytes, bytes, n_bytes);
    b->n_bytes += n_bytes;
}

void put_u32(buffer *b, uint32_t value) { put(b, &value, sizeof value); }
void put_u64(buffer *b, uint64_t value) { put(b, &value, sizeof value); }

void put_string(buffer *b, const char *text) {
    put_u64(b, strlen(text));
    put(b, text, strlen(text));
}

void put_padding(buffer *b, size_t alignment) {
    while (b->n_bytes % alignment != 0) put(b, "", 1);
}

void put_header(buffer *b, uint64_t n_tensors, uint64_t n_keys) {
    b->n_bytes = 0;
    put(b, "GGUF", 4);
    put_u32(b, 3);
    put_u64(b, n_tensors);
    put_u64(b, n_keys);
}

void put_key(buffer *b, const char *key, uint32_t kind, const void *value, size_t n_bytes) {
    put_string(b, key);
    put_u32(b, kind);
    put(b, value, n_bytes);
}

void put_split_keys(buffer *b, uint16_t index, uint16_t n_parts, int32_t n_tensors) {
    put_key(b, "split.no", 2, &index, sizeof index);
    put_key(b, "split.count", 2, &n_parts, sizeof n_parts);
    put_key(b, "split.tensors.count", 5, &n_tensors, sizeof n_tensors);
}

void put_tensors(buffer *b, const toy_tensor *tensors, size_t n_tensors, size_t alignment) {
    size_t offset = 0;
    for (const toy_tensor *t = tensors; t < tensors + n_tensors; t++) {
        put_string(b, t->name);
        put_u32(b, t->n_rows == 1 ? 1 : 2);
        put_u64(b, t->n_cols);
        if (t->n_rows != 1) put_u64(b, t->n_rows);
        put_u32(b, t->type);
        put_u64(b, offset);
        offset += wf_round_up(t->n_bytes, alignment);
    }
    for (size_t i = 0; i < n_tensors; i++) {
        put_padding(b, alignment);
        put(b, tensors[i].data, tensors[i].n_bytes);
    }
}

void save(const char *path, const void *bytes, size_t n_bytes) {
    unlink(path); // never write through a link to a fixture
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, n_bytes, file), n_bytes);
    assert_int_equal(fclose(file), 0);
}

void save_text(const char *path, const char *text) { save(path, text, strlen(text)); }

void load(buffer *b, const char *path) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    b->n_bytes = fread(b->bytes, 1, sizeof b->bytes, file);
    assert_true(feof(file));
    fclose(file);
}

wf_source *open_source(const char *path) {
    wf_source *source = NULL;
    weft_error err;
    assert_ok(wf_source_open(&source, path, &err));
    return source;
}

void assert_refused(const char *path, weft_status status, const char *words) {
    wf_source *source = NULL;
    weft_error err;
    assert_fails(wf_source_open(&source, path, &err), status, words);
    assert_null(source);
    assert_memory_equal(err.message, path, strlen(path));
    assert_int_equal(wf_source_open(&source, path, NULL), status);
}

void assert_tensor(const wf_source *source, const toy_tensor *expected) {
    const wf_tensor *t = wf_source_find(source, expected->name);
    if (!t) {
        fail_msg("no tensor '%s'", expected->name);
        return;
    }
    assert_int_equal(t->type, expected->type);
    assert_int_equal(t->n_cols, expected->n_cols);
    assert_int_equal(t->n_rows, expected->n_rows);
    assert_int_equal(t->n_rows * t->row_bytes, expected->n_bytes);
    buffer scratch;
    for (size_t run = 1; run <= 5; run += 2) // each pass reads what the one before has released
        for (size_t row = 0; row < t->n_rows; row += run) {
            const size_t n_rows = wf_min(run, t->n_rows - row);
            assert_memory_equal(wf_tensor_rows(t, row, n_rows, scratch.bytes),
                                (const uint8_t *)expected->data + row * t->row_bytes, n_rows * t->row_bytes);
            wf_tensor_release(t, row, n_rows);
        }
}

int64_t int_key(const wf_source *source, const char *key) {
    int64_t value = 0;
    weft_error err;
    assert_ok(wf_metadata_int(wf_source_metadata(source), key, &value, &err));
    return value;
}
