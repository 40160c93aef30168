#include "hub/store.h"

#include "format/file.h"
#include "hub/files.h"
#include "hub/listing.h"
#include "tools/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// False unless `blob` is a link to a file of a store whose layout weft knows.
static bool find_stored(char stored[PATH_MAX], const char *cache, const char *blob) {
    char target[PATH_MAX] = "", path[PATH_MAX];
    const char *slash = readlink(blob, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    if (!slash || strlen(slash + 1) != HUB_SHA256_DIGITS ||
        hub_format(stored, NULL, "%s/blobs/%.2s%s", cache, slash + 1, slash) != WEFT_OK ||
        !wf_same_file(blob, stored) || hub_is_link(stored) ||
        hub_format(path, NULL, "%s/blobs/.huggingface-shared-blobs", cache) != WEFT_OK)
        return false;
    wf_file_text version;
    const bool is_known =
        wf_read_file(&version, path, true, NULL) == WEFT_OK && strcmp(version.bytes, "1\n") == 0;
    free(version.bytes);
    return is_known;
}

// In doubt, it is.
static bool is_referenced(const char *cache, const char *stored, const char *manifest) {
    wf_file_text text;
    bool is_used = wf_read_file(&text, manifest, true, NULL) != WEFT_OK;
    char *rest = text.bytes, path[PATH_MAX];
    struct stat info;
    for (const char *line; !is_used && (line = strsep(&rest, "\n"));)
        is_used = hub_format(path, NULL, "%s/%s", cache, line) != WEFT_OK ||
                  (stat(path, &info) == 0 ? wf_same_file(path, stored) : errno != ENOENT);
    free(text.bytes);
    return is_used;
}

weft_status hub_remove_blob(uint64_t *n_freed, const hub_repo *repo, const char *blob, weft_error *err) {
    char cache[PATH_MAX], stored[PATH_MAX], manifest[PATH_MAX], lock_path[PATH_MAX];
    WF_TRY(hub_find_cache(cache, err));
    if (!find_stored(stored, cache, blob)) return hub_unlink(n_freed, blob, err);
    WF_TRY(hub_format(manifest, err, "%s.refs", stored));
    WF_TRY(hub_format(lock_path, err, "%s.lock", stored));
    int lock;
    WF_TRY(hub_lock_file(&lock, repo, lock_path, "", err));
    weft_status status = hub_unlink(n_freed, blob, err);
    if (status == WEFT_OK && !is_referenced(cache, stored, manifest)) {
        status = hub_unlink(n_freed, stored, err);
        if (status == WEFT_OK) unlink(manifest);
    }
    close(lock);
    return status;
}
