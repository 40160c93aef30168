// JSON that is NULL may be absent or bad, or memory may have run out. So once one of jansson's allocations
// has failed, all of that request's fail. Writing JSON allocates too, so no reply can follow that looks
// right.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// Call it before other threads use JSON. What `allocate` gives is released with free.
void json_memory_install(json_malloc_t allocate);
// These two enclose a request, on its thread. The second says whether memory ran out.
void json_memory_watch(void);
bool json_memory_ran_out(void);
