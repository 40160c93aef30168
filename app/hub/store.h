// huggingface_hub's store of blobs that repos share. A repo's blob may be a link to CACHE/blobs/XX/HASH, and
// HASH.refs beside that lists such links.
#pragma once

#include "hub/repo.h"

// Removes a repo's blob, and the store's file behind it if no other repo has that.
weft_status hub_remove_blob(uint64_t *n_freed, const hub_repo *repo, const char *blob, weft_error *err);
