// A folder of checksummed entries, within a size. The oldest go first. Several processes may share it.
#pragma once

#include "format/file.h"

#include <time.h>

typedef struct {
    char path[WF_PATH_BYTES];
    int folder;
    uint64_t n_bytes, max_bytes;
} wf_disk_store;

// Makes the folder if it is absent. Close the store after a failure too.
weft_status wf_disk_store_open(wf_disk_store *store, const char *path, uint64_t max_bytes, weft_error *err);
void wf_disk_store_close(wf_disk_store *store);

typedef struct {
    uint64_t key;
    uint8_t *bytes; // with room for a checksum after them
    size_t n_bytes;
} wf_disk_entry;

enum { WF_CHECKSUM_BYTES = 8 };

// Whether the entry's file is there with its full length.
bool wf_disk_store_has(const wf_disk_store *store, wf_disk_entry entry);
// The same, and sets its age.
bool wf_disk_store_touch(const wf_disk_store *store, wf_disk_entry entry, struct timespec time);
// False if it is absent or damaged, and then it is removed.
bool wf_disk_store_read(const wf_disk_store *store, wf_disk_entry entry);
weft_status wf_disk_store_write(wf_disk_store *store, wf_disk_entry entry, struct timespec time,
                                weft_error *err);
