// jansson 2.14 does not notice when the buffer for a token cannot grow. It drops a byte, and then gives a
// wrong value, aborts or writes past a block. The buffer never shrinks, so we have it grow in a string of our
// own, and stop before that string's end if it could not. What jansson reads is
//
//   ["      ", TEXT ]
#include "format/json/json.h"

#include "base/size.h"

#include <errno.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { FIRST_BUFFER = 16 }; // jansson doubles it from there

// At least the bytes of the longest token, and the one after it.
static size_t longest_token(const char *bytes, size_t n_bytes) {
    size_t longest = 0, start = 0;
    bool in_string = false;
    for (size_t i = 0; i < n_bytes; i++) {
        const char c = bytes[i];
        if (c == '"') in_string = !in_string;
        if (in_string) {
            i += c == '\\';
        } else if (c == ',' || c == ':' || c == ' ' || c == '\n') {
            longest = wf_max(longest, i - start);
            start = i + 1;
        }
    }
    return wf_max(longest, n_bytes - start) + 1;
}

enum { OPENING, PADDING, SEPARATOR, TEXT, CLOSING, N_PARTS };

typedef struct {
    const char *bytes[N_PARTS]; // NULL for spaces
    size_t n_left[N_PARTS];
    size_t part;
} feed;

static size_t next_bytes(void *out, size_t max_bytes, void *context) {
    feed *f = context;
    while (f->part < N_PARTS && f->n_left[f->part] == 0) f->part++;
    if (f->part == N_PARTS || (f->part <= SEPARATOR && errno == ENOMEM)) return 0;
    errno = 0; // an allocation that succeeds may set it too
    const size_t n = wf_min(max_bytes, f->n_left[f->part]);
    f->n_left[f->part] -= n;
    if (f->part == PADDING) {
        memset(out, ' ', n);
    } else {
        memcpy(out, f->bytes[f->part], n);
        f->bytes[f->part] += n;
    }
    return n;
}

static json_t *load_fed(feed whole, size_t flags, json_error_t *problem) {
    // A second try, since glibc leaves ENOMEM behind when it has to look elsewhere for the memory.
    for (int i = 0;; i++) {
        feed f = whole;
        errno = 0;
        json_t *pair = json_load_callback(next_bytes, &f, flags, problem);
        if (f.part > SEPARATOR || i == 1) return pair;
    }
}

// NULL for any text that is not one value.
static json_t *load_value(feed f, size_t flags) {
    json_t *pair = load_fed(f, flags, NULL), *value = json_array_get(pair, 1);
    const bool is_allowed = (flags & JSON_DECODE_ANY) || json_is_object(value) || json_is_array(value);
    value = json_array_size(pair) == 2 && is_allowed ? json_incref(value) : NULL;
    json_decref(pair);
    return value;
}

// False if the fault might be one of our own array.
static bool find_fault(json_error_t *problem, feed f, size_t flags) {
    const int n_ours = (int)(f.n_left[OPENING] + f.n_left[PADDING] + f.n_left[SEPARATOR]);
    f.n_left[CLOSING] = 0;
    json_t *pair = load_fed(f, flags, problem);
    json_decref(pair);
    problem->position -= n_ours;
    if (problem->line == 1) problem->column -= n_ours;
    return !pair && strncmp(problem->text, "']' expected", strlen("']' expected")) != 0 &&
           json_error_code(problem) != json_error_end_of_input_expected &&
           json_error_code(problem) != json_error_stack_overflow;
}

static json_t *lack_memory(json_error_t *problem) {
    *problem = (json_error_t){.text = "out of memory"};
    problem->text[JSON_ERROR_TEXT_LENGTH - 1] = json_error_out_of_memory; // where json_error_code looks
    return NULL;
}

json_t *wf_json_load(const char *bytes, size_t n_bytes, size_t flags, json_error_t *problem) {
    json_error_t unasked;
    if (!problem) problem = &unasked;
    const size_t longest = longest_token(bytes, n_bytes);
    if (longest >= FIRST_BUFFER) {
        size_t n_padding = FIRST_BUFFER;
        while (2 * n_padding <= longest) n_padding *= 2;
        const feed f = {.bytes = {"[\"", NULL, "\",", bytes, "]"}, .n_left = {2, n_padding, 2, n_bytes, 1}};
        json_t *value = load_value(f, flags);
        if (value) return value;
        if (errno == ENOMEM) return lack_memory(problem);
        const bool is_found = find_fault(problem, f, flags);
        if (errno == ENOMEM) return lack_memory(problem);
        if (is_found) return NULL;
    }
    errno = 0;
    json_t *value = json_loadb(bytes, n_bytes, flags, problem);
    return !value && errno == ENOMEM ? lack_memory(problem) : value;
}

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
