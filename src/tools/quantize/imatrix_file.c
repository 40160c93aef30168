#include "tools/quantize/imatrix_file.h"

#include "format/entry.h"
#include "format/gguf/write.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SUMS ".in_sum2"
#define COUNTS ".counts"
#define NOT_AN_IMATRIX "it is not an importance matrix; `weft imatrix` makes one"

static weft_status add_sums(wf_metadata *out, wf_string matrix, const uint8_t *sums, size_t n,
                            weft_error *err) {
    char name[WF_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)matrix.n_bytes, matrix.bytes);
    for (size_t i = 0; i < n; i++) {
        float sum;
        memcpy(&sum, sums + i * sizeof sum, sizeof sum);
        if (!isfinite(sum) || sum < 0)
            return wf_fail(err, WEFT_BAD_MODEL, "the entry for '%s' holds a negative, infinite or NaN value",
                           name);
    }
    return wf_metadata_set(out, &(wf_entry){name, WF_VALUE_F32, true, n, sums}, err);
}

// Only the ratios within a matrix matter, so the counts of inputs are not read.
static weft_status read_gguf(wf_metadata *out, const wf_source *source, weft_error *err) {
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        const wf_tensor *t = wf_source_tensor(source, i);
        if (!wf_name_ends_with(t->name, SUMS)) continue;
        if (t->type != WF_F32)
            return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' is %s, expected F32", t->name,
                           wf_type_name(t->type));
        const wf_string matrix = {t->name, strlen(t->name) - strlen(SUMS)};
        WF_TRY(add_sums(out, matrix, wf_tensor_rows(t, 0, t->n_rows, NULL), t->n_rows * t->n_cols, err));
    }
    return wf_metadata_count(out) ? WEFT_OK : wf_fail(err, WEFT_BAD_MODEL, NOT_AN_IMATRIX);
}

// Moves past `n_bytes`, which then lie before `*at`.
static weft_status skip(size_t *at, wf_file file, uint64_t n_bytes, weft_error *err) {
    if (n_bytes > file.n_bytes - *at) return wf_file_truncated(file, *at + n_bytes, err);
    *at += (size_t)n_bytes;
    return WEFT_OK;
}

static weft_status read_count(uint32_t *out, size_t *at, wf_file file, uint32_t limit, weft_error *err) {
    WF_TRY(skip(at, file, sizeof *out, err));
    memcpy(out, file.bytes + *at - sizeof *out, sizeof *out);
    return *out > 0 && *out < limit ? WEFT_OK : wf_fail(err, WEFT_BAD_MODEL, NOT_AN_IMATRIX);
}

// A count of entries; then for each its name's length, its name, a count of calls, a count of sums, and the
// sums.
static weft_status read_legacy(wf_metadata *out, wf_file file, weft_error *err) {
    size_t at = 0;
    uint32_t n_entries = 0, name_bytes = 0, n_sums = 0;
    WF_TRY(read_count(&n_entries, &at, file, WF_MAX_TENSORS, err));
    for (uint32_t i = 0; i < n_entries; i++) {
        WF_TRY(read_count(&name_bytes, &at, file, WF_NAME_BYTES, err));
        const wf_string matrix = {(const char *)file.bytes + at, name_bytes};
        WF_TRY(skip(&at, file, name_bytes + sizeof(uint32_t), err));
        WF_TRY(read_count(&n_sums, &at, file, INT32_MAX, err));
        const uint8_t *sums = file.bytes + at;
        WF_TRY(skip(&at, file, (uint64_t)n_sums * sizeof(float), err));
        WF_TRY(add_sums(out, matrix, sums, n_sums, err));
    }
    return WEFT_OK;
}

weft_status wf_imatrix_read(wf_metadata *out, const char *path, weft_error *err) {
    wf_file file;
    wf_source *source = NULL;
    weft_status status = wf_file_map(&file, path, err);
    if (status == WEFT_OK) {
        const bool is_gguf = wf_file_has(file, 0, WF_GGUF_SIGNATURE);
        if (!is_gguf) status = read_legacy(out, file, err);
        wf_file_unmap(file);
        if (is_gguf) WF_TRY(wf_source_open(&source, path, err)); // its messages name the file
    }
    if (source) status = read_gguf(out, source, err);
    wf_source_free(source);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", path);
    return status;
}

enum { TENSOR_NAME_BYTES = WF_NAME_BYTES + sizeof SUMS };

static weft_status describe(wf_metadata *m, const wf_imatrix *imatrix, weft_error *err) {
    const wf_string text_name = {imatrix->text_name, strlen(imatrix->text_name)};
    WF_TRY(wf_metadata_set_text(m, "general.type", "imatrix", err));
    WF_TRY(wf_metadata_set_strings(m, "imatrix.datasets", &text_name, 1, err));
    WF_TRY(wf_metadata_set_u32(m, "imatrix.chunk_count", (uint32_t)imatrix->n_chunks, err));
    return wf_metadata_set_u32(m, "imatrix.chunk_size", (uint32_t)imatrix->chunk_tokens, err);
}

// A row of `n` floats for each expert.
static wf_tensor table(char *name, const wf_tensor *matrix, const char *suffix, size_t n) {
    const size_t n_rows = wf_stacked_experts(matrix);
    snprintf(name, TENSOR_NAME_BYTES, "%s%s", matrix->name, suffix);
    return (wf_tensor){name, WF_F32, n_rows > 1 ? 2 : 1, {n, n_rows, 1, 1}, n, n_rows, n * sizeof(float)};
}

static void write_vector(wf_output *out, const double *values, size_t n) {
    for (size_t i = 0; i < n; i++) wf_output_write(out, &(float){(float)values[i]}, sizeof(float));
    wf_output_pad(out, WF_GGUF_ALIGNMENT);
}

weft_status wf_imatrix_write(wf_output *out, const wf_imatrix *imatrix, weft_error *err) {
    const size_t n_tensors = 2 * imatrix->n_entries;
    wf_metadata *m = wf_metadata_new();
    wf_tensor *tensors = calloc(n_tensors, sizeof *tensors);
    char(*names)[TENSOR_NAME_BYTES] = calloc(n_tensors, sizeof *names);
    const weft_status status = m && tensors && names ? describe(m, imatrix, err)
                                                     : wf_fail_memory(err, "writing an importance matrix");
    if (status == WEFT_OK) {
        for (size_t i = 0; i < n_tensors; i++) {
            const wf_tensor *matrix = imatrix->entries[i / 2].matrix;
            tensors[i] =
                i % 2 ? table(names[i], matrix, COUNTS, 1) : table(names[i], matrix, SUMS, matrix->n_cols);
        }
        wf_gguf_write_header(out, m, tensors, n_tensors);
        for (const wf_imatrix_entry *e = imatrix->entries; e < imatrix->entries + imatrix->n_entries; e++) {
            write_vector(out, e->sums, wf_stacked_experts(e->matrix) * e->matrix->n_cols);
            write_vector(out, e->counts, wf_stacked_experts(e->matrix));
        }
    }
    free(names);
    free(tensors);
    wf_metadata_free(m);
    return status;
}
