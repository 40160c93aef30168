#include "text/jinja/run.h"

#include "base/size.h"
#include "text/utf8.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

// AddressSanitizer is told where one allocation in a chunk ends, and a gap keeps the next one off.
#ifndef __has_feature
#define __has_feature(feature) 0 // NOLINT(bugprone-reserved-identifier)
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 8 };
#define POISON ASAN_POISON_MEMORY_REGION
#define UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
enum { GAP_BYTES = 0 };
#define POISON(bytes, n_bytes) ((void)0)
#define UNPOISON(bytes, n_bytes) ((void)0)
#endif

enum { CHUNK_BYTES = 32 << 10, ALIGNMENT = 8 };

struct wj_chunk {
    struct wj_chunk *next;
    size_t n_bytes;
    _Alignas(ALIGNMENT) char bytes[];
};

static void forget_cursor_in(wj_run *r, const char *bytes, size_t n_bytes) {
    if ((uintptr_t)r->cursor.text - (uintptr_t)bytes < n_bytes) r->cursor.text = NULL;
}

void wj_rewind(wj_run *r, wj_memory earlier) {
    while (r->memory.chunks != earlier.chunks) {
        struct wj_chunk *next = r->memory.chunks->next;
        forget_cursor_in(r, r->memory.chunks->bytes, r->memory.chunks->n_bytes);
        free(r->memory.chunks);
        r->memory.chunks = next;
    }
    POISON(earlier.next,
           r->memory.n_allocated == earlier.n_allocated ? earlier.n_free - r->memory.n_free : earlier.n_free);
    forget_cursor_in(r, earlier.next, earlier.n_free);
    r->memory = earlier;
}

void wj_run_clear(wj_run *r) { wj_rewind(r, (wj_memory){0}); }

static bool completes(wj_run *r, void (*fn)(wj_run *r, void *context), void *context) {
    jmp_buf here;
    r->on_failure = &here;
    if (setjmp(here)) return false;
    fn(r, context);
    return true;
}

weft_status wj_try(wj_run *r, void (*fn)(wj_run *r, void *context), void *context) {
    // The host's locale would change decimal points and the names of months.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return wf_fail_memory(&r->error, "running a template");
    locale_t hosts = uselocale(plain);
    jmp_buf *outer = r->on_failure;
    const size_t depth = r->depth, line = r->line;
    if (!outer) r->stack_start = (uintptr_t)__builtin_frame_address(0);
    const bool is_complete = completes(r, fn, context);
    r->on_failure = outer;
    r->depth = depth;
    r->line = line;
    uselocale(hosts);
    freelocale(plain);
    return is_complete ? WEFT_OK : r->error.status;
}

void wj_fail(wj_run *r, const char *format, ...) {
    char *message = r->error.message;
    const size_t start =
        r->line ? (size_t)snprintf(message, sizeof r->error.message, "line %zu: ", r->line) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof r->error.message - start, format, arguments);
    va_end(arguments);
    message[wf_utf8_valid_prefix(message, strlen(message))] = '\0';
    r->error.status = WEFT_BAD_ARGUMENT;
    longjmp(*r->on_failure, 1);
}

void wj_fail_limit(wj_run *r, size_t limit, const char *unit) {
    wj_fail(r, "over the limit of %zu %s", limit, unit);
}

void wj_fail_depth(wj_run *r) {
    wj_fail(r, "maximum recursion depth exceeded: over %d levels, or %d KiB of stack", WJ_MAX_DEPTH,
            WJ_MAX_STACK >> 10);
}

void wj_fail_memory(wj_run *r) {
    wf_error_set(&r->error, WEFT_NO_MEMORY, "out of memory running a template");
    longjmp(*r->on_failure, 1);
}

static char *add_chunk(wj_run *r, size_t n_bytes) {
    if (n_bytes > WJ_MAX_MEMORY - r->memory.n_allocated)
        wj_fail_limit(r, WJ_MAX_MEMORY >> 20, "MiB of memory");
    struct wj_chunk *chunk = malloc(sizeof *chunk + n_bytes);
    if (!chunk) wj_fail_memory(r);
    chunk->n_bytes = n_bytes;
    chunk->next = r->memory.chunks;
    r->memory.chunks = chunk;
    r->memory.n_allocated += n_bytes;
    return chunk->bytes;
}

void *wj_allocate(wj_run *r, size_t n_items, size_t item_bytes) {
    size_t n_bytes;
    if (!wf_checked_mul(&n_bytes, n_items, item_bytes)) n_bytes = SIZE_MAX;
    if (n_bytes > CHUNK_BYTES / 4) return add_chunk(r, n_bytes);
    const size_t n_taken = wf_round_up(n_bytes, ALIGNMENT) + GAP_BYTES;
    if (n_taken >= r->memory.n_free) {
        r->memory.next = add_chunk(r, CHUNK_BYTES);
        r->memory.n_free = CHUNK_BYTES;
        POISON(r->memory.next, CHUNK_BYTES);
    }
    UNPOISON(r->memory.next, n_bytes);
    r->memory.next += n_taken;
    r->memory.n_free -= n_taken;
    return r->memory.next - n_taken;
}

void *wj_duplicate(wj_run *r, const void *source, size_t n_bytes) {
    return memcpy(wj_allocate(r, n_bytes, 1), source, n_bytes);
}

void *wj_grow(wj_run *r, void *items, size_t n_items, size_t *capacity, size_t item_bytes) {
    if (n_items < *capacity) return items;
    *capacity = wf_max(4, 2 * n_items);
    void *larger = wj_allocate(r, *capacity, item_bytes);
    return n_items ? memcpy(larger, items, n_items * item_bytes) : larger;
}
