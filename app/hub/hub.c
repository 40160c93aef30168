// The cache and the hub are asked in the same way: list a revision, choose from it, and gather the files.
#include "hub/hub.h"

#include "engine/inspect.h"
#include "format/source.h"
#include "hub/choose.h"
#include "hub/fetch.h"
#include "hub/files.h"
#include "tools/quantize/quantize.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char QUANTISING[] = "quantising";

typedef struct {
    hub_repo repo;
    CURL *curl; // NULL while only the cache is asked
    hub_listing listing;
    char gathered[PATH_MAX];  // a GGUF file or a snapshot
    char quantised[PATH_MAX]; // what is to be made of that snapshot, or empty
    char head[PATH_MAX];      // a draft head's side file, or empty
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

static weft_status choose(const hub_file **gguf, const lookup *l, weft_error *err) {
    const char *file = l->repo.options.file;
    return file ? hub_choose_file(gguf, &l->listing, file, err)
                : hub_choose(gguf, &l->listing, l->repo.tag, err);
}

static weft_status gather(lookup *l, weft_error *err) {
    const hub_repo *repo = &l->repo;
    const hub_file *gguf;
    l->quantised[0] = '\0';
    WF_TRY(choose(&gguf, l, err));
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

static const hub_file *choose_head(const lookup *l, bool only_cached) {
    const hub_file *model = NULL;
    (void)choose(&model, l, NULL); // a repo may have heads alone
    return hub_choose_head(&l->repo, &l->listing, model, only_cached);
}

// Leaves `head` empty if the revision has none.
static weft_status gather_head(lookup *l, weft_error *err) {
    const hub_file *head = choose_head(l, !l->curl);
    if (!head) return WEFT_OK;
    WF_TRY(gather_gguf(l, head->path, err));
    return hub_snapshot_path(l->head, &l->repo, l->listing.commit, head->path, err);
}

static bool has_own_head(const char *path) {
    wf_source *source;
    if (wf_source_open(&source, path, NULL) != WEFT_OK) return false;
    bool found = false;
    for (size_t i = 0; i < wf_source_tensor_count(source); i++)
        found |= strstr(wf_source_tensor(source, i)->name, ".nextn.") != NULL;
    wf_source_free(source);
    return found;
}

// The model runs without it, so only a cancel is a failure.
static weft_status add_head(lookup *l, weft_error *err) {
    const hub_options *o = &l->repo.options;
    if (!hub_ends_with(l->gathered, ".gguf") || !choose_head(l, false) ||
        (o->heads & HUB_MTP && has_own_head(l->gathered)))
        return WEFT_OK;
    weft_error failure;
    const weft_status status = gather_head(l, &failure);
    if (status == WEFT_CANCELLED) return wf_fail(err, status, "%s", failure.message);
    if (status == WEFT_OK || !o->notice) return WEFT_OK;
    wf_error_prefix(&failure, "the draft head was not downloaded, and `weft pull` tries again");
    o->notice(o->progress_user, failure.message);
    return WEFT_OK;
}

// refs/main moves after the model's files, so that a failed update leaves the cached model in use.
static weft_status gather_from_hub(lookup *l, bool only_head, weft_error *err) {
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
    if (status == WEFT_OK) status = only_head ? gather_head(l, err) : gather(l, err);
    if (status == WEFT_OK) status = hub_listing_save(&l->listing, &l->repo, err);
    if (status == WEFT_OK && !only_head) status = add_head(l, err);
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
        WF_TRY(l->is_refused ? WEFT_UNSUPPORTED : gather_from_hub(l, false, err));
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

// For a file in the cache: the repo that has it, and its name there. False for any other path.
static bool find_origin(char spec[PATH_MAX], const char **file, const char *path) {
    char cache[PATH_MAX], prefix[PATH_MAX];
    if (hub_find_cache(cache, NULL) != WEFT_OK || hub_format(prefix, NULL, "%s/models--", cache) != WEFT_OK ||
        strncmp(path, prefix, strlen(prefix)) != 0)
        return false;
    const char *owner = path + strlen(prefix), *end = strstr(owner, "/snapshots/"),
               *dashes = strstr(owner, "--");
    const char *slash = end && dashes && dashes < end ? strchr(end + strlen("/snapshots/"), '/') : NULL;
    if (!slash) return false;
    *file = slash + 1;
    return hub_format(spec, NULL, "%.*s/%.*s", (int)(dashes - owner), owner, (int)(end - dashes - 2),
                      dashes + 2) == WEFT_OK;
}

// Whether the repo's model is cached, and is not the one to draft for.
static bool has_cached_drafter(const char *spec, const weft_model *model) {
    char *path;
    const bool found = hub_resolve(&path, spec, &(hub_options){.cached_only = true}, NULL) == WEFT_OK &&
                       strcmp(path, wf_model_path(model)) != 0;
    free(path);
    return found;
}

static weft_status find_head(lookup *l, const char *spec, const hub_options *o, bool may_download,
                             weft_error *err) {
    WF_TRY(hub_repo_locate(&l->repo, spec, err));
    l->repo.options = *o;
    for (size_t i = 0; !l->head[0] && hub_list_cached(&l->listing, &l->repo, i); i++) {
        (void)gather_head(l, NULL);
        // The hub has been asked before, and had none.
        if (i == 0 && l->listing.n_files && !l->listing.is_partial && !choose_head(l, false))
            may_download = false;
        hub_listing_free(&l->listing);
    }
    if (l->head[0] || !may_download) return WEFT_OK;
    WF_TRY(hub_repo_init(&l->repo, spec, o, err));
    return gather_from_hub(l, true, err);
}

weft_status hub_resolve_head(char **path, const weft_model *model, const char *spec, bool asked,
                             const hub_options *options, weft_error *err) {
    *path = NULL;
    hub_options o = *options;
    char origin[PATH_MAX];
    if (!o.heads ||
        (!spec && (wf_model_has_head(model) || !find_origin(origin, &o.file, wf_model_path(model)))))
        return WEFT_OK;
    lookup l = {0};
    const bool may_download = asked || (spec && !has_cached_drafter(spec, model));
    const weft_status status = find_head(&l, spec ? spec : origin, &o, may_download, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", spec ? spec : origin);
    if (status != WEFT_OK || !l.head[0]) return status;
    *path = strdup(l.head);
    return *path ? WEFT_OK : wf_fail_memory(err, "finding a draft head");
}
