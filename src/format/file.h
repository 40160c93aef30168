// Model files, mapped for reading, and plain words for the ones that are something else.
#pragma once

#include "base/error.h"

#define WF_DOWNLOAD_AGAIN "the download or copy was probably cut short; download it again"

enum { WF_PATH_BYTES = 4096 };

typedef struct {
    const uint8_t *bytes;
    size_t n_bytes;         // never 0
    struct wf_watch *watch; // keeps the file open
} wf_file;

// Also refuses what a failed download leaves: an empty file, a web page, a Git LFS pointer. Messages leave
// naming the file to the caller, here and below.
weft_status wf_file_map(wf_file *out, const char *path, weft_error *err);
void wf_file_unmap(wf_file file);

bool wf_file_has(wf_file file, size_t offset, const char *text);
weft_status wf_file_truncated(wf_file file, uint64_t n_needed, weft_error *err);
// Fails, saying what a file without GGUF's signature is.
weft_status wf_file_not_gguf(wf_file file, weft_error *err);

weft_status wf_path_join(char out[WF_PATH_BYTES], const char *folder, const char *name, weft_error *err);
// Whether both paths lead to one file. Either may be NULL.
bool wf_same_file(const char *a, const char *b);
bool wf_name_starts_with(const char *name, const char *prefix);
bool wf_name_ends_with(const char *name, const char *suffix);
// False if the folder has no entry with that suffix. Otherwise `out` is the first in byte order.
bool wf_folder_find(char out[WF_PATH_BYTES], const char *folder, const char *suffix);
// A dangling link or an unreadable folder does not count as lacking, so that opening it reports the cause.
bool wf_folder_lacks(const char *folder, const char *name);
