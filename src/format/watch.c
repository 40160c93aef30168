#include "format/watch.h"

#include "base/size.h"
#include "format/catalog.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { CUT = -1, OVERWRITTEN = -2 };
enum { PIECE_BYTES = 1 << 16 };

struct wf_watch {
    int descriptor;
    off_t n_bytes;
    _Atomic uint64_t modified; // not the time of change, which a rename or a new link moves too
    atomic_int failure;        // 0, CUT, OVERWRITTEN or an errno
    pthread_mutex_t lock;      // for these two, and to move `modified`
    wf_hash_fn hash;           // NULL until there is a checksum
    uint64_t checksum;
    char path[];
};

static uint64_t time_of(const struct stat *info) {
    return (uint64_t)info->st_mtim.tv_sec * 1000000000 + (uint64_t)info->st_mtim.tv_nsec;
}

wf_watch *wf_watch_new(int descriptor, const struct stat *info, const char *path) {
    wf_watch *w = malloc(sizeof *w + strlen(path) + 1);
    if (!w) return NULL;
    *w = (wf_watch){descriptor, info->st_size, time_of(info), .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(w->path, path, strlen(path) + 1);
    return w;
}

void wf_watch_free(wf_watch *w) {
    if (!w) return;
    close(w->descriptor);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

// Each of these returns 0, or a failure.

static int read_exactly(uint8_t *out, const wf_watch *w, size_t offset, size_t n_bytes) {
    for (size_t n_done = 0; n_done < n_bytes;) {
        const ssize_t n = pread(w->descriptor, out + n_done, n_bytes - n_done, (off_t)(offset + n_done));
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) return n < 0 ? errno : CUT;
        n_done += (size_t)n;
    }
    return 0;
}

static int sum_file(uint64_t *sum, const wf_watch *w, wf_hash_fn hash, const atomic_bool *stop) {
    uint8_t *piece = malloc(PIECE_BYTES);
    int failure = piece ? 0 : ENOMEM;
    *sum = 0;
    for (size_t at = 0; !failure && at < (size_t)w->n_bytes; at += PIECE_BYTES) {
        const size_t n = wf_min(PIECE_BYTES, (size_t)w->n_bytes - at);
        failure = stop && atomic_load(stop) ? ECANCELED : read_exactly(piece, w, at, n);
        if (!failure) *sum = hash(*sum, piece, n);
    }
    free(piece);
    return failure;
}

static int read_time(uint64_t *time, const wf_watch *w) {
    struct stat now;
    if (fstat(w->descriptor, &now) != 0) return errno;
    *time = time_of(&now);
    if (now.st_size == w->n_bytes) return 0;
    return now.st_size < w->n_bytes ? CUT : OVERWRITTEN;
}

// The time is read before the bytes, so a write during the comparison brings another.
static int compare_bytes(wf_watch *w) {
    uint64_t time = 0, sum;
    int failure = read_time(&time, w);
    if (failure || time == atomic_load(&w->modified)) return failure;
    if (!w->hash) return OVERWRITTEN;
    if ((failure = sum_file(&sum, w, w->hash, NULL))) return failure;
    if (sum != w->checksum) return OVERWRITTEN;
    atomic_store(&w->modified, time);
    return 0;
}

static int find_change(wf_watch *w) {
    uint64_t time = 0;
    int failure = read_time(&time, w);
    if (failure || time == atomic_load(&w->modified)) return failure;
    pthread_mutex_lock(&w->lock);
    failure = compare_bytes(w);
    pthread_mutex_unlock(&w->lock);
    return failure;
}

void wf_source_remember(const wf_source *source, wf_hash_fn hash, const atomic_bool *stop) {
    for (size_t i = 0; i < source->n_files; i++) {
        wf_watch *w = source->files[i].watch;
        uint64_t sum;
        if (sum_file(&sum, w, hash, stop) || find_change(w)) return;
        pthread_mutex_lock(&w->lock);
        w->checksum = sum;
        w->hash = hash;
        pthread_mutex_unlock(&w->lock);
    }
}

// A failure lasts even if the file is put back, because the cache may hold what was computed meanwhile.
static weft_status check(wf_watch *w, weft_error *err) {
    int failure = atomic_load(&w->failure);
    if (!failure) failure = find_change(w);
    if (!failure) return WEFT_OK;
    atomic_store(&w->failure, failure);
    if (failure > 0) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", w->path, strerror(failure));
    return wf_fail(err, WEFT_IO,
                   "'%s' was %s while it was in use; load it again, and next time replace it with mv",
                   w->path, failure == CUT ? "cut short" : "changed");
}

weft_status wf_source_check(const wf_source *source, weft_error *err) {
    for (size_t i = 0; i < source->n_files; i++) WF_TRY(check(source->files[i].watch, err));
    return WEFT_OK;
}

// Reading

static void read_bytes(uint8_t *out, wf_watch *w, size_t offset, size_t n_bytes) {
    const int failure = read_exactly(out, w, offset, n_bytes);
    if (!failure) return;
    atomic_store(&w->failure, failure);
    memset(out, 0, n_bytes);
}

static bool holds(const wf_file *file, const uint8_t *at) {
    return (uintptr_t)at - (uintptr_t)file->bytes < file->n_bytes;
}

// NULL if `at` is in none of the tensor's files.
static const wf_file *file_at(const wf_stored_tensor *t, const uint8_t *at) {
    for (size_t i = 0; i < t->n_pieces; i++)
        if (holds(&t->pieces[i].values.file, at)) return &t->pieces[i].values.file;
    return holds(&t->file, at) ? &t->file : NULL;
}

const void *wf_tensor_read(const wf_tensor *t, size_t first_row, size_t n_rows, void *scratch) {
    const uint8_t *rows = wf_tensor_rows(t, first_row, n_rows, scratch);
    const wf_file *file = file_at((const wf_stored_tensor *)t, rows);
    if (!file) return rows;
    read_bytes(scratch, file->watch, (size_t)(rows - file->bytes), n_rows * t->row_bytes);
    return scratch;
}

weft_status wf_tensor_detach(const wf_tensor *t, weft_error *err) {
    wf_stored_tensor *stored = (wf_stored_tensor *)t;
    if (!stored->pieces && !stored->file.bytes) return WEFT_OK;
    uint8_t *copy = malloc(wf_tensor_bytes(t));
    if (!copy) return wf_fail(err, WEFT_NO_MEMORY, "out of memory loading tensor '%s'", t->name);
    wf_tensor_read(t, 0, t->n_rows, copy);
    free(stored->pieces);
    stored->data = stored->detached = copy;
    stored->file = (wf_file){0};
    stored->pieces = NULL;
    stored->n_pieces = 0;
    return WEFT_OK;
}
