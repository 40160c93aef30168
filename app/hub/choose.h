// Decides which of a repo's files a tag means.
#pragma once

#include "hub/listing.h"

// Sets `*gguf` to a whole GGUF file or the first part of one, or to NULL for the repo's safetensors, which
// are to be quantised if there is a tag.
weft_status hub_choose(const hub_file **gguf, const hub_listing *listing, const char *tag, weft_error *err);
// The same for a file that the user named.
weft_status hub_choose_file(const hub_file **gguf, const hub_listing *listing, const char *path,
                            weft_error *err);
// The side file of one of the repo's `heads` that suits `model` best, or NULL. `model` may be NULL.
const hub_file *hub_choose_head(const hub_repo *repo, const hub_listing *listing, const hub_file *model,
                                bool only_cached);
// The tag that chooses the model which this GGUF file is, or is a part of. False if it is no model.
bool hub_tag_of(char tag[PATH_MAX], const hub_listing *listing, const hub_file *file);
// The M of a name that ends in -0000N-of-0000M.gguf; otherwise 1.
unsigned hub_part_count(const char *path);
// The name of another part of the same model. `part` counts from 1.
weft_status hub_part_name(char out[PATH_MAX], const char *first_path, unsigned part, weft_error *err);

#define HUB_WEIGHTS "model.safetensors"
#define HUB_INDEX "model.safetensors.index.json"

typedef weft_status (*hub_name_fn)(void *user, const char *name, weft_error *err);

// Names config.json, the other small files, and last the weights, so that a folder which has those is whole.
// It reads the index of shards from the snapshot, after naming it. The listing may lack some of the names.
weft_status hub_folder_files(const hub_repo *repo, const hub_listing *listing, hub_name_fn each, void *user,
                             weft_error *err);
