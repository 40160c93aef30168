// Entries on their way into a store, and the thread that writes them. One other thread at a time may use it.
#pragma once

#include "engine/prompts/disk_store.h"

typedef struct wf_disk_queue wf_disk_queue;

// Only the queue may write to `store` from now on. `notice`, which may be NULL, is called on the queue's
// thread when writes begin to fail.
weft_status wf_disk_queue_new(wf_disk_queue **out, wf_disk_store *store, size_t max_bytes,
                              weft_notice_fn notice, void *user, weft_error *err);
// Writes all that is queued first.
void wf_disk_queue_free(wf_disk_queue *queue);

// These two see the entries in the queue as well as those in the store.
bool wf_disk_queue_has(wf_disk_queue *queue, wf_disk_entry entry);
bool wf_disk_queue_read(wf_disk_queue *queue, wf_disk_entry entry);

// Gives `n_bytes` to fill before wf_disk_queue_push, or NULL if the queue is full or memory is short. A write
// of no bytes only sets the age of the entry that has the key.
uint8_t *wf_disk_queue_reserve(wf_disk_queue *queue, uint64_t key, size_t n_bytes, struct timespec time);
void wf_disk_queue_push(wf_disk_queue *queue);
