#include "engine/prompts/digest.h"

#include "base/size.h"
#include "format/entry.h"
#include "format/watch.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL // so that no library is needed at run time
#include <xxhash.h>

enum { PIECE_BYTES = 1 << 20 };

uint64_t wf_digest(uint64_t seed, const void *bytes, size_t n_bytes) { return XXH64(bytes, n_bytes, seed); }

static weft_status digest_tensor(uint64_t *out, const wf_tensor *t, weft_error *err) {
    const size_t piece_rows = wf_div_up(PIECE_BYTES, t->row_bytes);
    void *scratch = malloc(piece_rows * t->row_bytes);
    if (!scratch) return wf_fail_memory(err, "hashing the model");
    const uint64_t shape[] = {t->type, t->dims[0], t->dims[1], t->dims[2], t->dims[3]};
    *out = wf_digest(wf_digest(0, t->name, strlen(t->name)), shape, sizeof shape);
    for (size_t row = 0; row < t->n_rows; row += piece_rows) {
        const size_t n_rows = wf_min(piece_rows, t->n_rows - row);
        *out = wf_digest(*out, wf_tensor_read(t, row, n_rows, scratch), n_rows * t->row_bytes);
        wf_tensor_release(t, row, n_rows);
    }
    free(scratch);
    return WEFT_OK;
}

static uint64_t digest_entry(const wf_entry *e) {
    uint64_t h = wf_digest(0, e->key, strlen(e->key));
    if (e->kind != WF_VALUE_STRING) return wf_digest(h, e->values, e->n_values * wf_value_bytes(e->kind));
    const wf_string *strings = e->values;
    for (size_t i = 0; i < e->n_values; i++) h = wf_digest(h, strings[i].bytes, strings[i].n_bytes);
    return h;
}

weft_status wf_digest_model(uint64_t *out, const wf_source *source, weft_error *err) {
    const wf_metadata *m = wf_source_metadata(source);
    const char *architecture;
    WF_TRY(wf_metadata_text(m, "general.architecture", &architecture, err));
    const size_t n = strlen(architecture);
    *out = 0;
    for (size_t i = 0; i < wf_metadata_count(m); i++) {
        const wf_entry *e = wf_metadata_entry(m, i);
        if (strncmp(e->key, architecture, n) == 0 && e->key[n] == '.') *out += digest_entry(e);
    }
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        uint64_t h;
        WF_TRY(digest_tensor(&h, wf_source_tensor(source, i), err));
        *out += h;
    }
    return wf_source_check(source, err);
}

weft_status wf_digest_files(uint64_t *out, const char *path, weft_error *err) {
    wf_source *source;
    WF_TRY(wf_source_open(&source, path, err));
    const weft_status status = wf_digest_model(out, source, err);
    const wf_metadata *m = wf_source_metadata(source);
    for (size_t i = 0; status == WEFT_OK && i < wf_metadata_count(m); i++)
        *out += digest_entry(wf_metadata_entry(m, i));
    wf_source_free(source);
    return status;
}
