#include "engine/prompts/disk_queue.h"

#include "base/size.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_COST = 16 << 10 }; // in bytes, of any write, so that the list stays short

typedef struct pending {
    struct pending *next;
    wf_disk_entry entry;
    struct timespec time;
    uint8_t bytes[];
} pending;

struct wf_disk_queue {
    wf_disk_store *store;
    weft_notice_fn notice;
    void *user;
    pending *reserved;
    pthread_t writer;
    pthread_mutex_t lock; // for what follows. It is never held while the file system works
    pthread_cond_t changed;
    pending *first, *last; // the first stays until its file is whole
    size_t n_free_bytes;
    bool is_closing;
};

static size_t cost_of(size_t n_bytes) { return wf_max(n_bytes, LEAST_COST); }

// NULL once the queue is closing and empty.
static pending *await_first(wf_disk_queue *q) {
    pthread_mutex_lock(&q->lock);
    while (!q->first && !q->is_closing) pthread_cond_wait(&q->changed, &q->lock);
    pending *first = q->first;
    pthread_mutex_unlock(&q->lock);
    return first;
}

static void *run_writer(void *user) {
    wf_disk_queue *q = user;
    bool is_failing = false;
    for (pending *p; (p = await_first(q)); free(p)) {
        if (p->entry.n_bytes == 0) {
            wf_disk_store_touch(q->store, p->entry.key, p->time);
        } else {
            weft_error err;
            const bool has_failed = wf_disk_store_write(q->store, p->entry, p->time, &err) != WEFT_OK;
            if (has_failed && !is_failing && q->notice) q->notice(q->user, err.message);
            is_failing = has_failed;
        }
        pthread_mutex_lock(&q->lock);
        q->first = p->next;
        q->n_free_bytes += cost_of(p->entry.n_bytes);
        pthread_mutex_unlock(&q->lock);
    }
    return NULL;
}

weft_status wf_disk_queue_new(wf_disk_queue **out, wf_disk_store *store, size_t max_bytes,
                              weft_notice_fn notice, void *user, weft_error *err) {
    wf_disk_queue *q = *out = malloc(sizeof *q);
    if (!q) return wf_fail_memory(err, "opening the cache's folder");
    *q = (wf_disk_queue){.store = store,
                         .notice = notice,
                         .user = user,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .n_free_bytes = max_bytes};
    const int code = pthread_create(&q->writer, NULL, run_writer, q);
    if (code == 0) return WEFT_OK;
    free(q);
    *out = NULL;
    return wf_fail(err, WEFT_NO_MEMORY, "cannot start thread to write the cache: %s", strerror(code));
}

void wf_disk_queue_free(wf_disk_queue *q) {
    if (!q) return;
    pthread_mutex_lock(&q->lock);
    q->is_closing = true;
    pthread_cond_signal(&q->changed);
    pthread_mutex_unlock(&q->lock);
    pthread_join(q->writer, NULL);
    pthread_cond_destroy(&q->changed);
    pthread_mutex_destroy(&q->lock);
    free(q);
}

// If so, it copies the bytes to `out`, unless that is NULL.
static bool is_queued(uint8_t *out, wf_disk_queue *q, wf_disk_entry entry) {
    pthread_mutex_lock(&q->lock);
    const pending *p = q->first;
    while (p && (p->entry.key != entry.key || p->entry.n_bytes != entry.n_bytes)) p = p->next;
    const bool is_found = p;
    if (p && out) memcpy(out, p->bytes, entry.n_bytes);
    pthread_mutex_unlock(&q->lock);
    return is_found;
}

bool wf_disk_queue_has(wf_disk_queue *q, wf_disk_entry entry) {
    return is_queued(NULL, q, entry) || wf_disk_store_has(q->store, entry);
}

bool wf_disk_queue_read(wf_disk_queue *q, wf_disk_entry entry) {
    return is_queued(entry.bytes, q, entry) || wf_disk_store_read(q->store, entry);
}

uint8_t *wf_disk_queue_reserve(wf_disk_queue *q, uint64_t key, size_t n_bytes, struct timespec time) {
    pthread_mutex_lock(&q->lock);
    const bool fits = cost_of(n_bytes) <= q->n_free_bytes;
    pthread_mutex_unlock(&q->lock);
    pending *p = q->reserved = fits ? malloc(sizeof *p + n_bytes + WF_CHECKSUM_BYTES) : NULL;
    if (!p) return NULL;
    *p = (pending){.entry = {key, p->bytes, n_bytes}, .time = time};
    return p->bytes;
}

void wf_disk_queue_push(wf_disk_queue *q) {
    pthread_mutex_lock(&q->lock);
    *(q->first ? &q->last->next : &q->first) = q->reserved;
    q->last = q->reserved;
    q->n_free_bytes -= cost_of(q->last->entry.n_bytes);
    pthread_cond_signal(&q->changed);
    pthread_mutex_unlock(&q->lock);
}
