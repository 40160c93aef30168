// Puts one file of a revision in the cache: a verified blob, and a link to it in the snapshot.
#pragma once

#include "hub/listing.h"

weft_status hub_snapshot_path(char out[PATH_MAX], const hub_repo *repo, const char *commit, const char *name,
                              weft_error *err);
// Downloads the file unless the cache has it. With a NULL `curl`, a file that it lacks is a failure.
weft_status hub_fetch(CURL *curl, const hub_repo *repo, const char *commit, const hub_file *file,
                      weft_error *err);
