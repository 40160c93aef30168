#include "format/source.h"

#include "format/gguf/ollama.h"
#include "format/gguf/read.h"
#include "format/hf/folder.h"

#include <stdlib.h>
#include <sys/stat.h>

static weft_status fill(wf_source *source, const char *path, weft_error *err) {
    source->metadata = wf_metadata_new();
    if (!source->metadata) return wf_fail_memory(err, "opening the model");
    struct stat info;
    const bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    WF_TRY(is_folder ? wf_hf_read(source, path, err) : wf_gguf_read(source, path, err));
    if (!is_folder) WF_TRY(wf_gguf_from_ollama(source, err));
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
