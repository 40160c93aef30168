#include "hub_cache.h"

#include "hub_choose.h"
#include "hub_fetch.h"
#include "hub_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

// Walking

// Called for all that is below a folder, and for a folder after its contents. Links are not followed.
typedef weft_status (*visit_fn)(void *user, const char *path, weft_error *err);

static weft_status walk(const char *folder, visit_fn visit, void *user, weft_error *err) {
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
            status = walk(path, visit, user, err);
        if (status == WEFT_OK) status = visit(user, path, err);
    }
    for (int i = 0; i < n; i++) free(entries[i]);
    free((void *)entries);
    return status;
}

static weft_status walk_part(const hub_repo *repo, const char *part, visit_fn visit, void *user,
                             weft_error *err) {
    char folder[PATH_MAX];
    WF_TRY(hub_format(folder, err, "%s/%s", repo->folder, part));
    return walk(folder, visit, user, err);
}

// Finding a repo's models

typedef struct {
    hub_repo repo;
    json_t *models; // for each tag, which is empty for safetensors, an object whose keys are its files' paths
} survey;

static weft_status add_file(survey *s, const char *tag, const char *path, weft_error *err) {
    if (!json_object_get(s->models, tag)) json_object_set_new_nocheck(s->models, tag, json_object());
    const bool added = json_object_set_new_nocheck(json_object_get(s->models, tag), path, json_null()) == 0;
    return added ? WEFT_OK : wf_fail_memory(err, "listing the cache");
}

static bool has_safetensors(const survey *s, const hub_listing *listing) {
    static const char *const NAMES[] = {"model.safetensors", "model.safetensors.index.json"};
    char path[PATH_MAX];
    for (size_t i = 0; i < WF_COUNT(NAMES); i++)
        if (hub_snapshot_path(path, &s->repo, listing->commit, NAMES[i], NULL) == WEFT_OK &&
            access(path, F_OK) == 0)
            return true;
    return false;
}

static weft_status add_revision(survey *s, const hub_listing *listing, weft_error *err) {
    const bool is_folder = has_safetensors(s, listing);
    for (const hub_file *file = listing->files; file && file < listing->files + listing->n_files; file++) {
        char tag[PATH_MAX] = "", path[PATH_MAX];
        if (hub_snapshot_path(path, &s->repo, listing->commit, file->path, NULL) != WEFT_OK ||
            access(path, F_OK) != 0)
            continue;
        if (hub_ends_with(file->path, ".gguf") ? !hub_tag_of(tag, listing, file) : !is_folder) continue;
        WF_TRY(add_file(s, tag, path, err));
    }
    return WEFT_OK;
}

// One that weft made is named REPO-TAG.gguf.
static weft_status add_quantised(void *user, const char *path, weft_error *err) {
    if (!hub_ends_with(path, ".gguf") || access(path, F_OK) != 0) return WEFT_OK;
    char tag[PATH_MAX];
    const char *start = strrchr(path, '-') + 1;
    WF_TRY(hub_format(tag, err, "%.*s", (int)(strlen(start) - strlen(".gguf")), start));
    return add_file(user, tag, path, err);
}

// Release `models` after a failure too.
static weft_status find_models(survey *s, const char *spec, weft_error *err) {
    s->models = json_object();
    WF_TRY(hub_repo_locate(&s->repo, spec, err));
    hub_listing listing = {0};
    for (size_t i = 0; hub_list_cached(&listing, &s->repo, i); i++) {
        const weft_status status = add_revision(s, &listing, err);
        hub_listing_free(&listing);
        WF_TRY(status);
    }
    return walk_part(&s->repo, "weft", add_quantised, s, err);
}

// Revisions share blobs.
static uint64_t size_of(json_t *files) {
    uint64_t n_bytes = 0;
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        const char *path = json_object_iter_key(at);
        void *first = json_object_iter(files);
        while (first != at && !wf_same_file(json_object_iter_key(first), path))
            first = json_object_iter_next(files, first);
        struct stat info;
        if (first == at && stat(path, &info) == 0) n_bytes += (uint64_t)info.st_size;
    }
    return n_bytes;
}

static void report(const survey *s, const char *tag, uint64_t n_bytes, hub_model_fn each) {
    char name[PATH_MAX];
    if (hub_format(name, NULL, "%s%s%s", s->repo.name, *tag ? ":" : "", tag) == WEFT_OK) each(name, n_bytes);
}

static weft_status list_repo(const char *folder_name, hub_model_fn each, weft_error *err) {
    static const char PREFIX[] = "models--";
    if (strncmp(folder_name, PREFIX, strlen(PREFIX)) != 0) return WEFT_OK;
    const char *owner = folder_name + strlen(PREFIX), *separator = strstr(owner, "--");
    if (!separator) return WEFT_OK;
    char spec[PATH_MAX];
    survey s;
    WF_TRY(hub_format(spec, err, "%.*s/%s", (int)(separator - owner), owner, separator + 2));
    if (!hub_parse_spec(&s.repo, spec)) return WEFT_OK;
    const weft_status status = find_models(&s, spec, err);
    for (void *at = json_object_iter(s.models); at; at = json_object_iter_next(s.models, at))
        report(&s, json_object_iter_key(at), size_of(json_object_iter_value(at)), each);
    json_decref(s.models);
    return status;
}

weft_status hub_cache_list(hub_model_fn each, weft_error *err) {
    char cache[PATH_MAX];
    struct dirent **entries;
    WF_TRY(hub_find_cache(cache, err));
    const int n = scandir(cache, &entries, NULL, alphasort);
    if (n < 0) return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "read", cache);
    weft_status status = WEFT_OK;
    for (int i = 0; i < n; i++) {
        if (status == WEFT_OK) status = list_repo(entries[i]->d_name, each, err);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

// Removing

static weft_status remove_path(const char *path, weft_error *err) {
    return remove(path) == 0 || errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "remove", path);
}

typedef struct {
    char path[PATH_MAX];
    bool is_used;
} blob;

static weft_status note_use(void *user, const char *path, weft_error *err) {
    (void)err;
    blob *b = user;
    if (wf_same_file(path, b->path)) b->is_used = true;
    return WEFT_OK;
}

// A link's blob goes with the last link to it. Whatever else a link leads to is not the cache's to remove.
static weft_status remove_file(const hub_repo *repo, const char *path, weft_error *err) {
    char target[PATH_MAX] = "";
    blob b = {0};
    const char *name = readlink(path, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    if (name) WF_TRY(hub_format(b.path, err, "%s/blobs%s", repo->folder, name));
    const bool has_blob = name && wf_same_file(path, b.path);
    WF_TRY(remove_path(path, err));
    if (!has_blob) return WEFT_OK;
    WF_TRY(walk_part(repo, "snapshots", note_use, &b, err));
    return b.is_used ? WEFT_OK : remove_path(b.path, err);
}

// Those with the repo's tag, or all.
static weft_status remove_models(bool *found, const survey *s, hub_model_fn each, weft_error *err) {
    for (void *at = json_object_iter(s->models); at; at = json_object_iter_next(s->models, at)) {
        const char *tag = json_object_iter_key(at);
        if (s->repo.tag[0] && strcasecmp(tag, s->repo.tag) != 0) continue;
        json_t *files = json_object_iter_value(at);
        const uint64_t n_bytes = size_of(files);
        for (void *file = json_object_iter(files); file; file = json_object_iter_next(files, file))
            WF_TRY(remove_file(&s->repo, json_object_iter_key(file), err));
        report(s, tag, n_bytes, each);
        *found = true;
    }
    return WEFT_OK;
}

static bool is_link(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

static weft_status refuse_linked_folder(void *user, const char *path, weft_error *err) {
    (void)user;
    struct stat info;
    if (!is_link(path) || stat(path, &info) != 0 || !S_ISDIR(info.st_mode)) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is a link to a folder, and weft removes nothing behind one",
                   path);
}

// The repo's folder comes last. If that is a link, it is all there is.
static weft_status walk_repo(const hub_repo *repo, visit_fn visit, void *user, weft_error *err) {
    if (!is_link(repo->folder)) WF_TRY(walk(repo->folder, visit, user, err));
    return visit(user, repo->folder, err);
}

typedef struct {
    size_t name_offset; // in a path, after the cache's own
    hub_model_fn each;
    bool found;
} sweep;

static weft_status remove_leftover(void *user, const char *path, weft_error *err) {
    sweep *s = user;
    struct stat info;
    if (lstat(path, &info) != 0) return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "remove", path);
    WF_TRY(remove_path(path, err));
    s->found = true;
    if (S_ISDIR(info.st_mode)) return WEFT_OK;
    char name[PATH_MAX];
    WF_TRY(hub_format(name, err, "%s%s", path + s->name_offset, S_ISLNK(info.st_mode) ? " (a link)" : ""));
    s->each(name, S_ISLNK(info.st_mode) ? 0 : (uint64_t)info.st_size);
    return WEFT_OK;
}

static weft_status remove_named(const survey *s, const char *spec, hub_model_fn each, weft_error *err) {
    const hub_repo *repo = &s->repo;
    sweep rest = {.name_offset = (size_t)(strrchr(repo->folder, '/') + 1 - repo->folder), .each = each};
    // A model's paths may lead through such a link, and out of the cache. The sweep follows none.
    const weft_status linked = walk_repo(repo, refuse_linked_folder, NULL, err);
    if (linked != WEFT_OK && (repo->tag[0] || linked != WEFT_UNSUPPORTED)) return linked;
    if (linked == WEFT_OK) WF_TRY(remove_models(&rest.found, s, each, err));
    if (!repo->tag[0]) WF_TRY(walk_repo(repo, remove_leftover, &rest, err));
    if (rest.found) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "%s is not in the cache; `weft list` shows what is", spec);
}

weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_error *err) {
    survey s;
    weft_status status = find_models(&s, spec, err);
    if (status == WEFT_OK) status = remove_named(&s, spec, each, err);
    json_decref(s.models);
    return status;
}
