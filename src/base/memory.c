#define _GNU_SOURCE // for mremap
#include "base/memory.h"

#include "base/size.h"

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

// Whole huge pages move, so that none is split.
void *wf_pages_renew(void *old, size_t n_old_bytes, size_t n_bytes) {
    char *pages = wf_pages_new(n_bytes);
#ifdef MREMAP_FIXED
    const size_t huge = 2 << 20, from = -(uintptr_t)old % huge, to = -(uintptr_t)pages % huge;
    if (old && pages && n_old_bytes >= from + huge && n_bytes >= to + huge) {
        const size_t n_moved = wf_min(n_old_bytes - from, n_bytes - to) / huge * huge, end = from + n_moved;
        if (mremap((char *)old + from, n_moved, n_moved, MREMAP_MAYMOVE | MREMAP_FIXED, pages + to) !=
            MAP_FAILED) {
            // Another thread may map the gap at once.
            if (from) munmap(old, from);
            if (end < n_old_bytes) munmap((char *)old + end, n_old_bytes - end);
            return pages;
        }
        wf_pages_free(pages, n_bytes); // the failure may have left a gap in it
        pages = NULL;
    }
#endif
    wf_pages_free(old, n_old_bytes);
    return pages || !old ? pages : wf_pages_new(n_bytes);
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
