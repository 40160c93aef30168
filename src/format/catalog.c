#include "format/catalog.h"

#include <stdlib.h>
#include <string.h>

weft_status wf_catalog_map(wf_file *out, wf_source *source, const char *path, weft_error *err) {
    if (source->n_files == WF_MAX_FILES)
        return wf_fail(err, WEFT_BAD_MODEL, "the model is in more than %d files", WF_MAX_FILES);
    wf_file *files = realloc(source->files, (source->n_files + 1) * sizeof *files);
    if (!files) return wf_fail_memory(err, "opening the model");
    source->files = files;
    WF_TRY(wf_file_map(out, path, err));
    files[source->n_files++] = *out;
    return WEFT_OK;
}

weft_status wf_catalog_add(wf_source *source, const wf_stored_tensor *tensor, weft_error *err) {
    if (source->n_tensors == WF_MAX_TENSORS)
        return wf_fail(err, WEFT_BAD_MODEL, "the model has more than %d tensors", WF_MAX_TENSORS);
    const size_t name_bytes = strlen(tensor->view.name) + 1;
    if (name_bytes > WF_NAME_BYTES)
        return wf_fail(err, WEFT_BAD_MODEL, "the name of tensor '%.40s...' has more than %d bytes",
                       tensor->view.name, WF_NAME_BYTES - 1);
    if (source->n_tensors == source->capacity) {
        const size_t capacity = 2 * source->capacity + 64;
        wf_stored_tensor *tensors = realloc(source->tensors, capacity * sizeof *tensors);
        if (!tensors) return wf_fail_memory(err, "listing tensors");
        source->tensors = tensors;
        source->capacity = capacity;
    }
    const size_t data_bytes = tensor->data && !tensor->file.bytes ? wf_tensor_bytes(&tensor->view) : 0;
    char *block = malloc(name_bytes + data_bytes);
    wf_piece *pieces = tensor->n_pieces ? calloc(tensor->n_pieces, sizeof *pieces) : NULL;
    if (!block || (tensor->n_pieces && !pieces)) {
        free(block);
        free(pieces);
        return wf_fail_memory(err, "listing tensors");
    }
    wf_stored_tensor *copy = &source->tensors[source->n_tensors++];
    memcpy(copy, tensor, sizeof *copy);
    memcpy(block, tensor->view.name, name_bytes);
    copy->view.name = block;
    copy->pieces = pieces;
    if (data_bytes > 0) copy->data = memcpy(block + name_bytes, tensor->data, data_bytes);
    return WEFT_OK;
}

void wf_catalog_truncate(wf_source *source, size_t n_tensors) {
    while (source->n_tensors > n_tensors) {
        const wf_stored_tensor *t = &source->tensors[--source->n_tensors];
        free((void *)t->view.name);
        free(t->pieces);
        free(t->detached);
    }
}

static const wf_stored_tensor *element(const void *slot) { return *(const wf_stored_tensor *const *)slot; }

static int compare_addresses(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)element(a)->data, y = (uintptr_t)element(b)->data;
    return (x > y) - (x < y);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(element(a)->view.name, element(b)->view.name);
}

weft_status wf_catalog_index(wf_source *source, weft_error *err) {
    const size_t n = source->n_tensors;
    const wf_stored_tensor **sorted = source->by_name = calloc(n + 1, sizeof(const wf_stored_tensor *));
    if (!sorted) return wf_fail_memory(err, "listing tensors");
    for (size_t i = 0; i < n; i++) sorted[i] = &source->tensors[i];

    qsort(sorted, n, sizeof(const wf_stored_tensor *), compare_addresses);
    for (size_t i = 1; i < n; i++) // pieces come from tensors that have been checked
        if (!sorted[i - 1]->pieces && (uintptr_t)sorted[i]->data - (uintptr_t)sorted[i - 1]->data <
                                          wf_tensor_bytes(&sorted[i - 1]->view))
            return wf_fail(err, WEFT_BAD_MODEL, "tensors '%s' and '%s' overlap; the file is damaged",
                           sorted[i - 1]->view.name, sorted[i]->view.name);

    qsort(sorted, n, sizeof(const wf_stored_tensor *), compare_names);
    for (size_t i = 1; i < n; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' appears twice", sorted[i]->view.name);
    return WEFT_OK;
}

const wf_tensor *wf_source_find(const wf_source *source, const char *name) {
    const wf_stored_tensor probe = {.view.name = name}, *key = &probe;
    const void *slot =
        bsearch(&key, source->by_name, source->n_tensors, sizeof(const wf_stored_tensor *), compare_names);
    return slot ? &element(slot)->view : NULL;
}

const wf_metadata *wf_source_metadata(const wf_source *source) { return source->metadata; }
const char *wf_source_note(const wf_source *source) { return *source->note ? source->note : NULL; }
size_t wf_source_tensor_count(const wf_source *source) { return source->n_tensors; }
const wf_tensor *wf_source_tensor(const wf_source *source, size_t index) {
    return &source->tensors[index].view;
}

void wf_source_free(wf_source *source) {
    if (!source) return;
    wf_catalog_truncate(source, 0);
    for (size_t i = 0; i < source->n_files; i++) wf_file_unmap(source->files[i]);
    wf_metadata_free(source->metadata);
    free(source->by_name);
    free(source->tensors);
    free(source->files);
    free(source);
}
