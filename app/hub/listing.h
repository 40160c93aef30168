// The files of one revision of a repo, from the hub or from the cache.
#pragma once

#include "hub/http.h"

#include <jansson.h>

enum { HUB_SHA1_DIGITS = 40, HUB_SHA256_DIGITS = 64 };

typedef struct {
    const char *path; // relative, and without "..", so it stays inside a snapshot
    const char *oid;  // SHA-256 of an LFS file, git's SHA-1 of another, in hex; NULL if unknown
    uint64_t size;
} hub_file;

typedef struct {
    char commit[HUB_SHA1_DIGITS + 1];
    bool is_partial; // only the files that another program put in the cache
    hub_file *files;
    size_t n_files;
    json_t *entries; // in the hub's form; owns the strings
} hub_listing;

// Each of these fills a zeroed listing, which needs hub_listing_free after a failure too.

// The head of the main branch.
weft_status hub_list_remote(hub_listing *listing, CURL *curl, const hub_repo *repo, weft_error *err);
// The cached revisions: 0 is the one in refs/main, then those that weft has saved, newest first. Returns
// false past the last. A revision that cannot be read has no files.
bool hub_list_cached(hub_listing *listing, const hub_repo *repo, size_t index);
void hub_listing_free(hub_listing *listing);

// Keeps the listing, so that the same file is chosen offline, and points refs/main to its revision.
weft_status hub_listing_save(const hub_listing *listing, const hub_repo *repo, weft_error *err);
// NULL if the file is absent or damaged.
json_t *hub_load_json(const char *path);
// NULL if there is none.
const hub_file *hub_listing_find(const hub_listing *listing, const char *path);
