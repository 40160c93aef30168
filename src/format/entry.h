// Metadata entries of any kind, for the code that reads and writes whole files.
#pragma once

#include "format/metadata.h"

// The values are GGUF's.
typedef enum {
    WF_VALUE_U8,
    WF_VALUE_I8,
    WF_VALUE_U16,
    WF_VALUE_I16,
    WF_VALUE_U32,
    WF_VALUE_I32,
    WF_VALUE_F32,
    WF_VALUE_BOOL,
    WF_VALUE_STRING,
    WF_VALUE_ARRAY, // only in files: an entry has its elements' kind, and `is_array`
    WF_VALUE_U64,
    WF_VALUE_I64,
    WF_VALUE_F64,
    WF_VALUE_LIMIT
} wf_value_kind;

typedef struct {
    const char *key;
    wf_value_kind kind;
    bool is_array;
    size_t n_values;    // 1 unless it is an array
    const void *values; // wf_string for strings; numbers as a file stores them
} wf_entry;

// The size of one of an entry's `values`.
size_t wf_value_bytes(wf_value_kind kind);

size_t wf_metadata_count(const wf_metadata *m);
// Entries keep the order in which their keys were first set.
const wf_entry *wf_metadata_entry(const wf_metadata *m, size_t index);
// Copies the entry, and replaces an earlier value. Numbers need no alignment.
weft_status wf_metadata_set(wf_metadata *m, const wf_entry *entry, weft_error *err);
