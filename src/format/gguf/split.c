// A GGUF model in parts, NAME-00001-of-00003.gguf and so on. The first has the keys; all may have tensors.
#include "format/gguf/read.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PART_SUFFIX "-%05d-of-%05d.gguf"

typedef struct {
    int number, n_parts; // numbers start at 1
    int64_t n_tensors;   // in all parts; -1 if the file does not say
} part;

static weft_status read_place(part *out, const wf_metadata *m, weft_error *err) {
    int64_t index = 0, n_parts = 0;
    *out = (part){1, 1, -1};
    if (wf_metadata_has(m, "split.count")) WF_TRY(wf_metadata_int(m, "split.count", &n_parts, err));
    if (n_parts == 0) return WEFT_OK; // merging tools leave a count of 0
    WF_TRY(wf_metadata_int(m, "split.no", &index, err));
    if (n_parts > WF_MAX_FILES)
        return wf_fail(err, WEFT_BAD_MODEL, "split.count is %" PRId64 ", and the limit is %d", n_parts,
                       WF_MAX_FILES);
    if (index < 0 || index >= n_parts)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "split.no is %" PRId64 " and split.count is %" PRId64 "; the file is damaged", index,
                       n_parts);
    *out = (part){(int)index + 1, (int)n_parts, -1};
    if (!wf_metadata_has(m, "split.tensors.count")) return WEFT_OK;
    return wf_metadata_int(m, "split.tensors.count", &out->n_tensors, err);
}

static weft_status read_part(part *out, wf_source *source, wf_metadata *m, const char *path,
                             weft_error *err) {
    bool joined = false;
    WF_TRY(wf_gguf_read_file(source, m, &joined, path, err));
    WF_TRY(read_place(out, m, err));
    if (!joined || out->n_parts == 1) return WEFT_OK;
    return wf_fail(
        err, WEFT_BAD_MODEL,
        "this file is the parts of a split model joined together, which does not make one model; keep "
        "the %d parts separate and pass the first, NAME" PART_SUFFIX,
        out->n_parts, 1, out->n_parts);
}

// The path of another part, given the path of `own`.
static weft_status sibling_path(char out[WF_PATH_BYTES], const char *path, part own, int number,
                                weft_error *err) {
    char suffix[40];
    const int stem =
        (int)strlen(path) - snprintf(suffix, sizeof suffix, PART_SUFFIX, own.number, own.n_parts);
    if (stem < 0 || strcmp(path + stem, suffix) != 0)
        return wf_fail(
            err, WEFT_BAD_MODEL,
            "this is part %d of %d of a split model, but its name does not end in '%s'; keep the parts "
            "separate, under their original names, and pass the first",
            own.number, own.n_parts, suffix);
    if (snprintf(out, WF_PATH_BYTES, "%.*s" PART_SUFFIX, stem, path, number, own.n_parts) >= WF_PATH_BYTES)
        return wf_fail(err, WEFT_IO, "the path is too long");
    return WEFT_OK;
}

static weft_status read_later_part(wf_source *source, const char *path, part expected, weft_error *err) {
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return wf_fail(err, WEFT_IO, "part %d of %d is missing: download '%s' too", expected.number,
                       expected.n_parts, path);
    wf_metadata *m = wf_metadata_new();
    if (!m) return wf_fail_memory(err, "reading metadata");
    part found = {0};
    weft_status status = read_part(&found, source, m, path, err);
    wf_metadata_free(m);
    if (status == WEFT_OK && (found.number != expected.number || found.n_parts != expected.n_parts))
        status = wf_fail(err, WEFT_BAD_MODEL, "it holds part %d of %d, expected part %d of %d", found.number,
                         found.n_parts, expected.number, expected.n_parts);
    if (status != WEFT_OK) wf_error_prefix(err, "its part '%s'", path);
    return status;
}

weft_status wf_gguf_read(wf_source *source, const char *path, weft_error *err) {
    part own = {0};
    WF_TRY(read_part(&own, source, source->metadata, path, err));
    char sibling[WF_PATH_BYTES];
    if (own.number != 1) {
        WF_TRY(sibling_path(sibling, path, own, 1, err));
        return wf_fail(err, WEFT_BAD_MODEL, "this is part %d of %d of a split model; pass the first, '%s'",
                       own.number, own.n_parts, sibling);
    }
    for (int number = 2; number <= own.n_parts; number++) {
        WF_TRY(sibling_path(sibling, path, own, number, err));
        WF_TRY(read_later_part(source, sibling, (part){number, own.n_parts, -1}, err));
    }
    if (own.n_tensors >= 0 && (size_t)own.n_tensors != source->n_tensors)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "the parts hold %zu tensors, expected %" PRId64
                       "; they may come from different models",
                       source->n_tensors, own.n_tensors);
    return WEFT_OK;
}
