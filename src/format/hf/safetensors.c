// A file is the length of a JSON header, that header, then the data.
#include "format/hf/safetensors.h"

#include "base/size.h"
#include "format/hf/config.h"
#include "format/json/json.h"

#include <inttypes.h>
#include <string.h>

#define ONE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"

enum { MAX_HEADER_BYTES = 100000000 }; // the format's own limit

typedef struct {
    wf_source *listing, *owner;
    const char *folder;
    wf_tensor_filter filter;
    weft_error *err;
} reader;

static bool read_size(size_t *out, const json_t *array, size_t index) {
    const json_t *value = json_array_get(array, index);
    *out = (size_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static weft_status read_view(wf_stored_tensor *stored, const json_t *description, weft_error *err) {
    wf_tensor *t = &stored->view;
    const char *dtype = json_string_value(json_object_get(description, "dtype"));
    const json_t *shape = json_object_get(description, "shape");
    t->n_dims = json_array_size(shape);
    bool sound = dtype && json_is_array(shape) && t->n_dims <= WF_COUNT(t->dims);
    for (size_t i = 0; sound && i < t->n_dims; i++) sound = read_size(&t->dims[i], shape, t->n_dims - 1 - i);
    if (!sound) return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' has no valid dtype and shape", t->name);
    stored->holds_bytes = strcmp(dtype, "U8") == 0;
    if (!stored->holds_bytes && (!wf_type_parse(&t->type, dtype) || wf_type_block_values(t->type) != 1))
        return wf_fail(err, WEFT_UNSUPPORTED, "tensor '%s' has the weight type %s, which is not supported",
                       t->name, dtype);
    WF_TRY(wf_tensor_measure(t, err));
    if (stored->holds_bytes) t->row_bytes = t->n_cols;
    return WEFT_OK;
}

static bool read_range(size_t *begin, size_t *end, const json_t *description) {
    const json_t *range = json_object_get(description, "data_offsets");
    return read_size(begin, range, 0) && read_size(end, range, 1) && *begin <= *end;
}

static weft_status read_tensors(const reader *r, wf_file file, size_t data_start, json_t *header) {
    const char *name = NULL;
    json_t *description = NULL;
    size_t begin = 0, end = 0, n_needed = data_start;
    json_object_foreach(header, name, description) {
        if (read_range(&begin, &end, description)) n_needed = wf_max(n_needed, data_start + end);
    }
    if (n_needed > file.n_bytes) return wf_file_truncated(file, n_needed, r->err);
    json_object_foreach(header, name, description) {
        if (strcmp(name, "__metadata__") == 0 || r->filter.skips(r->filter.context, name)) continue;
        wf_stored_tensor t = {.view.name = name, .file = file};
        WF_TRY(read_view(&t, description, r->err));
        if (!read_range(&begin, &end, description) || end - begin != wf_tensor_bytes(&t.view))
            return wf_fail(r->err, WEFT_BAD_MODEL,
                           "tensor '%s' has data_offsets that do not span its %zu bytes", name,
                           wf_tensor_bytes(&t.view));
        t.data = file.bytes + data_start + begin;
        WF_TRY(wf_catalog_add(r->listing, &t, r->err));
    }
    return WEFT_OK;
}

static weft_status read_path(const reader *r, const char *path) {
    wf_file file;
    WF_TRY(wf_catalog_map(&file, r->owner, path, r->err));
    uint64_t header_bytes = 0;
    if (file.n_bytes <= sizeof header_bytes) return wf_file_truncated(file, sizeof header_bytes + 2, r->err);
    memcpy(&header_bytes, file.bytes, sizeof header_bytes);
    if (!wf_file_has(file, sizeof header_bytes, "{"))
        return wf_fail(r->err, WEFT_BAD_MODEL, "not a safetensors file; download it again");
    if (header_bytes > MAX_HEADER_BYTES)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "the header states %" PRIu64 " bytes, and the limit is %d; download it again",
                       header_bytes, MAX_HEADER_BYTES);
    const size_t data_start = sizeof header_bytes + header_bytes;
    if (data_start > file.n_bytes) return wf_file_truncated(file, data_start, r->err);
    const wf_file text = {.bytes = file.bytes + sizeof header_bytes, .n_bytes = header_bytes};
    json_t *header;
    WF_TRY(wf_hf_parse(&header, text, WF_JSON_UNIQUE_KEYS, "the header", r->err));
    const weft_status status = read_tensors(r, file, data_start, header);
    json_decref(header);
    return status;
}

static weft_status read_file(const reader *r, const char *name) {
    char path[WF_PATH_BYTES];
    WF_TRY(wf_path_join(path, r->folder, name, r->err));
    const weft_status status = read_path(r, path);
    if (status != WEFT_OK) wf_error_prefix(r->err, "%s", name);
    return status;
}

// `seen` collects the shards' names, as keys.
static weft_status read_shards(const reader *r, json_t *weight_map, json_t *seen) {
    if (json_object_size(weight_map) == 0)
        return wf_fail(r->err, WEFT_BAD_MODEL, INDEX_FILE ": no weight_map");
    const char *tensor = NULL;
    json_t *value = NULL;
    json_object_foreach(weight_map, tensor, value) {
        const char *shard = json_string_value(value);
        if (!shard || strchr(shard, '/'))
            return wf_fail(r->err, WEFT_BAD_MODEL, INDEX_FILE ": tensor '%s' names no file of this folder",
                           tensor);
        if (json_object_get(seen, shard)) continue;
        if (json_object_set(seen, shard, value) != 0) return wf_fail_memory(r->err, "listing shards");
        WF_TRY(read_file(r, shard));
    }
    return WEFT_OK;
}

static weft_status read_sharded(const reader *r) {
    json_t *index = NULL;
    WF_TRY(wf_hf_load_object(&index, r->folder, INDEX_FILE, r->err));
    json_t *seen = json_object();
    const weft_status status = read_shards(r, json_object_get(index, "weight_map"), seen);
    json_decref(seen);
    json_decref(index);
    return status;
}

static weft_status read_folder(const reader *r) {
    if (!wf_folder_lacks(r->folder, ONE_FILE)) return read_file(r, ONE_FILE);
    if (!wf_folder_lacks(r->folder, INDEX_FILE)) return read_sharded(r);
    char other[WF_PATH_BYTES];
    if (wf_folder_find(other, r->folder, ".gguf"))
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "the folder has no " ONE_FILE "; pass a GGUF file, such as its '%s'", other);
    if (wf_folder_find(other, r->folder, ".bin") && strncmp(other, "pytorch", strlen("pytorch")) == 0)
        return wf_fail(r->err, WEFT_UNSUPPORTED,
                       "the weights are a PyTorch checkpoint, '%s'; download or save them as safetensors",
                       other);
    return wf_fail(r->err, WEFT_BAD_MODEL, "the folder has neither " ONE_FILE " nor " INDEX_FILE);
}

weft_status wf_safetensors_read(wf_source *listing, wf_source *owner, const char *folder,
                                wf_tensor_filter filter, weft_error *err) {
    WF_TRY(read_folder(&(reader){listing, owner, folder, filter, err}));
    return wf_catalog_index(listing, err);
}
