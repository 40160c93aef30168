#include "format/gguf/write.h"

#include "base/size.h"
#include "format/entry.h"

#include <string.h>

static void write_u32(wf_output *out, uint32_t value) { wf_output_write(out, &value, sizeof value); }
static void write_u64(wf_output *out, uint64_t value) { wf_output_write(out, &value, sizeof value); }

static void write_string(wf_output *out, const char *bytes, size_t n_bytes) {
    write_u64(out, n_bytes);
    wf_output_write(out, bytes, n_bytes);
}

static void write_entry(wf_output *out, const wf_entry *e) {
    write_string(out, e->key, strlen(e->key));
    if (e->is_array) write_u32(out, WF_VALUE_ARRAY);
    write_u32(out, e->kind);
    if (e->is_array) write_u64(out, e->n_values);
    if (e->kind == WF_VALUE_STRING) {
        const wf_string *strings = e->values;
        for (size_t i = 0; i < e->n_values; i++) write_string(out, strings[i].bytes, strings[i].n_bytes);
    } else {
        wf_output_write(out, e->values, e->n_values * wf_value_bytes(e->kind));
    }
}

void wf_gguf_write_header(wf_output *out, const wf_metadata *metadata, const wf_tensor *tensors,
                          size_t n_tensors) {
    wf_output_write(out, WF_GGUF_SIGNATURE, strlen(WF_GGUF_SIGNATURE));
    write_u32(out, WF_GGUF_VERSION);
    write_u64(out, n_tensors);
    write_u64(out, wf_metadata_count(metadata));
    for (size_t i = 0; i < wf_metadata_count(metadata); i++) write_entry(out, wf_metadata_entry(metadata, i));
    size_t offset = 0;
    for (size_t i = 0; i < n_tensors; i++) {
        const wf_tensor *t = &tensors[i];
        write_string(out, t->name, strlen(t->name));
        write_u32(out, (uint32_t)t->n_dims);
        for (size_t d = 0; d < t->n_dims; d++) write_u64(out, t->dims[d]);
        write_u32(out, t->type);
        write_u64(out, offset);
        offset += wf_round_up(wf_tensor_bytes(t), WF_GGUF_ALIGNMENT);
    }
    wf_output_pad(out, WF_GGUF_ALIGNMENT);
}
