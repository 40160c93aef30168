// Notices that a mapped file was cut or overwritten. One that is renamed, replaced or deleted has not
// changed, because the open file lives on. Any thread may check and read.
#pragma once

#include "format/source.h"

#include <stdatomic.h>
#include <sys/stat.h>

typedef struct wf_watch wf_watch;

// Owns `descriptor` unless it returns NULL, for lack of memory. `info` is the file's state.
wf_watch *wf_watch_new(int descriptor, const struct stat *info, const char *path);
void wf_watch_free(wf_watch *watch);

// WEFT_IO, naming the file, if one of the source's has changed or failed to be read; and so from then on.
// Call it after reading tensors, and before trusting the result.
weft_status wf_source_check(const wf_source *source, weft_error *err);
// Reads the files whole, unless `*stop` turns true. From then on a new time of modification makes the check
// read them again, and is a change only if the bytes differ.
typedef uint64_t (*wf_hash_fn)(uint64_t seed, const void *bytes, size_t n_bytes);
void wf_source_remember(const wf_source *source, wf_hash_fn hash, const atomic_bool *stop);
// Like wf_tensor_rows, but rows that lie in the file as they are shown are read into `scratch`, so that a cut
// file raises no SIGBUS. What cannot be read is zeros, and fails wf_source_check.
const void *wf_tensor_read(const wf_tensor *t, size_t first_row, size_t n_rows, void *scratch);
// Moves a tensor from its file into memory. No other thread may be using the source.
weft_status wf_tensor_detach(const wf_tensor *t, weft_error *err);
