#include "server/http/json_memory.h"

#include <stdlib.h>

static json_malloc_t source;
static _Thread_local bool is_watched, has_run_out;

static void *allocate_until_failure(size_t n_bytes) {
    void *bytes = has_run_out ? NULL : source(n_bytes);
    has_run_out = is_watched && !bytes;
    return bytes;
}

void json_memory_install(json_malloc_t allocate) {
    source = allocate;
    json_set_alloc_funcs(allocate_until_failure, free);
}

void json_memory_watch(void) { is_watched = true; }

bool json_memory_ran_out(void) {
    const bool ran_out = has_run_out;
    is_watched = has_run_out = false;
    return ran_out;
}
