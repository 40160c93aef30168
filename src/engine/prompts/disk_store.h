// A folder of checksummed entries, within a size. The oldest go first. Several processes may share it.
#pragma once

#include "format/file.h"

#include <time.h>

typedef struct {
    char path[WF_PATH_BYTES];
    int folder;
    uint64_t max_bytes, n_free_bytes; // the second may be written before the folder is listed again
} wf_disk_store;

// Makes the folder if it is absent. Close the store after a failure too.
weft_status wf_disk_store_open(wf_disk_store *store, const char *path, uint64_t max_bytes, weft_error *err);
void wf_disk_store_close(wf_disk_store *store);

typedef struct {
    uint64_t key;
    uint8_t *bytes; // a checksum is put after them
    size_t n_bytes;
} wf_disk_entry;

enum { WF_CHECKSUM_BYTES = 8 };

// Whether the entry's file is there with its full length.
bool wf_disk_store_has(const wf_disk_store *store, wf_disk_entry entry);
// Sets the age of an entry.
void wf_disk_store_touch(const wf_disk_store *store, uint64_t key, struct timespec time);
// False if it is absent or damaged, and then it is removed.
bool wf_disk_store_read(const wf_disk_store *store, wf_disk_entry entry);
weft_status wf_disk_store_write(wf_disk_store *store, wf_disk_entry entry, struct timespec time,
                                weft_error *err);
