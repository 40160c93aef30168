// Changes one file of a bundle, mostly in ways that keep its syntax, so that inputs get past the parsers.
#include "../unit/format/gguf_fields.h"
#include "base/random.h"
#include "base/size.h"
#include "bundle.h"
#include "format/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

typedef struct {
    uint8_t *data;
    size_t size, max_size;
    size_t start, end; // of the file
    uint64_t seed;
} input;

static size_t below(input *in, size_t n) { return n ? wf_random_next(&in->seed) % n : 0; }

static bool replace(input *in, size_t at, size_t n_old, const void *bytes, size_t n_new) {
    static uint8_t copy[MAX_BUNDLE_BYTES]; // `bytes` may be the input's own
    if (in->size - n_old + n_new > in->max_size) return false;
    memcpy(copy, bytes, n_new);
    memmove(in->data + at + n_new, in->data + at + n_old, in->size - at - n_old);
    memcpy(in->data + at, copy, n_new);
    in->size += n_new - n_old;
    return true;
}

// Leaves it to libFuzzer, and returns the new length.
static size_t mutate_bytes(input *in, size_t at, size_t n_bytes) {
    static uint8_t copy[MAX_BUNDLE_BYTES + 64];
    memcpy(copy, in->data + at, n_bytes);
    const size_t n_new = LLVMFuzzerMutate(copy, n_bytes, n_bytes + 64);
    return replace(in, at, n_bytes, copy, n_new) ? n_new : n_bytes;
}

static uint64_t other_number(input *in, uint64_t old) {
    switch (below(in, 6)) {
    case 0: return old + below(in, 5) - 2;
    case 1: return below(in, 2) ? old * 2 : old / 2;
    case 2: return ((uint64_t)1 << below(in, 64)) - below(in, 2);
    case 3: return (uint64_t)1 << below(in, 14);
    default: return below(in, below(in, 2) ? 5 : 42);
    }
}

// Shapes only stay in agreement if a size changes everywhere at once, perhaps with its multiples.
typedef struct {
    uint64_t from, to;
    bool with_multiples;
} rescaling;

static rescaling choose_rescaling(input *in, uint64_t from) {
    return (rescaling){from, other_number(in, from), from > 1 && below(in, 2)};
}

static uint64_t rescaled(rescaling r, uint64_t n) {
    if (r.with_multiples && n % r.from == 0) return n / r.from * r.to;
    return n == r.from ? r.to : n;
}

// GGUF

static void remove_record(input *in, const gguf_fields *found, const field *f) {
    uint8_t *header = in->data + in->start;
    const field *next = f, *end = found->fields + found->n_fields,
                *count = &found->fields[f->record < found->tensors];
    while (next < end && next->record == f->record) next++;
    set_field(header, count, get_field(header, count) - 1);
    replace(in, in->start + f->record, (next < end ? next->record : found->end) - f->record, "", 0);
}

static void mutate_gguf(input *in) {
    static const field_role FAVOURED[] = {FIELD_INTEGER, FIELD_INTEGER, FIELD_OTHER,         FIELD_DIM,
                                          FIELD_TYPE,    FIELD_ELEMENT, FIELD_ELEMENT_LENGTH};
    static gguf_fields found;
    uint8_t *header = in->data + in->start;
    find_fields(&found, header, in->end - in->start);
    const field_role role =
        below(in, 3) ? FAVOURED[below(in, WF_COUNT(FAVOURED))] : (field_role)below(in, N_FIELD_ROLES);
    const field *f = NULL, *end = found.fields + found.n_fields;
    for (size_t i = 0, n_seen = 0; i < found.n_fields; i++)
        if (found.fields[i].role == role && below(in, ++n_seen) == 0) f = &found.fields[i];
    if (!f) return;
    const uint64_t old = get_field(header, f);
    const size_t after = in->start + f->at + f->n_bytes;
    const bool is_string =
        role == FIELD_NAME_LENGTH || role == FIELD_TEXT_LENGTH || role == FIELD_ELEMENT_LENGTH;
    if (f->record && below(in, 8) == 0) {
        remove_record(in, &found, f);
    } else if (is_string && old <= in->end - after && below(in, 8)) {
        set_field(header, f, mutate_bytes(in, after, old));
    } else if ((role == FIELD_INTEGER || role == FIELD_DIM) && below(in, 2)) {
        const rescaling r = choose_rescaling(in, old);
        for (f = found.fields; f < end; f++)
            if (f->role == FIELD_INTEGER || f->role == FIELD_DIM)
                set_field(header, f, rescaled(r, get_field(header, f)));
    } else if (role == FIELD_OTHER && f->n_bytes == 4) {
        set_field(header, f, below(in, 1 << 10) << 22); // any sign and exponent
    } else {
        set_field(header, f, other_number(in, old));
    }
}

// JSON

// Where the value or the member that starts at `at` ends.
static size_t end_of_value(const input *in, size_t at) {
    bool in_string = false;
    for (size_t depth = 0; at < in->end; at++) {
        const uint8_t c = in->data[at];
        if (c == '"') in_string = !in_string;
        at += in_string && c == '\\';
        if (in_string) continue;
        if (depth == 0 && (c == ',' || c == ']' || c == '}')) break;
        depth += (size_t)(c == '[' || c == '{') - (size_t)(c == ']' || c == '}');
    }
    return wf_min(at, in->end);
}

// The place after one of those characters, or the file's end.
static size_t place_after(input *in, const char *characters) {
    size_t at = in->start + below(in, in->end - in->start);
    while (at < in->end && !strchr(characters, in->data[at++])) {
    }
    return at;
}

// A line of the dictionary, which is a JSON string too.
static const char *some_word(input *in) {
    static char words[512][64];
    static size_t n_words;
    if (n_words == 0) {
        FILE *file = fopen(WEFT_FIXTURES "/../fuzz/folder.dict", "r");
        REQUIRE(file);
        while (n_words < WF_COUNT(words) && fgets(words[n_words], sizeof *words, file))
            n_words += words[n_words][0] == '"';
        fclose(file);
    }
    return words[below(in, n_words)];
}

static void some_value(input *in, char out[64], uint64_t old) {
    static const char *const VALUES[] = {"null", "true", "false", "true",  "[]",    "{}",   "\"\"",
                                         "-1",   "0.5",  "1e38",  "1e-38", "1e300", "[0,1]"};
    if (below(in, 2))
        snprintf(out, 64, "%" PRId64, (int64_t)other_number(in, old));
    else
        snprintf(out, 64, "%s", below(in, 3) ? VALUES[below(in, WF_COUNT(VALUES))] : some_word(in));
}

static uint64_t number_at(const input *in, size_t at, size_t *n_digits) {
    uint64_t n = 0;
    for (*n_digits = 0; at < in->size && isdigit(in->data[at]); ++*n_digits)
        n = 10 * n + in->data[at++] - '0';
    return n;
}

// In all of the bundle's files.
static void rescale_json(input *in, rescaling r) {
    for (size_t at = 1, n_digits; at < in->size; at++) {
        const uint8_t before = in->data[at - 1];
        if (before != ':' && before != ',' && before != '[') continue;
        const uint64_t old = number_at(in, at, &n_digits), n = rescaled(r, old);
        char text[24];
        if (n_digits && n != old)
            replace(in, at, n_digits, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, n));
    }
}

static void mutate_json(input *in) {
    const size_t choice = below(in, 10);
    const char *before = choice < 3 ? "{," : below(in, 4) ? ":" : "[,";
    const size_t at = place_after(in, before), end = end_of_value(in, at);
    const size_t other = place_after(in, before), n_other = end_of_value(in, other) - other;
    size_t n_digits;
    const uint64_t old = number_at(in, at, &n_digits);
    char value[64], member[136];
    some_value(in, value, old);
    if (choice == 0)
        replace(in, at, wf_min(end + 1, in->end) - at, "", 0);
    else if (choice < 3)
        replace(in, at, 0, member, (size_t)snprintf(member, sizeof member, "%s:%s,", some_word(in), value));
    else if (choice == 3)
        replace(in, at, end - at, in->data + other, n_other);
    else if (choice < 6 && n_digits)
        rescale_json(in, choose_rescaling(in, old));
    else if (choice < 6 && end - at >= 2)
        mutate_bytes(in, at + 1, end - at - 2);
    else
        replace(in, at, end - at, value, strlen(value));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    input in = {data, size, wf_min(max_size, MAX_BUNDLE_BYTES), .seed = seed};
    const bundle b = read_bundle(data, size);
    if (b.n_files == 0 || size > in.max_size || below(&in, 32) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    const bundle_file *f = &b.files[below(&in, b.n_files)];
    if (below(&in, 2)) f = b.files; // seeds have their main file first
    in.start = (size_t)((const uint8_t *)f->content.bytes - data);
    in.end = in.start + f->content.n_bytes;
    const bool keeps_syntax = below(&in, 12);
    if (keeps_syntax && wf_name_ends_with(f->name, ".gguf"))
        mutate_gguf(&in);
    else if (keeps_syntax && (wf_name_ends_with(f->name, ".json") || strstr(f->name, ".safetensors")))
        mutate_json(&in);
    else
        mutate_bytes(&in, in.start, in.end - in.start);
    return in.size;
}
