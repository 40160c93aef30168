#include "hub/survey.h"

#include "format/file.h"
#include "hub/cache.h"
#include "hub/choose.h"
#include "hub/fetch.h"
#include "hub/files.h"
#include "tools/quantize/quantize.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status add_file(hub_survey *s, const char *tag, const char *path, weft_error *err) {
    if (!json_object_get(s->models, tag)) json_object_set_new_nocheck(s->models, tag, json_object());
    const bool added = json_object_set_new_nocheck(json_object_get(s->models, tag), path, json_null()) == 0;
    return added ? WEFT_OK : wf_fail_memory(err, "listing the cache");
}

typedef struct {
    hub_survey *survey;
    const hub_listing *listing;
} revision;

// A download is a link, or a file as the hub lists it. Any other may be the user's own.
static bool find_download(char path[PATH_MAX], const revision *r, const char *name) {
    const hub_file *file = hub_listing_find(r->listing, name);
    return file && hub_snapshot_path(path, &r->survey->repo, r->listing->commit, name, NULL) == WEFT_OK &&
           access(path, F_OK) == 0 &&
           (hub_is_link(path) || (!r->listing->is_partial && hub_has_file(path, file->size)));
}

static weft_status add_to_folder(void *user, const char *name, weft_error *err) {
    const revision *r = user;
    char path[PATH_MAX];
    return find_download(path, r, name) ? add_file(r->survey, "", path, err) : WEFT_OK;
}

static weft_status add_revision(revision *r, weft_error *err) {
    const hub_listing *listing = r->listing;
    char tag[PATH_MAX], path[PATH_MAX];
    for (const hub_file *file = listing->files; file && file < listing->files + listing->n_files; file++)
        if (hub_ends_with(file->path, ".gguf") && find_download(path, r, file->path) &&
            hub_tag_of(tag, listing, file))
            WF_TRY(add_file(r->survey, tag, path, err));
    if (!find_download(path, r, HUB_WEIGHTS) && !find_download(path, r, HUB_INDEX)) return WEFT_OK;
    const weft_status status = hub_folder_files(&r->survey->repo, listing, add_to_folder, r, err);
    return status == WEFT_BAD_MODEL ? WEFT_OK : status; // a damaged index names no shards
}

// One that weft made is named REPO-TYPE.gguf.
static weft_status add_quantised(void *user, const char *path, weft_error *err) {
    hub_survey *s = user;
    const char *name = strrchr(path, '/') + 1, *repo = strchr(s->repo.name, '/') + 1;
    const size_t n_repo = strlen(repo);
    if (strncmp(name, repo, n_repo) != 0 || name[n_repo] != '-' || access(path, F_OK) != 0) return WEFT_OK;
    char tag[PATH_MAX];
    const char *type = name + n_repo + 1;
    WF_TRY(hub_format(tag, err, "%.*s", (int)strcspn(type, "."), type));
    return wf_quantize_knows(tag) && strcmp(type + strlen(tag), ".gguf") == 0 ? add_file(s, tag, path, err)
                                                                              : WEFT_OK;
}

static weft_status add_unfinished(void *user, const char *path, weft_error *err) {
    const char *name = strrchr(path, '/') + 1;
    const size_t n_digits = strspn(name, "0123456789abcdef");
    if (n_digits < HUB_SHA1_DIGITS || !hub_ends_with(name, ".incomplete")) return WEFT_OK;
    return add_file(user, HUB_UNFINISHED, path, err);
}

weft_status hub_find_models(hub_survey *s, const char *spec, weft_error *err) {
    s->models = json_object();
    WF_TRY(hub_repo_locate(&s->repo, spec, err));
    hub_listing listing = {0};
    revision r = {.survey = s, .listing = &listing};
    for (size_t i = 0; hub_list_cached(&listing, &s->repo, i); i++) {
        const weft_status status = add_revision(&r, err);
        hub_listing_free(&listing);
        WF_TRY(status);
    }
    WF_TRY(hub_walk_part(&s->repo, "weft", add_quantised, s, err));
    return hub_walk_part(&s->repo, "blobs", add_unfinished, s, err);
}

weft_status hub_model_name(char out[PATH_MAX], const hub_survey *s, const char *tag, weft_error *err) {
    return hub_format(out, err, "%s%s%s", s->repo.name, *tag && *tag != ' ' ? ":" : "", tag);
}

uint64_t hub_model_size(json_t *files) {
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

static weft_status list_repo(const char *folder_name, hub_model_fn each, void *user, weft_error *err) {
    static const char PREFIX[] = "models--";
    if (strncmp(folder_name, PREFIX, strlen(PREFIX)) != 0) return WEFT_OK;
    const char *owner = folder_name + strlen(PREFIX), *separator = strstr(owner, "--");
    if (!separator) return WEFT_OK;
    char spec[PATH_MAX];
    hub_survey s;
    WF_TRY(hub_format(spec, err, "%.*s/%s", (int)(separator - owner), owner, separator + 2));
    if (!hub_parse_spec(&s.repo, spec)) return WEFT_OK;
    weft_status status = hub_find_models(&s, spec, err);
    for (void *at = json_object_iter(s.models); at && status == WEFT_OK;
         at = json_object_iter_next(s.models, at)) {
        char name[PATH_MAX];
        status = hub_model_name(name, &s, json_object_iter_key(at), err);
        if (status == WEFT_OK) each(user, name, hub_model_size(json_object_iter_value(at)));
    }
    json_decref(s.models);
    return status;
}

weft_status hub_cache_list(hub_model_fn each, void *user, weft_error *err) {
    char cache[PATH_MAX];
    struct dirent **entries;
    WF_TRY(hub_find_cache(cache, err));
    const int n = scandir(cache, &entries, NULL, alphasort);
    if (n < 0) return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "read", cache);
    weft_status status = WEFT_OK;
    for (int i = 0; i < n; i++) {
        if (status == WEFT_OK) status = list_repo(entries[i]->d_name, each, user, err);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}
