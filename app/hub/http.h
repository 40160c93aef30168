// GET requests to the hub, with redirects, retries, resumption and a limit on stalls.
#pragma once

#include "hub/repo.h"

#include <curl/curl.h>

#define HUB_GATED_ADVICE                                                                                     \
    "the repo is gated: accept its terms on the hub, and set HF_TOKEN to a token of that account"

typedef struct {
    const char *label; // for progress
    uint64_t size;     // 0 if unknown; such a body is never resumed
    uint64_t offset;   // of the next byte. It returns to 0 if the server can only send the whole
    weft_status (*write)(void *user, uint64_t offset, const char *bytes, size_t n_bytes, weft_error *err);
    void *user;
    char next_page[PATH_MAX]; // filled from the Link header, or empty
} hub_body;

// `curl` keeps connections open between calls. Succeeds only if the body arrived whole.
weft_status hub_get(hub_body *body, CURL *curl, const hub_repo *repo, const char *url, weft_error *err);
