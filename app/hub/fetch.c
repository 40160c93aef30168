#include "hub/fetch.h"

#include "base/size.h"
#include "hub/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
    CURL *curl;
    const hub_repo *repo;
    const hub_file *file;
    char url[PATH_MAX], blob[PATH_MAX], partial[PATH_MAX];
    int fd;             // of `partial`
    EVP_MD_CTX *digest; // of its bytes so far
} download;

// The checksum

static weft_status digest_add(download *d, const char *bytes, size_t n_bytes, weft_error *err) {
    if (EVP_DigestUpdate(d->digest, bytes, n_bytes)) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "OpenSSL failed to compute a checksum");
}

static weft_status digest_start(download *d, weft_error *err) {
    const bool is_lfs = strlen(d->file->oid) == HUB_SHA256_DIGITS;
    if (!EVP_DigestInit_ex(d->digest, is_lfs ? EVP_sha256() : EVP_sha1(), NULL))
        return wf_fail(err, WEFT_UNSUPPORTED, "OpenSSL does not offer %s", is_lfs ? "SHA-256" : "SHA-1");
    if (is_lfs) return WEFT_OK;
    char git_header[32];
    snprintf(git_header, sizeof git_header, "blob %" PRIu64, d->file->size);
    return digest_add(d, git_header, strlen(git_header) + 1, err);
}

static bool digest_matches(download *d) {
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned n_bytes = 0;
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    if (!EVP_DigestFinal_ex(d->digest, sum, &n_bytes)) return false;
    for (size_t i = 0; i < n_bytes; i++) snprintf(hex + 2 * i, 3, "%02x", sum[i]);
    return strcmp(hex, d->file->oid) == 0;
}

static weft_status digest_earlier_bytes(download *d, uint64_t n_earlier, weft_error *err) {
    char bytes[1 << 16];
    for (uint64_t offset = 0; offset < n_earlier;) {
        const ssize_t n_read = pread(d->fd, bytes, wf_min(sizeof bytes, n_earlier - offset), (off_t)offset);
        if (n_read < 0) return hub_fail_errno(err, "read", d->partial);
        if (n_read == 0) return wf_fail(err, WEFT_IO, "'%s' shrank while it was read", d->partial);
        WF_TRY(digest_add(d, bytes, (size_t)n_read, err));
        offset += (uint64_t)n_read;
        WF_TRY(hub_report(d->repo, d->file->path, offset, d->file->size, err));
    }
    return WEFT_OK;
}

// The blob

// Bytes go to their own offsets and the file is never truncated, so that where locks do not work, a second
// run only writes the same bytes again.
static weft_status store(void *user, uint64_t offset, const char *bytes, size_t n_bytes, weft_error *err) {
    download *d = user;
    if (offset + n_bytes > d->file->size)
        return wf_fail(err, WEFT_IO, "the server sent more than the %" PRIu64 " bytes listed", d->file->size);
    if (offset == 0) WF_TRY(digest_start(d, err));
    for (size_t done = 0; done < n_bytes;) {
        const ssize_t n_written = pwrite(d->fd, bytes + done, n_bytes - done, (off_t)(offset + done));
        if (n_written < 0) return hub_fail_errno(err, "write", d->partial);
        done += (size_t)n_written;
    }
    return digest_add(d, bytes, n_bytes, err);
}

static weft_status check_room(const download *d, uint64_t n_needed, weft_error *err) {
    struct statvfs disk;
    if (statvfs(d->repo->folder, &disk) != 0 || disk.f_blocks == 0) return WEFT_OK; // some mounts do not say
    const uint64_t n_free = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (n_needed <= n_free) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "not enough disk space in '%s': %.1f MB needed, %.1f MB free",
                   d->repo->folder, (double)n_needed / 1e6, (double)n_free / 1e6);
}

static weft_status complete_partial(download *d, uint64_t n_earlier, weft_error *err) {
    WF_TRY(check_room(d, d->file->size - n_earlier, err));
    WF_TRY(digest_start(d, err));
    WF_TRY(digest_earlier_bytes(d, n_earlier, err));
    hub_body body = {
        .label = d->file->path, .size = d->file->size, .offset = n_earlier, .write = store, .user = d};
    if (body.offset < body.size) WF_TRY(hub_get(&body, d->curl, d->repo, d->url, err));
    return fsync(d->fd) == 0 ? WEFT_OK : hub_fail_errno(err, "write", d->partial);
}

// The caller holds the blob's lock.
static weft_status download_blob(download *d, weft_error *err) {
    if (hub_has_file(d->blob, d->file->size)) return WEFT_OK; // from the run that held it before
    struct stat info;
    uint64_t n_earlier = stat(d->partial, &info) == 0 ? (uint64_t)info.st_size : 0;
    if (n_earlier > d->file->size) {
        if (unlink(d->partial) != 0) return hub_fail_errno(err, "remove", d->partial);
        n_earlier = 0;
    }
    for (;;) {
        d->fd = open(d->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (d->fd < 0) return hub_fail_errno(err, "create", d->partial);
        const weft_status status = complete_partial(d, n_earlier, err);
        close(d->fd);
        WF_TRY(status);
        if (digest_matches(d)) break;
        unlink(d->partial);
        if (n_earlier == 0)
            return wf_fail(err, WEFT_IO, "the download is corrupt: its checksum is not the hub's");
        n_earlier = 0; // the fault may be in what an earlier run left
    }
    if (rename(d->partial, d->blob) == 0 || (errno == ENOENT && hub_has_file(d->blob, d->file->size)))
        return WEFT_OK;
    return hub_fail_errno(err, "write", d->blob);
}

static weft_status file_url(download *d, const char *commit, weft_error *err) {
    char *name = curl_easy_escape(d->curl, d->file->path, 0);
    if (!name) return wf_fail_memory(err, "forming an address");
    for (char *slash = name; (slash = strstr(slash, "%2F"));) { // folders keep their separator
        *slash = '/';
        memmove(slash + 1, slash + 3, strlen(slash + 3) + 1);
    }
    const weft_status status =
        hub_format(d->url, err, "%s/%s/resolve/%s/%s", d->repo->endpoint, d->repo->name, commit, name);
    curl_free(name);
    return status;
}

// A text of another size has been edited, as people do with config.json. huggingface_hub uses it too.
static bool is_cached(const char *path, const hub_file *file) {
    struct stat info;
    const bool is_text = !hub_ends_with(file->path, ".gguf") && !hub_ends_with(file->path, ".safetensors");
    return hub_has_file(path, file->size) || (is_text && stat(path, &info) == 0 && info.st_size > 0);
}

static weft_status ensure_blob(CURL *curl, const hub_repo *repo, const char *commit, const hub_file *file,
                               weft_error *err) {
    download d = {.curl = curl, .repo = repo, .file = file};
    WF_TRY(hub_format(d.blob, err, "%s/blobs/%s", repo->folder, file->oid));
    if (is_cached(d.blob, file)) return WEFT_OK;
    if (!curl) return wf_fail(err, WEFT_IO, "not in the cache");
    char snapshots[PATH_MAX]; // huggingface_hub takes a repo without this folder for damaged
    WF_TRY(hub_format(snapshots, err, "%s/snapshots/", repo->folder));
    WF_TRY(hub_make_parents(snapshots, err));
    WF_TRY(hub_make_parents(d.blob, err));
    WF_TRY(hub_format(d.partial, err, "%s.incomplete", d.blob));
    WF_TRY(file_url(&d, commit, err));
    int lock;
    WF_TRY(hub_lock(&lock, repo, file->oid, file->path, err));
    d.digest = EVP_MD_CTX_new();
    const weft_status status = d.digest ? download_blob(&d, err) : wf_fail_memory(err, "starting a checksum");
    EVP_MD_CTX_free(d.digest);
    close(lock);
    return status;
}

// The link

weft_status hub_snapshot_path(char out[PATH_MAX], const hub_repo *repo, const char *commit, const char *name,
                              weft_error *err) {
    return hub_format(out, err, "%s/snapshots/%s%s%s", repo->folder, commit, *name ? "/" : "", name);
}

static weft_status ensure_link(CURL *curl, const hub_repo *repo, const char *commit, const hub_file *file,
                               weft_error *err) {
    char link[PATH_MAX], target[PATH_MAX], deeper[PATH_MAX];
    WF_TRY(hub_snapshot_path(link, repo, commit, file->path, err));
    if (is_cached(link, file)) return WEFT_OK;
    struct stat info;
    if (lstat(link, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
        return wf_fail(err, WEFT_IO, "'%s' is not the hub's file; move it away to download that", link);
    // The hub lists a gated repo's files to anyone, but masks their checksums.
    if (!file->oid) return wf_fail(err, WEFT_IO, "the hub gives no checksum, so probably " HUB_GATED_ADVICE);
    WF_TRY(ensure_blob(curl, repo, commit, file, err));
    WF_TRY(hub_format(target, err, "../../blobs/%s", file->oid));
    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++) {
        WF_TRY(hub_format(deeper, err, "../%s", target));
        memcpy(target, deeper, sizeof target);
    }
    return hub_put_link(repo, link, target, err);
}

weft_status hub_fetch(CURL *curl, const hub_repo *repo, const char *commit, const hub_file *file,
                      weft_error *err) {
    const weft_status status = ensure_link(curl, repo, commit, file, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", file->path);
    return status;
}
