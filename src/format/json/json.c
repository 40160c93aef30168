#include "format/json/json.h"

#include "base/size.h"

#include <stdlib.h>
#include <utf8proc.h>

json_t *wf_json_bytes(const char *bytes, size_t n_bytes) {
    uint8_t *text = malloc(3 * n_bytes + 1); // U+FFFD has three
    if (!text) return NULL;
    size_t n = 0;
    for (size_t at = 0; at < n_bytes;) {
        int32_t c;
        const ptrdiff_t length = utf8proc_iterate((const uint8_t *)bytes + at, (ptrdiff_t)(n_bytes - at), &c);
        n += (size_t)utf8proc_encode_char(length > 0 ? c : 0xFFFD, text + n);
        at += length > 0 ? (size_t)length : 1;
    }
    json_t *string = json_stringn_nocheck((const char *)text, n);
    free(text);
    return string;
}

typedef struct {
    char *bytes;
    size_t n_bytes, capacity;
    bool has_failed; // jansson goes on after a key that could not be written
} dump;

static int add_bytes(const char *bytes, size_t n_bytes, void *context) {
    dump *d = context;
    if (!d->has_failed && n_bytes > d->capacity - d->n_bytes) {
        d->capacity = 2 * d->capacity + wf_max(n_bytes, 256);
        char *larger = realloc(d->bytes, d->capacity);
        if (larger) d->bytes = larger;
        d->has_failed = !larger;
    }
    if (d->has_failed) return -1;
    if (n_bytes) memcpy(d->bytes + d->n_bytes, bytes, n_bytes);
    d->n_bytes += n_bytes;
    return 0;
}

char *wf_json_dump(const json_t *value, size_t flags) {
    dump d = {0};
    if (json_dump_callback(value, add_bytes, &d, flags) == 0 && add_bytes("", 1, &d) == 0) return d.bytes;
    free(d.bytes);
    return NULL;
}

json_t *wf_json_copy(json_t *object) {
    json_t *copy = json_copy(object); // leaves out the members that it has no memory for
    if (json_object_size(copy) == json_object_size(object)) return copy;
    json_decref(copy);
    return NULL;
}
