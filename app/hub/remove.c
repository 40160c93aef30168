#include "hub/cache.h"

#include "format/file.h"
#include "hub/files.h"
#include "hub/listing.h"
#include "hub/survey.h"
#include "tools/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static void notify(const hub_repo *repo, const char *before, const char *name, const char *after) {
    char message[2 * PATH_MAX];
    snprintf(message, sizeof message, "%s%s%s", before, name, after);
    repo->options.notice(repo->options.progress_user, message);
}

// Adds the file's size to `*n_freed` if that was its last name. A file that is absent is no failure.
static weft_status unlink_counting(uint64_t *n_freed, const char *path, weft_error *err) {
    struct stat info;
    if (lstat(path, &info) != 0 || unlink(path) != 0)
        return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "remove", path);
    if (S_ISREG(info.st_mode) && info.st_nlink == 1) *n_freed += (uint64_t)info.st_size;
    return WEFT_OK;
}

// huggingface_hub's store of blobs that repos share. A repo's blob may be a link to CACHE/blobs/XX/HASH, and
// HASH.refs beside that lists such links.

// False unless `blob` is a link to a file of a store whose layout weft knows.
static bool find_stored(char stored[PATH_MAX], const char *cache, const char *blob) {
    char target[PATH_MAX] = "", path[PATH_MAX];
    const char *slash = readlink(blob, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    if (!slash || strlen(slash + 1) != HUB_SHA256_DIGITS ||
        hub_format(stored, NULL, "%s/blobs/%.2s%s", cache, slash + 1, slash) != WEFT_OK ||
        !wf_same_file(blob, stored) || hub_is_link(stored) ||
        hub_format(path, NULL, "%s/blobs/.huggingface-shared-blobs", cache) != WEFT_OK)
        return false;
    wf_file_text version;
    const bool is_known =
        wf_read_file(&version, path, true, NULL) == WEFT_OK && strcmp(version.bytes, "1\n") == 0;
    free(version.bytes);
    return is_known;
}

// In doubt, it is.
static bool is_referenced(const char *cache, const char *stored, const char *manifest) {
    wf_file_text text;
    bool is_used = wf_read_file(&text, manifest, true, NULL) != WEFT_OK;
    char *rest = text.bytes, path[PATH_MAX];
    struct stat info;
    for (const char *line; !is_used && (line = strsep(&rest, "\n"));)
        is_used = hub_format(path, NULL, "%s/%s", cache, line) != WEFT_OK ||
                  (stat(path, &info) == 0 ? wf_same_file(path, stored) : errno != ENOENT);
    free(text.bytes);
    return is_used;
}

// Removes a repo's blob, and the store's file behind it if no other repo has that.
static weft_status remove_blob(uint64_t *n_freed, const hub_repo *repo, const char *blob, weft_error *err) {
    char cache[PATH_MAX], stored[PATH_MAX], manifest[PATH_MAX], lock_path[PATH_MAX];
    WF_TRY(hub_find_cache(cache, err));
    if (!find_stored(stored, cache, blob)) return unlink_counting(n_freed, blob, err);
    WF_TRY(hub_format(manifest, err, "%s.refs", stored));
    WF_TRY(hub_format(lock_path, err, "%s.lock", stored));
    int lock;
    WF_TRY(hub_lock_file(&lock, repo, lock_path, "", err));
    weft_status status = unlink_counting(n_freed, blob, err);
    if (status == WEFT_OK && !is_referenced(cache, stored, manifest)) {
        status = unlink_counting(n_freed, stored, err);
        if (status == WEFT_OK) unlink(manifest);
    }
    close(lock);
    return status;
}

// Models

typedef struct {
    const char *name; // with its slash
    bool is_used;
} blob_use;

// The name that a link ends in, with its slash; or NULL.
static const char *linked_name(char target[PATH_MAX], const char *path) {
    const ssize_t n = readlink(path, target, PATH_MAX - 1);
    target[n < 0 ? 0 : n] = '\0';
    return strrchr(target, '/');
}

static weft_status note_use(void *user, const char *path, weft_error *err) {
    (void)err;
    blob_use *use = user;
    char target[PATH_MAX];
    const char *name = linked_name(target, path);
    use->is_used |= name && strcmp(name, use->name) == 0;
    return WEFT_OK;
}

// A link's blob goes with the last link to it. Whatever else a link leads to is not the cache's to remove.
static weft_status remove_file(uint64_t *n_freed, const hub_repo *repo, const char *path, weft_error *err) {
    char target[PATH_MAX], blob[PATH_MAX];
    blob_use use = {.name = linked_name(target, path)};
    if (use.name) WF_TRY(hub_format(blob, err, "%s/blobs%s", repo->folder, use.name));
    const bool has_blob = use.name && wf_same_file(path, blob);
    WF_TRY(unlink_counting(n_freed, path, err));
    if (!has_blob) return WEFT_OK;
    WF_TRY(hub_walk_part(repo, "snapshots", note_use, &use, err));
    return use.is_used ? WEFT_OK : remove_blob(n_freed, repo, blob, err);
}

static weft_status remove_model(const hub_survey *s, const char *tag, json_t *files, hub_model_fn each,
                                weft_error *err) {
    char name[PATH_MAX];
    WF_TRY(hub_model_name(name, s, tag, err));
    const uint64_t n_listed = hub_model_size(files);
    uint64_t n_freed = 0;
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        WF_TRY(remove_file(&n_freed, &s->repo, json_object_iter_key(at), err));
    each(s->repo.options.progress_user, name, n_freed);
    if (n_freed < n_listed)
        notify(&s->repo, "", name, ": the rest of its bytes stay, since another name leads to them");
    return WEFT_OK;
}

// What lies behind such a link has been moved out of the cache, and may be another's too.
static weft_status refuse_linked_folders(const hub_repo *repo, const char *path, weft_error *err) {
    for (const char *slash = path + strlen(repo->folder); slash; slash = strchr(slash + 1, '/')) {
        char folder[PATH_MAX];
        WF_TRY(hub_format(folder, err, "%.*s", (int)(slash - path), path));
        if (hub_is_link(folder))
            return wf_fail(err, WEFT_UNSUPPORTED,
                           "'%s' is a link to a folder, and weft removes nothing behind one", folder);
    }
    return WEFT_OK;
}

// Leaves in the survey the models that the spec names.
static weft_status select_models(hub_survey *s, const char *spec, weft_error *err) {
    const char *tag;
    json_t *files;
    void *next;
    json_object_foreach_safe(s->models, next, tag, files) {
        if (s->repo.tag[0] && strcasecmp(tag, s->repo.tag) != 0) json_object_del(s->models, tag);
    }
    if (json_object_size(s->models) == 0)
        return wf_fail(err, WEFT_IO, "%s is not in the cache; `weft list` shows what is", spec);
    json_object_foreach(s->models, tag, files) {
        for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
            WF_TRY(refuse_linked_folders(&s->repo, json_object_iter_key(at), err));
    }
    char blobs[PATH_MAX];
    WF_TRY(hub_format(blobs, err, "%s/blobs/", s->repo.folder));
    return refuse_linked_folders(&s->repo, blobs, err);
}

// The repo's folder

typedef struct {
    const hub_repo *repo;
    char example[PATH_MAX]; // of the files that are more than records; empty if there is none
} remainder_list;

// Records say which revision is in use, and which files the hub has or lacks.
static bool is_record(const char *name, const struct stat *info) {
    return (wf_name_starts_with(name, "refs/") && info->st_size <= HUB_SHA1_DIGITS + 1) ||
           (wf_name_starts_with(name, ".no_exist/") && info->st_size == 0) ||
           (wf_name_starts_with(name, "weft/") && hub_ends_with(name, "/files.json")) ||
           (wf_name_starts_with(name, "trees/") && hub_ends_with(name, ".json"));
}

static weft_status note_remainder(void *user, const char *path, weft_error *err) {
    remainder_list *r = user;
    struct stat info;
    if (lstat(path, &info) == 0 &&
        (S_ISDIR(info.st_mode) || is_record(path + strlen(r->repo->folder) + 1, &info)))
        return WEFT_OK;
    return hub_format(r->example, err, "%s", path);
}

// A download may have begun meanwhile, and its files keep their folders.
static weft_status remove_record(void *user, const char *path, weft_error *err) {
    remainder_list *r = user;
    r->example[0] = '\0';
    WF_TRY(note_remainder(r, path, err));
    if (!r->example[0]) remove(path);
    return WEFT_OK;
}

// The records stay for as long as any other file does.
static weft_status tidy(const hub_repo *repo, weft_error *err) {
    remainder_list rest = {.repo = repo};
    WF_TRY(hub_walk(repo->folder, note_remainder, &rest, err));
    if (!rest.example[0]) {
        WF_TRY(hub_walk(repo->folder, remove_record, &rest, err));
        rmdir(repo->folder);
    } else if (!repo->tag[0]) {
        notify(repo, "files that `weft list` does not show stay, such as '", rest.example, "'");
    }
    return WEFT_OK;
}

weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_notice_fn notice, void *user,
                             weft_error *err) {
    hub_survey s;
    weft_status status = hub_find_models(&s, spec, err);
    s.repo.options = (hub_options){.notice = notice, .progress_user = user};
    if (status == WEFT_OK) status = select_models(&s, spec, err);
    for (void *at = json_object_iter(s.models); at && status == WEFT_OK;
         at = json_object_iter_next(s.models, at))
        status = remove_model(&s, json_object_iter_key(at), json_object_iter_value(at), each, err);
    json_decref(s.models);
    return status == WEFT_OK ? tidy(&s.repo, err) : status;
}
