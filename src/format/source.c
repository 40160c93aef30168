#include "format/source.h"

#include "format/gguf.h"
#include "format/hf.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static weft_status fill(wf_source *source, const char *path, weft_error *err) {
    source->metadata = wf_metadata_new();
    if (!source->metadata) return wf_fail_memory(err, "opening the model");
    struct stat info;
    const bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    WF_TRY(is_folder ? wf_hf_read(source, path, err) : wf_gguf_read(source, path, err));
    return wf_catalog_index(source, err);
}

weft_status wf_source_open(wf_source **out, const char *path, weft_error *err) {
    *out = calloc(1, sizeof **out);
    const weft_status status = *out ? fill(*out, path, err) : wf_fail_memory(err, "opening the model");
    if (status != WEFT_OK) {
        wf_error_prefix(err, "%s", path);
        wf_source_free(*out);
        *out = NULL;
    }
    return status;
}

static bool folder_holds(const char *folder, const struct stat *wanted) {
    DIR *listing = opendir(folder);
    if (!listing) return errno == ENOMEM; // in doubt, it is not to be overwritten
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(listing));) {
        struct stat info;
        found = !wf_name_ends_with(entry->d_name, ".gguf") &&
                fstatat(dirfd(listing), entry->d_name, &info, 0) == 0 && info.st_dev == wanted->st_dev &&
                info.st_ino == wanted->st_ino;
    }
    closedir(listing);
    return found;
}

bool wf_source_includes(const wf_source *source, const char *source_path, const char *path) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return false;
    for (size_t i = 0; i < source->n_files; i++)
        if (source->files[i].device == info.st_dev && source->files[i].inode == info.st_ino) return true;
    return folder_holds(source_path, &info);
}
