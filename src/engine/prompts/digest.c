#include "engine/prompts/digest.h"

#include "base/size.h"
#include "format/entry.h"
#include "format/watch.h"

#include <stdlib.h>
#include <string.h>

enum { STRIPE_BYTES = 32, PIECE_BYTES = 1 << 20 };

static const uint64_t PRIME_1 = 0x9E3779B185EBCA87, PRIME_2 = 0xC2B2AE3D27D4EB4F,
                      PRIME_3 = 0x165667B19E3779F9, PRIME_4 = 0x85EBCA77C2B2AE63,
                      PRIME_5 = 0x27D4EB2F165667C5;

static uint64_t rotate(uint64_t x, int n) { return x << n | x >> (64 - n); }
static uint64_t absorb(uint64_t lane, uint64_t word) { return rotate(lane + word * PRIME_2, 31) * PRIME_1; }

static uint64_t load(const uint8_t *bytes, size_t n_bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, n_bytes);
    return word;
}

static uint64_t hash_stripes(uint64_t seed, const uint8_t *bytes, size_t n_stripes) {
    uint64_t lanes[4] = {seed + PRIME_1 + PRIME_2, seed + PRIME_2, seed, seed - PRIME_1};
    for (size_t stripe = 0; stripe < n_stripes; stripe++)
        for (size_t i = 0; i < 4; i++)
            lanes[i] = absorb(lanes[i], load(bytes + stripe * STRIPE_BYTES + 8 * i, 8));
    uint64_t h = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
    for (size_t i = 0; i < 4; i++) h = (h ^ absorb(0, lanes[i])) * PRIME_1 + PRIME_4;
    return h;
}

uint64_t wf_digest(uint64_t seed, const void *bytes, size_t n_bytes) {
    const uint8_t *in = bytes;
    const size_t n_stripes = n_bytes / STRIPE_BYTES;
    uint64_t h = (n_stripes ? hash_stripes(seed, in, n_stripes) : seed + PRIME_5) + n_bytes;
    size_t i = n_stripes * STRIPE_BYTES;
    for (; i + 8 <= n_bytes; i += 8) h = rotate(h ^ absorb(0, load(in + i, 8)), 27) * PRIME_1 + PRIME_4;
    for (; i + 4 <= n_bytes; i += 4) h = rotate(h ^ load(in + i, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; i < n_bytes; i++) h = rotate(h ^ in[i] * PRIME_5, 11) * PRIME_1;
    h = (h ^ h >> 33) * PRIME_2;
    h = (h ^ h >> 29) * PRIME_3;
    return h ^ h >> 32;
}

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
