#undef _FILE_OFFSET_BITS // which would rename mmap
#define _GNU_SOURCE
#include "allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
#define EXPORTED __attribute__((visibility("default")))
#define SANITIZERS(name) extern __typeof__(name) __interceptor_##name EXPORTED __attribute__((weak))
#define GLIBCS(name) extern __typeof__(name) __libc_##name EXPORTED

void *memalign(size_t alignment, size_t n_bytes);
SANITIZERS(malloc);
SANITIZERS(calloc);
SANITIZERS(realloc);
SANITIZERS(memalign);
SANITIZERS(free);
SANITIZERS(pthread_create);
SANITIZERS(mmap64);
SANITIZERS(munmap);
GLIBCS(malloc);
GLIBCS(calloc);
GLIBCS(realloc);
GLIBCS(memalign);
GLIBCS(free);

// The function that ours hides. dlsym allocates, so it cannot find the allocator itself.
#define HEAP(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)
#define NEXT(name) (__interceptor_##name ? __interceptor_##name : (__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static _Thread_local bool starts_thread; // a sanitizer allocates for that, and cannot do without
atomic_bool is_steered;
atomic_size_t n_live_allocations;

static bool fails(void) {
    if (!is_steered || starts_thread || !allocation_fails()) return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block) {
    n_live_allocations += block != NULL;
    return block;
}

EXPORTED void *malloc(size_t n_bytes) { return fails() ? NULL : counted(HEAP(malloc)(n_bytes)); }
EXPORTED void *calloc(size_t n, size_t size) { return fails() ? NULL : counted(HEAP(calloc)(n, size)); }

EXPORTED void *aligned_alloc(size_t alignment, size_t n_bytes) {
    return fails() ? NULL : counted(HEAP(memalign)(alignment, n_bytes));
}

EXPORTED void *realloc(void *block, size_t n_bytes) {
    if (!block) return malloc(n_bytes);
    n_live_allocations -= n_bytes == 0;
    return n_bytes > 0 && fails() ? NULL : HEAP(realloc)(block, n_bytes);
}

EXPORTED void free(void *block) {
    n_live_allocations -= block != NULL;
    HEAP(free)(block);
}

// A sanitizer's own copies of these two do not call malloc.
EXPORTED char *strndup(const char *text, size_t max_bytes) {
    const size_t n_bytes = strnlen(text, max_bytes);
    char *copy = calloc(n_bytes + 1, 1);
    return copy ? memcpy(copy, text, n_bytes) : NULL;
}

EXPORTED char *strdup(const char *text) { return strndup(text, strlen(text)); }

EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                            void *user) {
    if (fails()) return EAGAIN;
    starts_thread = true;
    const int code = NEXT(pthread_create)(id, attributes, run, user);
    starts_thread = false;
    return code;
}

// PCRE2 keeps some executable pages for later patterns, so only other mappings count as live.
static _Atomic(void *) executable[64];

static bool replace_executable(void *old, void *pages) {
    for (size_t i = 0; i < sizeof executable / sizeof *executable; i++)
        if (atomic_compare_exchange_strong(&executable[i], &(void *){old}, pages)) return true;
    return false;
}

EXPORTED void *mmap64(void *at, size_t n_bytes, int access, int flags, int file, off64_t offset) {
    if (fails()) return MAP_FAILED;
    void *pages = NEXT(mmap64)(at, n_bytes, access, flags, file, offset);
    if (pages != MAP_FAILED && !(flags & MAP_FIXED) &&
        !((access & PROT_EXEC) && replace_executable(NULL, pages)))
        n_live_allocations++;
    return pages;
}

EXPORTED void *mmap(void *at, size_t n_bytes, int access, int flags, int file, off_t offset) {
    return mmap64(at, n_bytes, access, flags, file, offset);
}

EXPORTED int munmap(void *pages, size_t n_bytes) {
    const int code = NEXT(munmap)(pages, n_bytes);
    if (code == 0 && !replace_executable(pages, NULL)) n_live_allocations--;
    return code;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
