#include "base/memory.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void *wf_pages_new(size_t n_bytes) {
    if (n_bytes == 0) n_bytes = 1;
    void *pages = mmap(NULL, n_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
    madvise(pages, n_bytes, MADV_HUGEPAGE);
#endif
    return pages;
}

void wf_pages_free(void *pages, size_t n_bytes) {
    if (pages) munmap(pages, n_bytes ? n_bytes : 1);
}

static size_t offset_in_page(const void *at) { return (uintptr_t)at % (size_t)sysconf(_SC_PAGESIZE); }

bool wf_pages_lock(const void *start, size_t n_bytes) {
    const size_t offset = offset_in_page(start);
    return n_bytes == 0 || mlock((const char *)start - offset, n_bytes + offset) == 0;
}

void wf_pages_release(const void *mapped, size_t n_bytes) {
    const size_t offset = offset_in_page(mapped);
    madvise((char *)mapped - offset, n_bytes + offset, MADV_DONTNEED);
}
