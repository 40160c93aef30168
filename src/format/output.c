#include "format/output.h"

#include "base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status cannot_write(const char *path, const char *cause, weft_error *err) {
    const weft_status status = wf_fail(err, WEFT_IO, "cannot write: %s", cause);
    wf_error_prefix(err, "%s", path);
    return status;
}

// Such as /dev/stdout, when that goes to a file. The stream would go on writing to the file that was
// replaced.
static bool is_link_to_stream(const char *path) {
    struct stat target, stream;
    if (lstat(path, &target) != 0 || !S_ISLNK(target.st_mode) || stat(path, &target) != 0) return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == target.st_dev && stream.st_ino == target.st_ino)
            return true;
    return false;
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

static const char *folder_of(char folder[WF_PATH_BYTES], const char *path) {
    snprintf(folder, WF_PATH_BYTES, "%.*s.", (int)folder_length(path), path);
    return folder;
}

// Not realpath, which fails on a link to a file that is yet to be made.
static bool follow_links(char target[WF_PATH_BYTES], const char *path) {
    enum { MAX_LINKS = 64 };
    char link[WF_PATH_BYTES];
    size_t n_kept = 0;
    for (int i = 0; i < MAX_LINKS && n_kept + strlen(path) < WF_PATH_BYTES; i++, path = link) {
        memcpy(target + n_kept, path, strlen(path) + 1);
        const ssize_t n = readlink(target, link, sizeof link - 1);
        if (n < 0) return true;
        link[n] = '\0';
        n_kept = *link == '/' ? 0 : folder_length(target);
    }
    return false;
}

weft_status wf_output_locate(char target[WF_PATH_BYTES], const char *path, weft_error *err) {
    if (!*path) return wf_fail(err, WEFT_BAD_ARGUMENT, "the output's name is empty");
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (!exists && errno != ENOENT) return cannot_write(path, strerror(errno), err);
    if (exists && !S_ISREG(info.st_mode))
        return cannot_write(path, S_ISDIR(info.st_mode) ? "it is a folder" : "it is not a regular file", err);
    if (is_link_to_stream(path)) return cannot_write(path, "it is a standard stream, not a file", err);
    // A rename would pass over the file's own protection.
    if (exists && (!(info.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) || access(path, W_OK) != 0))
        return cannot_write(path, "it is read-only", err);
    if (!follow_links(target, path)) return cannot_write(path, strerror(ENAMETOOLONG), err);
    char folder[WF_PATH_BYTES];
    return access(folder_of(folder, target), W_OK) == 0 ? WEFT_OK : cannot_write(path, strerror(errno), err);
}

// Not mkstemp, whose file would keep the mode 0600. Sets errno if it fails.
static int create_temporary(wf_output *out, mode_t mode) {
    enum { MAX_ATTEMPTS = 1000 };
    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        errno = ENAMETOOLONG;
        if (snprintf(out->temporary, WF_PATH_BYTES, "%s.%d.partial", out->target, i) >= WF_PATH_BYTES) break;
        const int descriptor = open(out->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
    return -1;
}

// Whether the new file can stand in for the old one under all its names, and for all its users.
static bool take_place_of(int descriptor, const struct stat *old) {
    return old->st_nlink == 1 && fchown(descriptor, old->st_uid, old->st_gid) == 0 &&
           fchmod(descriptor, old->st_mode & 07777) == 0;
}

weft_status wf_output_open(wf_output *out, const char *path, weft_error *err) {
    *out = (wf_output){.path = path};
    WF_TRY(wf_output_locate(out->target, path, err));
    struct stat old;
    const bool replaces = stat(out->target, &old) == 0;
    const int descriptor = create_temporary(out, replaces ? 0600 : 0666);
    if (descriptor < 0) return cannot_write(path, strerror(errno), err);
    if (replaces) out->placing = take_place_of(descriptor, &old) ? WF_OUTPUT_RENAMED : WF_OUTPUT_COPIED;
    out->stream = fdopen(descriptor, "wb");
    if (out->stream) return WEFT_OK;
    close(descriptor);
    unlink(out->temporary);
    return wf_fail_memory(err, "opening a file");
}

static void note(wf_output *out, bool succeeded) {
    if (!succeeded && !out->failure) out->failure = errno ? errno : EIO;
}

void wf_output_write(wf_output *out, const void *bytes, size_t n_bytes) {
    if (!out->failure) note(out, fwrite(bytes, 1, n_bytes, out->stream) == n_bytes);
    out->n_bytes += n_bytes;
}

void wf_output_pad(wf_output *out, size_t alignment) {
    while (out->n_bytes % alignment != 0) wf_output_write(out, "", 1);
}

weft_status wf_output_status(const wf_output *out, weft_error *err) {
    return out->failure ? cannot_write(out->path, strerror(out->failure), err) : WEFT_OK;
}

// Putting it in place. Each of these returns 0 or an errno.

static int copy_range(int to, int from, size_t start, size_t end) {
    char bytes[1 << 16];
    for (size_t at = start; at < end;) {
        ssize_t n = pread(from, bytes, wf_min(sizeof bytes, end - at), (off_t)at);
        if (n > 0) n = pwrite(to, bytes, (size_t)n, (off_t)at);
        if (n <= 0) return n < 0 ? errno : EIO;
        at += (size_t)n;
    }
    return 0;
}

// What lies past the old end goes first, so that a full disk leaves the old bytes as they were.
static int overwrite(int to, int from, size_t n_bytes) {
    struct stat old;
    if (fstat(to, &old) != 0) return errno;
    const size_t n_shared = wf_min((size_t)old.st_size, n_bytes);
    int failure = copy_range(to, from, n_shared, n_bytes);
    if (failure) return ftruncate(to, old.st_size) == 0 ? failure : errno;
    failure = copy_range(to, from, 0, n_shared);
    if (failure) return failure;
    return ftruncate(to, (off_t)n_bytes) == 0 && fsync(to) == 0 ? 0 : errno;
}

static int copy_into_place(const wf_output *out) {
    const int from = open(out->temporary, O_RDONLY | O_CLOEXEC);
    if (from < 0) return errno;
    const int to = open(out->target, O_WRONLY | O_CLOEXEC);
    const int failure = to < 0 ? errno : overwrite(to, from, out->n_bytes);
    if (to >= 0) close(to);
    close(from);
    return failure;
}

static int put_in_place(const wf_output *out) {
    // Unlike a rename, a link never replaces a file that has appeared meanwhile. Some file systems have none.
    const bool is_copied = out->placing == WF_OUTPUT_COPIED;
    if (out->placing != WF_OUTPUT_RENAMED) {
        const int failure = is_copied ? copy_into_place(out) : link(out->temporary, out->target) ? errno : 0;
        if (!failure) unlink(out->temporary);
        if (!failure || is_copied || failure == EEXIST) return failure;
    }
    return rename(out->temporary, out->target) == 0 ? 0 : errno;
}

// Makes the new name last through a power cut. Some file systems cannot, and the file is whole anyway.
static void sync_folder_of(const char *path) {
    char folder[WF_PATH_BYTES];
    const int descriptor = open(folder_of(folder, path), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

weft_status wf_output_close(wf_output *out, weft_status status, weft_error *err) {
    if (status == WEFT_OK) note(out, fflush(out->stream) == 0 && fsync(fileno(out->stream)) == 0);
    note(out, fclose(out->stream) == 0);
    if (status == WEFT_OK) status = wf_output_status(out, err);
    if (status != WEFT_OK) {
        unlink(out->temporary);
        return status;
    }
    const int failure = put_in_place(out);
    sync_folder_of(out->target);
    if (!failure) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "%s: cannot write: %s; the result is kept as '%s'", out->path,
                   strerror(failure), out->temporary);
}
