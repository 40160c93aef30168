#include "hub/listing.h"

#include "format/json/json.h"
#include "hub/files.h"
#include "tools/text_file.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_REPLY_MIB = 8, MAX_LISTING_MIB = 64, MAX_PAGES = 1000, MAX_FILES = 100000 };

static bool is_hex(const char *text, size_t n_digits) {
    return text && strspn(text, "0123456789abcdef") == n_digits && text[n_digits] == '\0';
}

static bool is_safe_path(const char *path) {
    if (strlen(path) >= PATH_MAX) return false;
    // Names are shown on terminals, so they hold no C0 or C1 control. Jansson has checked the UTF-8.
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        if (*c < ' ' || *c == 0x7F || (*c == 0xC2 && c[1] < 0xA0)) return false;
    for (const char *part = path;; part++) {
        const size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length) return false; // "", "." or ".."
        part += length;
        if (*part == '\0') return true;
    }
}

static const char *text_field(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool is_file(const json_t *entry) {
    const char *type = text_field(entry, "type");
    return type && strcmp(type, "file") == 0;
}

// Paths and checksums become file names, so this is where they are checked.
static weft_status index_entries(hub_listing *listing, weft_error *err) {
    listing->files = calloc(json_array_size(listing->entries) + 1, sizeof *listing->files);
    if (!listing->files) return wf_fail_memory(err, "listing files");
    for (size_t i = 0; i < json_array_size(listing->entries); i++) {
        const json_t *entry = json_array_get(listing->entries, i), *lfs = json_object_get(entry, "lfs");
        const char *path = text_field(entry, "path");
        const json_int_t size = json_integer_value(json_object_get(entry, "size"));
        if (!is_file(entry) || !path || !is_safe_path(path) || size < 0) continue;
        const char *oid = text_field(json_is_object(lfs) ? lfs : entry, "oid");
        if (!is_hex(oid, json_is_object(lfs) ? HUB_SHA256_DIGITS : HUB_SHA1_DIGITS)) oid = NULL;
        listing->files[listing->n_files++] = (hub_file){.path = path, .oid = oid, .size = (uint64_t)size};
    }
    return WEFT_OK;
}

const hub_file *hub_listing_find(const hub_listing *listing, const char *path) {
    for (size_t i = 0; i < listing->n_files; i++)
        if (strcmp(listing->files[i].path, path) == 0) return &listing->files[i];
    return NULL;
}

void hub_listing_free(hub_listing *listing) {
    free(listing->files);
    json_decref(listing->entries);
    *listing = (hub_listing){0};
}

// From the hub

typedef struct {
    CURL *curl;
    const hub_repo *repo;
    char url[PATH_MAX]; // of the next page, or empty
    uint64_t n_bytes;   // in all replies so far
} pager;

static weft_status keep_reply(void *user, uint64_t offset, const char *bytes, size_t n_bytes,
                              weft_error *err) {
    char **text = user;
    if (offset + n_bytes > MAX_REPLY_MIB << 20)
        return wf_fail(err, WEFT_IO, "the hub's reply is over %d MiB", MAX_REPLY_MIB);
    char *longer = realloc(*text, offset + n_bytes);
    if (!longer) return wf_fail_memory(err, "reading the hub's reply");
    memcpy(longer + offset, bytes, n_bytes);
    *text = longer;
    return WEFT_OK;
}

// `*reply` is NULL if the body is not JSON.
static weft_status get_json(json_t **reply, pager *p, weft_error *err) {
    char *text = NULL;
    hub_body body = {.label = p->repo->name, .write = keep_reply, .user = (void *)&text};
    weft_status status = hub_get(&body, p->curl, p->repo, p->url, err);
    p->n_bytes += body.offset;
    if (status == WEFT_OK && p->n_bytes > MAX_LISTING_MIB << 20)
        status = wf_fail(err, WEFT_IO, "the list of files is over %d MiB", MAX_LISTING_MIB);
    *reply = NULL;
    if (status == WEFT_OK) wf_json_parse(reply, text, body.offset, WF_JSON_LARGE | WF_JSON_NO_NUL, "", NULL);
    free(text);
    memcpy(p->url, body.next_page, PATH_MAX);
    return status;
}

// Only what index_entries reads, because parsed JSON can take far more memory than its text.
static json_t *essentials_of(const json_t *entry) {
    const json_t *lfs = json_object_get(entry, "lfs");
    const char *path = text_field(entry, "path");
    const json_int_t size = json_integer_value(json_object_get(entry, "size"));
    if (!json_is_object(lfs))
        return json_pack("{s:s,s:s?,s:I,s:s?}", "type", "file", "path", path, "size", size, "oid",
                         text_field(entry, "oid"));
    return json_pack("{s:s,s:s?,s:I,s:{s:s?}}", "type", "file", "path", path, "size", size, "lfs", "oid",
                     text_field(lfs, "oid"));
}

static weft_status add_page(json_t *entries, const json_t *page, const hub_repo *repo, weft_error *err) {
    if (!json_is_array(page))
        return wf_fail(err, WEFT_IO, "the reply from %s is not a list of files", repo->endpoint);
    for (size_t i = 0; i < json_array_size(page); i++) {
        if (!is_file(json_array_get(page, i))) continue;
        if (json_array_size(entries) == MAX_FILES)
            return wf_fail(err, WEFT_IO, "the repo has over %d files", MAX_FILES);
        if (json_array_append_new(entries, essentials_of(json_array_get(page, i))) != 0)
            return wf_fail_memory(err, "listing files");
    }
    return WEFT_OK;
}

weft_status hub_list_remote(hub_listing *listing, CURL *curl, const hub_repo *repo, weft_error *err) {
    pager p = {.curl = curl, .repo = repo};
    json_t *reply;
    WF_TRY(hub_format(p.url, err, "%s/api/models/%s/revision/main", repo->endpoint, repo->name));
    WF_TRY(get_json(&reply, &p, err));
    const char *commit = text_field(reply, "sha");
    if (is_hex(commit, HUB_SHA1_DIGITS)) memcpy(listing->commit, commit, sizeof listing->commit);
    json_decref(reply);
    if (!listing->commit[0])
        return wf_fail(err, WEFT_IO, "the reply from %s names no revision", repo->endpoint);

    listing->entries = json_array();
    p.n_bytes = 0;
    WF_TRY(hub_format(p.url, err, "%s/api/models/%s/tree/%s?recursive=true", repo->endpoint, repo->name,
                      listing->commit));
    for (int page = 0; p.url[0]; page++) {
        if (page == MAX_PAGES) return wf_fail(err, WEFT_IO, "the list of files has over %d pages", MAX_PAGES);
        WF_TRY(get_json(&reply, &p, err));
        const weft_status status = add_page(listing->entries, reply, repo, err);
        json_decref(reply);
        WF_TRY(status);
    }
    return index_entries(listing, err);
}

// From the cache

json_t *hub_load_json(const char *path) {
    wf_file_text text;
    json_t *value = NULL;
    if (wf_read_file(&text, path, false, NULL) == WEFT_OK)
        wf_json_parse(&value, text.bytes, text.n_bytes, WF_JSON_LARGE | WF_JSON_NO_NUL, path, NULL);
    free(text.bytes);
    return value;
}

static weft_status saved_path(char path[PATH_MAX], const hub_repo *repo, const char *commit,
                              weft_error *err) {
    return hub_format(path, err, "%s/weft/%s/files.json", repo->folder, commit);
}

weft_status hub_listing_save(const hub_listing *listing, const hub_repo *repo, weft_error *err) {
    char path[PATH_MAX];
    WF_TRY(saved_path(path, repo, listing->commit, err));
    char *text = wf_json_dump(listing->entries, JSON_COMPACT);
    if (!text) return wf_fail_memory(err, "saving the list of files");
    const weft_status status = hub_put_text(repo, path, text, err);
    free(text);
    WF_TRY(status);
    WF_TRY(hub_format(path, err, "%s/refs/main", repo->folder));
    return hub_put_text(repo, path, listing->commit, err);
}

typedef struct {
    json_t *entries;
    char folder[PATH_MAX];
} snapshot;

static weft_status add_entry(void *user, const char *path, weft_error *err) {
    (void)err;
    const snapshot *s = user;
    const char *below = path + strlen(s->folder);
    struct stat info;
    if (!strstr(below, "/.") && stat(path, &info) == 0 && !S_ISDIR(info.st_mode))
        json_array_append_new(s->entries, json_pack("{s:s,s:s,s:I}", "type", "file", "path", below + 1,
                                                    "size", (json_int_t)info.st_size));
    return WEFT_OK;
}

static json_t *list_snapshot(const hub_repo *repo, const char *commit) {
    snapshot s = {.entries = json_array()};
    if (hub_format(s.folder, NULL, "%s/snapshots/%s", repo->folder, commit) == WEFT_OK)
        hub_walk(s.folder, add_entry, &s, NULL);
    return s.entries;
}

static void read_main_ref(char commit[HUB_SHA1_DIGITS + 1], const hub_repo *repo) {
    char path[PATH_MAX];
    FILE *file = hub_format(path, NULL, "%s/refs/main", repo->folder) == WEFT_OK ? fopen(path, "r") : NULL;
    if (!file) return;
    commit[fread(commit, 1, HUB_SHA1_DIGITS, file)] = '\0';
    fclose(file);
}

// -1 if `commit` has no saved listing.
static time_t time_saved(const hub_repo *repo, const char *commit) {
    char path[PATH_MAX];
    struct stat info;
    if (!is_hex(commit, HUB_SHA1_DIGITS) || saved_path(path, repo, commit, NULL) != WEFT_OK) return -1;
    return stat(path, &info) == 0 ? info.st_mtime : -1;
}

// Other snapshots do not count: they may be of any branch.
static bool find_saved_commit(char commit[HUB_SHA1_DIGITS + 1], const hub_repo *repo, size_t n_newer_wanted) {
    char path[PATH_MAX];
    struct dirent **names;
    if (hub_format(path, NULL, "%s/weft", repo->folder) != WEFT_OK) return false;
    const int n_names = scandir(path, &names, NULL, alphasort);
    if (n_names < 0) return false;
    for (int i = 0; i < n_names && !commit[0]; i++) {
        const time_t saved = time_saved(repo, names[i]->d_name);
        if (saved < 0) continue;
        size_t n_newer = 0;
        for (int j = 0; j < n_names; j++) {
            const time_t other = time_saved(repo, names[j]->d_name);
            n_newer += other > saved || (other == saved && j < i);
        }
        if (n_newer == n_newer_wanted) memcpy(commit, names[i]->d_name, HUB_SHA1_DIGITS + 1);
    }
    for (int i = 0; i < n_names; i++) free(names[i]);
    free((void *)names);
    return commit[0] != '\0';
}

bool hub_list_cached(hub_listing *listing, const hub_repo *repo, size_t index) {
    if (index == 0) read_main_ref(listing->commit, repo);
    if (index > 0 && !find_saved_commit(listing->commit, repo, index - 1)) return false;
    char path[PATH_MAX];
    if (!is_hex(listing->commit, HUB_SHA1_DIGITS) || saved_path(path, repo, listing->commit, NULL) != WEFT_OK)
        return true;
    listing->entries = hub_load_json(path);
    listing->is_partial = !listing->entries;
    if (listing->is_partial) listing->entries = list_snapshot(repo, listing->commit);
    index_entries(listing, NULL);
    return true;
}
