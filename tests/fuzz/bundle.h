// An input that holds several files, each after a line of "--- NAME". Weights are only their headers: the
// target lays out their tensors and supplies the data, so that inputs stay small.
#pragma once

#include "format/metadata.h"
#include "fuzz.h"

enum { MAX_BUNDLE_BYTES = 1 << 16, MAX_BUNDLE_FILES = 12 };

// The bytes of the file "options", which are zero where it has none.
typedef struct {
    uint8_t keeps_offsets; // odd: the weights' files are written as they are
    uint8_t filling;       // of the tensors
    uint8_t model, engine, n_tokens, tokenizer;
} bundle_options;

typedef struct {
    const char *name; // one of a fixed list
    wf_string content;
} bundle_file;

typedef struct {
    bundle_file files[MAX_BUNDLE_FILES];
    size_t n_files;
    bundle_options options;
} bundle;

bundle read_bundle(const uint8_t *data, size_t size);
// The first file whose name has that ending, or NULL.
const bundle_file *find_file(const bundle *b, const char *ending);

// The path of a file in the process's scratch folder, until the next call. "" is the folder.
const char *scratch_path(const char *name);
void write_bundle(const bundle *b);
void remove_bundle(const bundle *b);

// Whether a call succeeded. A failure must have its status and a message in `err`.
bool succeeds(weft_status status, const weft_error *err);
// Opens a model, and runs a pass or two, with the bundle's head.gguf as its draft model.
void run_model(const char *path, bundle_options options);
