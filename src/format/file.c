#include "format/file.h"

#include "base/memory.h"
#include "base/size.h"
#include "format/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PASS_THE_FOLDER "pass the Hugging Face folder that holds config.json and the .safetensors files"

bool wf_file_has(wf_file file, size_t offset, const char *text) {
    const size_t n = strlen(text);
    return offset <= file.n_bytes && n <= file.n_bytes - offset && memcmp(file.bytes + offset, text, n) == 0;
}

static bool is_web_page(wf_file file) {
    char start[256] = {0};
    memcpy(start, file.bytes, wf_min(file.n_bytes, sizeof start - 1));
    const char *tag = start + strspn(start, " \t\r\n\xEF\xBB\xBF"); // with the bytes of a byte order mark
    static const char *const tags[] = {"<!doctype", "<html", "<head", "<?xml"};
    for (size_t i = 0; i < WF_COUNT(tags); i++)
        if (strncasecmp(tag, tags[i], strlen(tags[i])) == 0) return true;
    return false;
}

static weft_status refuse_stand_in(wf_file file, weft_error *err) {
    if (wf_file_has(file, 0, "version https://git-lfs"))
        return wf_fail(
            err, WEFT_BAD_MODEL,
            "this is a Git LFS pointer of %zu bytes, not the file itself; run 'git lfs pull' in its "
            "repository, or download the file directly",
            file.n_bytes);
    if (is_web_page(file))
        return wf_fail(
            err, WEFT_BAD_MODEL,
            "this is an HTML or XML page, not a model; the download saved an error, login or preview "
            "page, so download it again from the file's direct link");
    return WEFT_OK;
}

static weft_status map_descriptor(wf_file *out, int descriptor, const char *path, weft_error *err) {
    struct stat info;
    if (fstat(descriptor, &info) != 0) return wf_fail(err, WEFT_IO, "cannot read: %s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return wf_fail(err, WEFT_IO, "not a regular file; a model cannot be read from a pipe or a device");
    if (info.st_size == 0)
        return wf_fail(err, WEFT_BAD_MODEL, "the file is empty (0 bytes); " WF_DOWNLOAD_AGAIN);
    const size_t n_bytes = (size_t)info.st_size;
    const void *bytes = mmap(NULL, n_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return wf_fail(err, wf_errno_status(), "cannot map %zu bytes into memory: %s", n_bytes,
                       strerror(errno));
    *out = (wf_file){bytes, n_bytes, wf_watch_new(descriptor, &info, path)};
    if (out->watch) return WEFT_OK;
    wf_file_unmap(*out);
    return wf_fail_memory(err, "opening it");
}

weft_status wf_file_map(wf_file *out, const char *path, weft_error *err) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a named pipe must not hang us
    if (descriptor < 0) return wf_fail(err, WEFT_IO, "cannot open: %s", strerror(errno));
    weft_status status = map_descriptor(out, descriptor, path, err);
    if (status != WEFT_OK) {
        close(descriptor);
        return status;
    }
    status = refuse_stand_in(*out, err);
    if (status != WEFT_OK) wf_file_unmap(*out);
    return status;
}

void wf_file_unmap(wf_file file) {
    munmap((void *)file.bytes, file.n_bytes);
    wf_watch_free(file.watch);
}

weft_status wf_file_truncated(wf_file file, uint64_t n_needed, weft_error *err) {
    return wf_fail(err, WEFT_BAD_MODEL,
                   "the file is truncated: it has %zu bytes and needs at least %" PRIu64
                   "; " WF_DOWNLOAD_AGAIN,
                   file.n_bytes, n_needed);
}

#define OLD_GGML "this is a GGML file, the format before GGUF; download a GGUF version of the model"

static const struct {
    size_t offset;
    const char *signature;
    weft_status status;
    const char *diagnosis;
} other_formats[] = {
    {0, "lmgg", WEFT_UNSUPPORTED, OLD_GGML},
    {0, "fmgg", WEFT_UNSUPPORTED, OLD_GGML},
    {0, "tjgg", WEFT_UNSUPPORTED, OLD_GGML},
    {0, "algg", WEFT_UNSUPPORTED, OLD_GGML},
    {8, "{\"", WEFT_UNSUPPORTED, "this is a safetensors file, which holds weights alone; " PASS_THE_FOLDER},
    {0, "PK\x03\x04", WEFT_UNSUPPORTED,
     "this is a PyTorch checkpoint or another zip archive; " PASS_THE_FOLDER},
    {0, "\x80\x02", WEFT_UNSUPPORTED, "this is a PyTorch checkpoint; " PASS_THE_FOLDER},
    {0, "\x1F\x8B", WEFT_BAD_MODEL, "this is a gzip archive; unpack it first"},
    {0, "{", WEFT_BAD_MODEL, "this is JSON text, not a model; pass a GGUF file, or " PASS_THE_FOLDER},
};

weft_status wf_file_not_gguf(wf_file file, weft_error *err) {
    for (size_t i = 0; i < WF_COUNT(other_formats); i++)
        if (wf_file_has(file, other_formats[i].offset, other_formats[i].signature))
            return wf_fail(err, other_formats[i].status, "%s", other_formats[i].diagnosis);
    static const uint8_t zeros[16];
    if (file.n_bytes >= sizeof zeros && memcmp(file.bytes, zeros, sizeof zeros) == 0)
        return wf_fail(err, WEFT_BAD_MODEL, "not a GGUF file: it starts with zeros; " WF_DOWNLOAD_AGAIN);
    return wf_fail(err, WEFT_BAD_MODEL,
                   "not a GGUF file (it has %zu bytes, and no GGUF signature); a model is a GGUF file or a "
                   "Hugging Face folder",
                   file.n_bytes);
}

weft_status wf_path_join(char out[WF_PATH_BYTES], const char *folder, const char *name, weft_error *err) {
    if (snprintf(out, WF_PATH_BYTES, "%s/%s", folder, name) < WF_PATH_BYTES) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "the path is too long");
}

bool wf_same_file(const char *a, const char *b) {
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool wf_name_starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

bool wf_name_ends_with(const char *name, const char *suffix) {
    const size_t n_name = strlen(name), n_suffix = strlen(suffix);
    return n_name >= n_suffix && strcmp(name + n_name - n_suffix, suffix) == 0;
}

bool wf_folder_find(char out[WF_PATH_BYTES], const char *folder, const char *suffix) {
    DIR *listing = opendir(folder);
    if (!listing) return false;
    bool found = false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!wf_name_ends_with(entry->d_name, suffix) || (found && strcmp(entry->d_name, out) > 0)) continue;
        snprintf(out, WF_PATH_BYTES, "%s", entry->d_name);
        found = true;
    }
    closedir(listing);
    return found;
}

bool wf_folder_lacks(const char *folder, const char *name) {
    char path[WF_PATH_BYTES];
    struct stat info;
    return wf_path_join(path, folder, name, NULL) == WEFT_OK && lstat(path, &info) != 0 && errno == ENOENT;
}
