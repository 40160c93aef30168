#include "hub/files.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

weft_status hub_make_parents(const char *path, weft_error *err) {
    char folder[PATH_MAX];
    WF_TRY(hub_format(folder, err, "%s", path));
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return hub_fail_errno(err, "create", folder);
        *slash = '/';
    }
    return WEFT_OK;
}

bool hub_has_file(const char *path, uint64_t size) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && (uint64_t)info.st_size == size;
}

// Drafts stay out of refs/ and snapshots/, where a scan would take a leftover for damage. The clock is in the
// name because containers that share a cache also share process ids.
static weft_status name_draft(char draft[PATH_MAX], const hub_repo *repo, const char *path, weft_error *err) {
    WF_TRY(hub_format(draft, err, "%s/weft/draft-%ld-%.9f", repo->folder, (long)getpid(), wf_seconds()));
    WF_TRY(hub_make_parents(draft, err));
    return hub_make_parents(path, err);
}

static weft_status publish(const char *path, const char *draft, bool written, weft_error *err) {
    if (written && rename(draft, path) == 0) return WEFT_OK;
    const weft_status status = hub_fail_errno(err, "write", path);
    unlink(draft);
    return status;
}

weft_status hub_put_text(const hub_repo *repo, const char *path, const char *text, weft_error *err) {
    char draft[PATH_MAX];
    WF_TRY(name_draft(draft, repo, path, err));
    FILE *file = fopen(draft, "wx");
    if (!file) return hub_fail_errno(err, "write", path);
    const bool written = fputs(text, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    return publish(path, draft, fclose(file) == 0 && written, err);
}

weft_status hub_put_link(const hub_repo *repo, const char *path, const char *target, weft_error *err) {
    char draft[PATH_MAX];
    WF_TRY(name_draft(draft, repo, path, err));
    return publish(path, draft, symlink(target, draft) == 0, err);
}

static bool try_lock(int fd, const char *path) {
    // A file system without locks fails in other ways. There two runs may do the same work, which is
    // harmless.
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK && errno != EINTR;
    struct stat held, named; // some versions of Python's filelock delete the file as they release it
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

weft_status hub_lock(int *fd, const hub_repo *repo, const char *name, const char *label, weft_error *err) {
    char path[PATH_MAX];
    WF_TRY(hub_format(path, err, "%s/%s.lock", repo->lock_folder, name));
    WF_TRY(hub_make_parents(path, err));
    return hub_lock_file(fd, repo, path, label, err);
}

weft_status hub_lock_file(int *fd, const hub_repo *repo, const char *path, const char *label,
                          weft_error *err) {
    for (;;) {
        *fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0664);
        if (*fd < 0) return hub_fail_errno(err, "create", path);
        if (try_lock(*fd, path)) return WEFT_OK;
        close(*fd);
        WF_TRY(hub_report(repo, label, 0, 0, err));
        usleep(100000);
    }
}

weft_status hub_walk(const char *folder, hub_visit_fn visit, void *user, weft_error *err) {
    struct dirent **entries;
    const int n = scandir(folder, &entries, NULL, alphasort);
    if (n < 0) return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "read", folder);
    weft_status status = WEFT_OK;
    for (int i = 0; i < n && status == WEFT_OK; i++) {
        char path[PATH_MAX];
        struct stat info;
        if (strcmp(entries[i]->d_name, ".") == 0 || strcmp(entries[i]->d_name, "..") == 0) continue;
        status = hub_format(path, err, "%s/%s", folder, entries[i]->d_name);
        if (status == WEFT_OK && lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
            status = hub_walk(path, visit, user, err);
        if (status == WEFT_OK) status = visit(user, path, err);
    }
    for (int i = 0; i < n; i++) free(entries[i]);
    free((void *)entries);
    return status;
}

weft_status hub_walk_part(const hub_repo *repo, const char *part, hub_visit_fn visit, void *user,
                          weft_error *err) {
    char folder[PATH_MAX];
    WF_TRY(hub_format(folder, err, "%s/%s", repo->folder, part));
    return hub_walk(folder, visit, user, err);
}

bool hub_is_link(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}
