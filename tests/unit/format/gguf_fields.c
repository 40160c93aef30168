#include "gguf_fields.h"

#include "base/size.h"
#include "format/entry.h"

#include <string.h>

typedef struct {
    gguf_fields *out;
    const uint8_t *header;
    size_t n_bytes, record;
    bool is_lost;
} walk;

uint64_t get_field(const uint8_t *header, const field *f) {
    uint64_t value = 0;
    memcpy(&value, header + f->at, f->n_bytes);
    return value;
}

void set_field(uint8_t *header, const field *f, uint64_t value) {
    memcpy(header + f->at, &value, f->n_bytes);
}

static bool skip(walk *w, uint64_t n_bytes) {
    w->is_lost |= n_bytes > w->n_bytes - w->out->end;
    if (!w->is_lost) w->out->end += n_bytes;
    return !w->is_lost;
}

static uint64_t take(walk *w, field_role role, size_t n_bytes) {
    const field f = {role, w->out->end, n_bytes, w->record};
    w->is_lost |= w->out->n_fields == WF_COUNT(w->out->fields);
    if (!skip(w, n_bytes)) return 0;
    w->out->fields[w->out->n_fields++] = f;
    return get_field(w->header, &f);
}

static void take_value(walk *w) {
    uint64_t kind = take(w, FIELD_KIND, 4), n_values = 1;
    const bool is_array = kind == WF_VALUE_ARRAY;
    if (is_array) {
        kind = take(w, FIELD_KIND, 4);
        n_values = take(w, FIELD_ARRAY_LENGTH, 8);
    }
    w->is_lost |= kind >= WF_VALUE_LIMIT || kind == WF_VALUE_ARRAY;
    const bool is_other = kind == WF_VALUE_F32 || kind == WF_VALUE_F64 || kind == WF_VALUE_BOOL;
    const field_role role = is_array ? FIELD_ELEMENT : is_other ? FIELD_OTHER : FIELD_INTEGER;
    for (; n_values > 0 && !w->is_lost; n_values--)
        if (kind == WF_VALUE_STRING)
            skip(w, take(w, is_array ? FIELD_ELEMENT_LENGTH : FIELD_TEXT_LENGTH, 8));
        else
            take(w, role, wf_value_bytes((wf_value_kind)kind));
}

static void take_name(walk *w) {
    w->record = w->out->end;
    skip(w, take(w, FIELD_NAME_LENGTH, 8));
}

void find_fields(gguf_fields *out, const uint8_t *header, size_t n_bytes) {
    out->n_fields = out->end = 0;
    walk w = {.out = out, .header = header, .n_bytes = n_bytes};
    skip(&w, 8); // the signature and the version
    uint64_t n_tensors = take(&w, FIELD_RECORDS, 8), n_keys = take(&w, FIELD_RECORDS, 8);
    for (; n_keys > 0 && !w.is_lost; n_keys--) {
        take_name(&w);
        take_value(&w);
    }
    out->tensors = out->end;
    for (; n_tensors > 0 && !w.is_lost; n_tensors--) {
        take_name(&w);
        for (uint64_t n = take(&w, FIELD_N_DIMS, 4); n > 0 && !w.is_lost; n--) take(&w, FIELD_DIM, 8);
        take(&w, FIELD_TYPE, 4);
        take(&w, FIELD_OFFSET, 8);
    }
}
