// The cache and the hub are asked in the same way: list a revision, choose from it, and gather the files.
#include "hub/hub.h"

#include "format/source.h"
#include "hub/choose.h"
#include "hub/fetch.h"
#include "hub/files.h"
#include "tools/quantize/quantize.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const char QUANTISING[] = "quantising";

typedef struct {
    hub_repo repo;
    CURL *curl; // NULL while only the cache is asked
    hub_listing listing;
    char gathered[PATH_MAX];  // a GGUF file or a snapshot
    char quantised[PATH_MAX]; // what is to be made of that snapshot, or empty
    bool is_refused;          // the revision has the model, and weft cannot run it
} lookup;

static weft_status gather_file(const lookup *l, const char *name, weft_error *err) {
    const hub_file *file = hub_listing_find(&l->listing, name);
    if (!file) return wf_fail(err, WEFT_BAD_MODEL, "the repo lacks %s", name);
    return hub_fetch(l->curl, &l->repo, l->listing.commit, file, err);
}

// The first part comes last, so that a model which can be opened is whole.
static weft_status gather_gguf(const lookup *l, const char *first_path, weft_error *err) {
    for (unsigned part = hub_part_count(first_path); part > 1; part--) {
        char name[PATH_MAX];
        WF_TRY(hub_part_name(name, first_path, part, err));
        WF_TRY(gather_file(l, name, err));
    }
    return gather_file(l, first_path, err);
}

static weft_status gather_for_folder(void *user, const char *name, weft_error *err) {
    const lookup *l = user;
    const weft_status status = gather_file(l, name, err);
    // tokenizer.json has these tokens too, so a cached folder is whole without them.
    if (!l->curl) return strcmp(name, "added_tokens.json") == 0 ? WEFT_OK : status;
    return status == WEFT_OK && strcmp(name, "config.json") == 0 ? wf_folder_check_config(l->gathered, err)
                                                                 : status;
}

// Such a file would stay on the hub, and the folder would load without it.
static weft_status check_names(lookup *l, weft_error *err) {
    for (size_t i = 0; i < l->listing.n_files; i++) {
        const weft_status status = wf_folder_check_name(l->listing.files[i].path, err);
        l->is_refused = status != WEFT_OK;
        WF_TRY(status);
    }
    return WEFT_OK;
}

static weft_status gather(lookup *l, weft_error *err) {
    const hub_repo *repo = &l->repo;
    const hub_file *gguf;
    l->quantised[0] = '\0';
    WF_TRY(repo->options.file ? hub_choose_file(&gguf, &l->listing, repo->options.file, err)
                              : hub_choose(&gguf, &l->listing, repo->tag, err));
    WF_TRY(hub_snapshot_path(l->gathered, repo, l->listing.commit, gguf ? gguf->path : "", err));
    if (gguf) return gather_gguf(l, gguf->path, err);
    WF_TRY(check_names(l, err));
    if (repo->tag[0]) { // beside snapshots/, which holds only what the hub has
        WF_TRY(hub_format(l->quantised, err, "%s/weft/%s/%s-%s.gguf", repo->folder, l->listing.commit,
                          strchr(repo->name, '/') + 1, repo->tag));
        if (!l->curl && access(l->quantised, F_OK) == 0) return WEFT_OK; // its sources may have been deleted
    }
    return hub_folder_files(repo, &l->listing, gather_for_folder, l, err);
}

static bool gather_from_cache(lookup *l, weft_error *err) {
    bool found = false;
    for (size_t i = 0; !found && !l->is_refused && hub_list_cached(&l->listing, &l->repo, i); i++) {
        found = gather(l, err) == WEFT_OK;
        hub_listing_free(&l->listing);
    }
    return found;
}

// refs/main moves last, so that a failed update leaves the cached model in use.
static weft_status gather_from_hub(lookup *l, weft_error *err) {
    if (l->repo.offline)
        return wf_fail(err, WEFT_IO,
                       "not in the cache ('%s'), and offline mode, HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE "
                       "forbids a download",
                       l->repo.folder);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return wf_fail(err, WEFT_IO, "cannot start libcurl");
    l->curl = curl_easy_init();
    weft_status status = l->curl ? hub_list_remote(&l->listing, l->curl, &l->repo, err)
                                 : wf_fail_memory(err, "starting libcurl");
    if (status == WEFT_OK) status = gather(l, err);
    if (status == WEFT_OK) status = hub_listing_save(&l->listing, &l->repo, err);
    hub_listing_free(&l->listing);
    curl_easy_cleanup(l->curl);
    curl_global_cleanup();
    return status;
}

static bool report_quantising(void *user, uint64_t done, uint64_t total) {
    return hub_report(user, QUANTISING, done, total, NULL) == WEFT_OK;
}

static weft_status quantise_once(lookup *l, weft_error *err) {
    if (access(l->quantised, F_OK) == 0) return WEFT_OK;
    if (l->repo.options.cached_only) return wf_fail(err, WEFT_IO, "it has yet to be quantised");
    const wf_quantize_options options = {.input = l->gathered,
                                         .output = l->quantised,
                                         .type = l->repo.tag,
                                         .n_threads = l->repo.options.n_threads,
                                         .progress = report_quantising,
                                         .progress_user = &l->repo};
    int lock;
    WF_TRY(hub_make_parents(l->quantised, err));
    WF_TRY(hub_lock(&lock, &l->repo, l->repo.tag, QUANTISING, err));
    const weft_status status = access(l->quantised, F_OK) == 0 ? WEFT_OK : wf_quantize(&options, err);
    close(lock);
    return status;
}

static weft_status find_model(char **path, lookup *l, weft_error *err) {
    const bool ask_cache = l->repo.offline || !l->repo.options.refresh;
    if (!ask_cache || !gather_from_cache(l, err))
        WF_TRY(l->is_refused ? WEFT_UNSUPPORTED : gather_from_hub(l, err));
    if (l->quantised[0]) WF_TRY(quantise_once(l, err));
    *path = strdup(l->quantised[0] ? l->quantised : l->gathered);
    return *path ? WEFT_OK : wf_fail_memory(err, "finding a model");
}

weft_status hub_resolve(char **path, const char *spec, const hub_options *options, weft_error *err) {
    *path = NULL;
    lookup l = {0};
    WF_TRY(hub_repo_init(&l.repo, spec, options, err));
    for (char *c = l.repo.tag; *c; c++)
        *c = (char)toupper((unsigned char)*c); // one cached file for q8_0 and Q8_0
    const weft_status status = find_model(path, &l, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", spec);
    return status;
}
