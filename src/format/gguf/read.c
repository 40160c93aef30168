// One GGUF file: a header, keys with their values, the list of tensors, padding, then the tensors' data.
#include "format/gguf/read.h"

#include "base/memory.h"
#include "base/size.h"
#include "format/entry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGED "; the file is damaged, so download it again"

typedef struct {
    wf_file file;
    size_t at;
    weft_error *err;
} reader;

// Room in the header. Past its limit a size is damage, not a sign that the file was cut short.
static weft_status require(const reader *r, uint64_t n_bytes) {
    if (n_bytes > WF_MAX_HEADER_BYTES - r->at)
        return wf_fail(r->err, WEFT_BAD_MODEL, "the header goes on past the limit of %d MiB" DAMAGED,
                       WF_MAX_HEADER_BYTES >> 20);
    if (n_bytes <= r->file.n_bytes - r->at) return WEFT_OK;
    return wf_file_truncated(r->file, r->at + n_bytes, r->err);
}

static weft_status read_bytes(reader *r, void *out, size_t n_bytes) {
    WF_TRY(require(r, n_bytes));
    memcpy(out, r->file.bytes + r->at, n_bytes);
    r->at += n_bytes;
    return WEFT_OK;
}

// Checks that the file has room for that many items of at least `item_bytes`, before anything is allocated.
static weft_status read_count(reader *r, size_t *out, size_t limit, size_t item_bytes, const char *items) {
    uint64_t count = 0;
    WF_TRY(read_bytes(r, &count, sizeof count));
    if (count > limit)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "a count of %" PRIu64 " %s at byte %zu is over the limit of %zu" DAMAGED, count, items,
                       r->at - sizeof count, limit);
    *out = (size_t)count;
    return require(r, count * item_bytes);
}

static weft_status read_string(reader *r, wf_string *out) {
    WF_TRY(read_count(r, &out->n_bytes, WF_MAX_HEADER_BYTES, 1, "bytes in a string"));
    out->bytes = (const char *)r->file.bytes + r->at;
    r->at += out->n_bytes;
    return WEFT_OK;
}

// Names reach messages, so they may hold no control characters.
static weft_status read_name(reader *r, char out[WF_NAME_BYTES]) {
    const size_t start = r->at;
    size_t n_bytes = 0;
    WF_TRY(read_count(r, &n_bytes, WF_NAME_BYTES - 1, 1, "bytes in a name"));
    WF_TRY(read_bytes(r, out, n_bytes));
    out[n_bytes] = '\0';
    bool is_text = n_bytes > 0;
    for (size_t i = 0; i < n_bytes; i++) is_text = is_text && (unsigned char)out[i] >= ' ';
    if (is_text) return WEFT_OK;
    return wf_fail(r->err, WEFT_BAD_MODEL, "the name at byte %zu is not text" DAMAGED, start);
}

static weft_status read_signature(reader *r) {
    if (memcmp(r->file.bytes, WF_GGUF_SIGNATURE, wf_min(r->file.n_bytes, 4)) != 0)
        return wf_file_not_gguf(r->file, r->err);
    uint32_t words[2] = {0};
    WF_TRY(read_bytes(r, words, sizeof words));
    const uint32_t version = words[1], swapped = __builtin_bswap32(version);
    if (version == 2 || version == WF_GGUF_VERSION) return WEFT_OK;
    if (swapped >= 1 && swapped <= WF_GGUF_VERSION)
        return wf_fail(r->err, WEFT_UNSUPPORTED,
                       "this GGUF file is big-endian; download the usual, little-endian one");
    return wf_fail(r->err, WEFT_UNSUPPORTED, "GGUF version %" PRIu32 " is not supported, only 2 and 3",
                   version);
}

static weft_status read_kind(reader *r, wf_entry *entry) {
    uint32_t kind = 0;
    WF_TRY(read_bytes(r, &kind, sizeof kind));
    entry->is_array = kind == WF_VALUE_ARRAY;
    if (entry->is_array) WF_TRY(read_bytes(r, &kind, sizeof kind));
    if (kind == WF_VALUE_ARRAY)
        return wf_fail(r->err, WEFT_UNSUPPORTED, "key '%s' holds nested arrays, which are not supported",
                       entry->key);
    if (kind >= WF_VALUE_LIMIT)
        return wf_fail(r->err, WEFT_BAD_MODEL, "key '%s' has the unknown value type %" PRIu32 DAMAGED,
                       entry->key, kind);
    entry->kind = (wf_value_kind)kind;
    return WEFT_OK;
}

static weft_status read_strings(reader *r, wf_metadata *metadata, wf_entry entry) {
    wf_string *strings = calloc(entry.n_values + 1, sizeof *strings);
    if (!strings) return wf_fail_memory(r->err, "reading metadata");
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < entry.n_values && status == WEFT_OK; i++) status = read_string(r, &strings[i]);
    entry.values = strings;
    if (status == WEFT_OK) status = wf_metadata_set(metadata, &entry, r->err);
    free(strings);
    return status;
}

static weft_status read_entry(reader *r, wf_metadata *metadata) {
    char key[WF_NAME_BYTES];
    WF_TRY(read_name(r, key));
    if (wf_metadata_has(metadata, key)) return wf_fail(r->err, WEFT_BAD_MODEL, "key '%s' appears twice", key);
    wf_entry entry = {.key = key, .n_values = 1};
    WF_TRY(read_kind(r, &entry));
    const size_t value_bytes = entry.kind == WF_VALUE_STRING ? sizeof(uint64_t) : wf_value_bytes(entry.kind);
    if (entry.is_array)
        WF_TRY(read_count(r, &entry.n_values, WF_MAX_ARRAY_VALUES, value_bytes, "array values"));
    if (entry.kind == WF_VALUE_STRING) return read_strings(r, metadata, entry);
    WF_TRY(require(r, entry.n_values * value_bytes));
    entry.values = r->file.bytes + r->at;
    r->at += entry.n_values * value_bytes;
    return wf_metadata_set(metadata, &entry, r->err);
}

static weft_status read_alignment(size_t *out, const wf_metadata *metadata, weft_error *err) {
    int64_t alignment = WF_GGUF_ALIGNMENT;
    if (wf_metadata_has(metadata, "general.alignment"))
        WF_TRY(wf_metadata_int(metadata, "general.alignment", &alignment, err));
    if (alignment < 1 || alignment > UINT32_MAX)
        return wf_fail(err, WEFT_BAD_MODEL, "general.alignment is %" PRId64 DAMAGED, alignment);
    *out = (size_t)alignment;
    return WEFT_OK;
}

static weft_status read_type(reader *r, wf_tensor *t) {
    uint32_t id = 0;
    WF_TRY(read_bytes(r, &id, sizeof id));
    if (id == WF_I64 && strcmp(t->name, "d2t") == 0) { // the tokens that a draft head scores
        t->type = WF_I64;
        return WEFT_OK;
    }
    if (wf_type_from_id(&t->type, id)) return WEFT_OK;
    const char *name = wf_type_id_name(id), *successor = wf_type_id_successor(id);
    if (!name)
        return wf_fail(r->err, WEFT_UNSUPPORTED,
                       "tensor '%s' has the unknown weight type %" PRIu32
                       "; use the model's Q4_K_M or Q8_0 file",
                       t->name, id);
    if (successor)
        return wf_fail(r->err, WEFT_UNSUPPORTED,
                       "tensor '%s' has the weight type %s, which GGUF has retired; use the model's %s file",
                       t->name, name, successor);
    return wf_fail(
        r->err, WEFT_UNSUPPORTED,
        "tensor '%s' has the weight type %s, which is not supported; use the model's Q4_K_M or Q8_0 file",
        t->name, name);
}

// `*offset` counts from the start of the data.
static weft_status read_tensor(reader *r, wf_source *source, size_t *offset, size_t alignment) {
    char name[WF_NAME_BYTES];
    WF_TRY(read_name(r, name));
    wf_stored_tensor t = {.view.name = name, .file = r->file};
    uint32_t n_dims = 0;
    WF_TRY(read_bytes(r, &n_dims, sizeof n_dims));
    if (n_dims > WF_COUNT(t.view.dims))
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "tensor '%s' has %" PRIu32 " dimensions, and the limit is %zu" DAMAGED, name, n_dims,
                       WF_COUNT(t.view.dims));
    t.view.n_dims = n_dims;
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "dimensions and offsets are read as size_t");
    WF_TRY(read_bytes(r, t.view.dims, n_dims * sizeof(uint64_t)));
    WF_TRY(read_type(r, &t.view));
    WF_TRY(wf_tensor_measure(&t.view, r->err));
    WF_TRY(read_bytes(r, offset, sizeof *offset));
    if (*offset % alignment != 0 || *offset > SIZE_MAX / 4)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "tensor '%s' has the impossible offset %zu (the alignment is %zu)" DAMAGED, name,
                       *offset, alignment);
    return wf_catalog_add(source, &t, r->err);
}

// Leaves the reader at the end of the data. The padding after it, or after a bare header, is optional.
static weft_status read_tensors(reader *r, wf_source *source, size_t *offsets, size_t n, size_t alignment) {
    if (n == 0) return WEFT_OK;
    for (size_t i = 0; i < n; i++) WF_TRY(read_tensor(r, source, &offsets[i], alignment));
    wf_stored_tensor *tensors = source->tensors + (source->n_tensors - n);
    const size_t start = wf_round_up(r->at, alignment);
    size_t end = start;
    for (size_t i = 0; i < n; i++) end = wf_max(end, start + offsets[i] + wf_tensor_bytes(&tensors[i].view));
    if (end > r->file.n_bytes) return wf_file_truncated(r->file, end, r->err);
    for (size_t i = 0; i < n; i++) tensors[i].data = r->file.bytes + start + offsets[i];
    wf_pages_release(r->file.bytes, start);
    r->at = end;
    return WEFT_OK;
}

weft_status wf_gguf_read_file(wf_source *source, wf_metadata *metadata, bool *joined, const char *path,
                              weft_error *err) {
    enum { LEAST_TENSOR_BYTES = 25, LEAST_ENTRY_BYTES = 14 };
    reader r = {.err = err};
    WF_TRY(wf_catalog_map(&r.file, source, path, err));
    WF_TRY(read_signature(&r));
    size_t n_tensors = 0, n_keys = 0, alignment = 0;
    WF_TRY(read_count(&r, &n_tensors, WF_MAX_TENSORS, LEAST_TENSOR_BYTES, "tensors"));
    WF_TRY(read_count(&r, &n_keys, WF_MAX_KEYS, LEAST_ENTRY_BYTES, "keys"));
    for (size_t i = 0; i < n_keys; i++) WF_TRY(read_entry(&r, metadata));
    WF_TRY(read_alignment(&alignment, metadata, err));

    size_t *offsets = calloc(n_tensors + 1, sizeof *offsets);
    if (!offsets) return wf_fail_memory(err, "listing tensors");
    const weft_status status = read_tensors(&r, source, offsets, n_tensors, alignment);
    free(offsets);
    if (status != WEFT_OK) return status;
    *joined = wf_file_has(r.file, r.at, WF_GGUF_SIGNATURE) ||
              wf_file_has(r.file, wf_round_up(r.at, alignment), WF_GGUF_SIGNATURE);
    return WEFT_OK;
}
