// Large blocks of memory, straight from the system, and its word for having none.
#pragma once

#include "weft.h"

#include <errno.h>

// For a call on a file that has just failed. The C library allocates in some of those.
static inline weft_status wf_errno_status(void) { return errno == ENOMEM ? WEFT_NO_MEMORY : WEFT_IO; }

// Zeroed and page-aligned; a page costs nothing until it is touched. Huge pages where the system gives them.
// NULL on failure.
void *wf_pages_new(size_t n_bytes);
void wf_pages_free(void *pages, size_t n_bytes);
// As wf_pages_new, but it frees `old` and keeps as many of its pages as it can, with whatever they hold. The
// system takes longer to provide a page than weft does to fill it. `old` may be NULL.
void *wf_pages_renew(void *old, size_t n_old_bytes, size_t n_bytes);
// Keeps the pages that a range touches in memory, until they are unmapped. Sets errno if it fails.
bool wf_pages_lock(const void *start, size_t n_bytes);
// Drops from this process's memory the pages that a range of a read-only file mapping touches. They are read
// again if they are used.
void wf_pages_release(const void *mapped, size_t n_bytes);
