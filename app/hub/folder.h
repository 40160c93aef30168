// The files of a repo that make up a Hugging Face folder for weft.
#pragma once

#include "hub/listing.h"

#define HUB_WEIGHTS "model.safetensors"
#define HUB_INDEX "model.safetensors.index.json"

typedef weft_status (*hub_name_fn)(void *user, const char *name, weft_error *err);

// Names config.json, the other small files, and last the weights, so that a folder which has those is whole.
// It reads the index of shards from the snapshot, after naming it. The listing may lack some of the names.
weft_status hub_folder_files(const hub_repo *repo, const hub_listing *listing, hub_name_fn each, void *user,
                             weft_error *err);
