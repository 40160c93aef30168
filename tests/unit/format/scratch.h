// A scratch folder as each test's working directory, and files built byte by byte.
#pragma once

#include "format/source.h"
#include "unit.h"

int enter_scratch(void **state);
int leave_scratch(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

typedef struct {
    uint8_t bytes[1 << 16];
    size_t n_bytes;
} buffer;

void put(buffer *b, const void *bytes, size_t n_bytes);
void put_u32(buffer *b, uint32_t value);
void put_u64(buffer *b, uint64_t value);
void put_string(buffer *b, const char *text);

// A GGUF file is a header, its keys, then its tensors.
void put_header(buffer *b, uint64_t n_tensors, uint64_t n_keys);
void put_key(buffer *b, const char *key, uint32_t kind, const void *value, size_t n_bytes);
void put_split_keys(buffer *b, uint16_t index, uint16_t n_parts, int32_t n_tensors); // three of them

typedef struct {
    const char *name;
    uint32_t type;
    uint64_t n_cols, n_rows;
    const void *data;
    size_t n_bytes;
} toy_tensor;

// The last tensor gets no padding.
void put_tensors(buffer *b, const toy_tensor *tensors, size_t n_tensors, size_t alignment);
void put_padding(buffer *b, size_t alignment);

void save(const char *path, const void *bytes, size_t n_bytes);
void save_text(const char *path, const char *text);
void load(buffer *b, const char *path);
size_t count_scratch_files(void);

wf_source *open_source(const char *path);
// The message must also start with the path.
void assert_refused(const char *path, weft_status status, const char *words);
void assert_tensor(const wf_source *source, const toy_tensor *expected);
int64_t int_key(const wf_source *source, const char *key);
