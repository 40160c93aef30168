// An entry is a file named after its key, and ends in a checksum that the key seeds. So one that was cut
// short, by a crash or a full disk, needs no other record, and writing needs no fsync.
#include "engine/prompts/disk_store.h"

#include "base/memory.h"
#include "base/size.h"
#include "engine/prompts/digest.h"
#include "text/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static const char SUFFIX[] = ".weft-cache";
enum { KEY_DIGITS = 16 };

typedef struct {
    char text[KEY_DIGITS + sizeof SUFFIX];
} file_name;

static file_name name_of(uint64_t key) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%s", key, SUFFIX);
    return name;
}

// Another user's file could hold anything, under a right checksum.
static bool is_own(const struct stat *file) { return S_ISREG(file->st_mode) && file->st_uid == geteuid(); }

static bool is_whole(const struct stat *file, wf_disk_entry entry) {
    return is_own(file) && (uint64_t)file->st_size == entry.n_bytes + WF_CHECKSUM_BYTES;
}

// The size

typedef struct {
    uint64_t key, n_bytes;
    struct timespec time;
} listed;

static int oldest_first(const void *left, const void *right) {
    const struct timespec a = ((const listed *)left)->time, b = ((const listed *)right)->time;
    if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static weft_status list_entries(wf_buffer *list, size_t *n, const wf_disk_store *store, weft_error *err) {
    DIR *folder = opendir(store->path);
    if (!folder) return wf_fail(err, wf_errno_status(), "cannot list '%s': %s", store->path, strerror(errno));
    bool has_memory = true;
    for (const struct dirent *item; has_memory && (item = readdir(folder));) {
        const uint64_t key = strtoull(item->d_name, NULL, 16);
        const file_name name = name_of(key);
        struct stat file;
        if (strcmp(name.text, item->d_name) != 0 ||
            fstatat(store->folder, name.text, &file, AT_SYMLINK_NOFOLLOW) != 0 || !is_own(&file))
            continue;
        has_memory = wf_buffer_reserve(list, *n + 1, sizeof(listed));
        if (has_memory) ((listed *)list->data)[(*n)++] = (listed){key, (uint64_t)file.st_size, file.st_mtim};
    }
    closedir(folder);
    return has_memory ? WEFT_OK : wf_fail_memory(err, "listing the cache's folder");
}

// If `n_more` would not fit, it frees a tenth more than that needs, so that listings are rare. Others may
// write here too, so the next one comes after a tenth at most.
static weft_status evict(wf_disk_store *store, uint64_t n_more, weft_error *err) {
    wf_buffer list = {0};
    size_t n = 0;
    const weft_status status = list_entries(&list, &n, store, err);
    listed *entries = list.data;
    const uint64_t tenth = store->max_bytes / 10;
    uint64_t n_bytes = n_more;
    for (size_t i = 0; i < n; i++) n_bytes += entries[i].n_bytes;
    if (n > 0 && n_bytes > store->max_bytes) {
        qsort(entries, n, sizeof *entries, oldest_first);
        for (size_t i = 0; i < n && n_bytes > 9 * tenth; i++) {
            const file_name name = name_of(entries[i].key);
            unlinkat(store->folder, name.text, 0);
            n_bytes -= entries[i].n_bytes;
        }
    }
    free(entries);
    if (status == WEFT_OK) store->n_free_bytes = n_more + wf_min(store->max_bytes - n_bytes, tenth);
    return status;
}

static void make_parents(char *path) {
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

weft_status wf_disk_store_open(wf_disk_store *store, const char *path, uint64_t max_bytes, weft_error *err) {
    *store = (wf_disk_store){.folder = -1, .max_bytes = max_bytes};
    if (strlen(path) >= sizeof store->path) return wf_fail(err, WEFT_IO, "the folder's path is too long");
    memcpy(store->path, path, strlen(path) + 1);
    make_parents(store->path);
    if ((mkdir(path, S_IRWXU) != 0 && errno != EEXIST) ||
        (store->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || access(path, W_OK) != 0)
        return wf_fail(err, WEFT_IO, "cannot use the folder '%s': %s", path, strerror(errno));
    return evict(store, 0, err);
}

void wf_disk_store_close(wf_disk_store *store) {
    if (store->folder >= 0) close(store->folder);
}

// Entries

bool wf_disk_store_has(const wf_disk_store *store, wf_disk_entry entry) {
    const file_name name = name_of(entry.key);
    struct stat file;
    return fstatat(store->folder, name.text, &file, AT_SYMLINK_NOFOLLOW) == 0 && is_whole(&file, entry);
}

void wf_disk_store_touch(const wf_disk_store *store, uint64_t key, struct timespec time) {
    const file_name name = name_of(key);
    utimensat(store->folder, name.text, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

static bool transfer(int fd, wf_disk_entry entry, bool is_writing) {
    for (size_t at = 0, end = entry.n_bytes + WF_CHECKSUM_BYTES; at < end;) {
        const ssize_t n =
            is_writing ? write(fd, entry.bytes + at, end - at) : read(fd, entry.bytes + at, end - at);
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) return false;
        at += (size_t)n;
    }
    return true;
}

static uint64_t checksum(wf_disk_entry entry) { return wf_digest(entry.key, entry.bytes, entry.n_bytes); }

bool wf_disk_store_read(const wf_disk_store *store, wf_disk_entry entry) {
    const file_name name = name_of(entry.key);
    const int fd = openat(store->folder, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return false;
    struct stat file;
    const bool is_read = fstat(fd, &file) == 0 && is_whole(&file, entry) && transfer(fd, entry, false);
    close(fd);
    if (is_read && memcmp(entry.bytes + entry.n_bytes, &(uint64_t){checksum(entry)}, WF_CHECKSUM_BYTES) == 0)
        return true;
    unlinkat(store->folder, name.text, 0);
    return false;
}

weft_status wf_disk_store_write(wf_disk_store *store, wf_disk_entry entry, struct timespec time,
                                weft_error *err) {
    const uint64_t n_bytes = entry.n_bytes + WF_CHECKSUM_BYTES;
    if (n_bytes > store->max_bytes)
        return wf_fail(err, WEFT_IO, "an entry of %" PRIu64 " bytes is larger than the whole cache", n_bytes);
    if (n_bytes > store->n_free_bytes) WF_TRY(evict(store, n_bytes, err));
    memcpy(entry.bytes + entry.n_bytes, &(uint64_t){checksum(entry)}, WF_CHECKSUM_BYTES);
    const file_name name = name_of(entry.key);
    unlinkat(store->folder, name.text, 0);
    const int fd =
        openat(store->folder, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int failure = fd >= 0 && transfer(fd, entry, true) ? 0 : errno;
    if (fd >= 0) {
        futimens(fd, (struct timespec[]){time, time});
        if (close(fd) != 0 && !failure) failure = errno;
        if (failure) unlinkat(store->folder, name.text, 0);
    }
    if (failure) return wf_fail(err, WEFT_IO, "cannot write in '%s': %s", store->path, strerror(failure));
    store->n_free_bytes -= n_bytes;
    return WEFT_OK;
}
