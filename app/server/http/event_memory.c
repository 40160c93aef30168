#include "server/http/event_memory.h"

#include <event2/event.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1 << 18, // only a body or a reply takes more at once, and those failures are handled
    PATIENCE_MS = 2000,
};

static const server_log *last_words;

static void *resize(void *block, size_t n_bytes) {
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        void *resized = realloc(block, n_bytes);
        if (resized || n_bytes == 0 || n_bytes > SMALL_BYTES) return resized;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    last_words->print("error: out of memory for connections");
    _exit(EXIT_FAILURE);
}

static void *allocate(size_t n_bytes) { return resize(NULL, n_bytes); }

void event_memory_install(const server_log *log) {
    last_words = log;
    event_set_mem_functions(allocate, resize, free);
}
