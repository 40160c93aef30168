#include "callbacks.h"

#include <stdlib.h>
#include <string.h>

void weft_python_collect(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    weft_python_text *t = user;
    char *bytes = realloc(t->bytes, t->n_bytes + 2 + n_bytes);
    if (!bytes) {
        t->out_of_memory = true;
        return;
    }
    char *piece = bytes + t->n_bytes;
    piece[0] = '\xff';
    piece[1] = (char)kind;
    memcpy(piece + 2, text, n_bytes);
    t->bytes = bytes;
    t->n_bytes += 2 + n_bytes;
}

bool weft_python_go_on(void *user, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    return !*(volatile const bool *)user;
}
