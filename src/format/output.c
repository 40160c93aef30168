#include "format/output.h"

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

// Such as /dev/stdout, when that goes to a file. A rename would replace the system's link.
static bool is_link_to_stream(const char *path) {
    struct stat target, stream;
    if (lstat(path, &target) != 0 || !S_ISLNK(target.st_mode) || stat(path, &target) != 0) return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == target.st_dev && stream.st_ino == target.st_ino)
            return true;
    return false;
}

weft_status wf_output_open(wf_output *out, const char *path, weft_error *err) {
    enum { MAX_ATTEMPTS = 1000 };
    *out = (wf_output){.path = path};
    struct stat info;
    if (!*path) return wf_fail(err, WEFT_BAD_ARGUMENT, "the output's name is empty");
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return cannot_write(path, S_ISDIR(info.st_mode) ? "it is a folder" : "it is not a regular file", err);
    if (is_link_to_stream(path)) return cannot_write(path, "it is a standard stream, not a file", err);
    // Not mkstemp, whose file would keep the mode 0600.
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (snprintf(out->temporary, sizeof out->temporary, "%s.%d.partial", path, attempt) >= WF_PATH_BYTES)
            return cannot_write(path, strerror(ENAMETOOLONG), err);
        out->stream = fopen(out->temporary, "wbxe");
        if (out->stream) return WEFT_OK;
        if (errno == ENOMEM) return wf_fail_memory(err, "opening a file");
        if (errno != EEXIST) break;
    }
    return cannot_write(path, strerror(errno), err);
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

// Makes the new name last through a power cut. Some file systems cannot, and the file is whole anyway.
static void sync_folder_of(const char *path) {
    char folder[WF_PATH_BYTES];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    const int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

weft_status wf_output_close(wf_output *out, weft_status status, weft_error *err) {
    if (status == WEFT_OK) note(out, fflush(out->stream) == 0 && fsync(fileno(out->stream)) == 0);
    note(out, fclose(out->stream) == 0);
    if (status == WEFT_OK && !out->failure) note(out, rename(out->temporary, out->path) == 0);
    if (status == WEFT_OK) status = wf_output_status(out, err);
    if (status == WEFT_OK) {
        sync_folder_of(out->path);
    } else {
        unlink(out->temporary);
    }
    return status;
}
