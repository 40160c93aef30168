// The callbacks that the Python binding gives to weft.h. They are in C because ctypes discards an exception
// that is raised in a Python callback, and that includes the KeyboardInterrupt of Ctrl+C.
#pragma once

#include "weft.h"

typedef struct {
    char *bytes; // for each piece: 0xFF, which UTF-8 never holds, its kind, and its text
    size_t n_bytes;
    bool out_of_memory;
} weft_python_text;

// A weft_text_fn that appends to a weft_python_text. Release its bytes with weft_free.
WEFT_API void weft_python_collect(void *user, weft_text_kind kind, const char *text, size_t n_bytes);
// A weft_progress_fn that cancels once another thread has set the bool at `user`.
WEFT_API bool weft_python_go_on(void *user, uint64_t done, uint64_t total);
