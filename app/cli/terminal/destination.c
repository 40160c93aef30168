#include "cli/terminal/destination.h"

#include "cli/commands/chat/history.h"
#include "cli/commands/embed/output.h"
#include "cli/terminal/input.h"
#include "format/file.h"
#include "format/metadata.h"
#include "format/output.h"
#include "format/source.h"
#include "tools/measure/kl_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const KIND_NAMES[] = {[FILE_OTHER] = "a file of another kind",
                                         [FILE_MODEL] = "a model",
                                         [FILE_MODEL_PART] = "a part of a split model",
                                         [FILE_IMATRIX] = "an importance matrix",
                                         [FILE_KL_BASE] = "a saved base file",
                                         [FILE_EMBEDDINGS] = "embeddings",
                                         [FILE_CHAT] = "a saved chat"};

// What a file is

enum { START_BYTES = 4096 };

static bool has_text(const wf_metadata *m, const char *key, const char *wanted) {
    const char *text;
    return wf_metadata_text(m, key, &text, NULL) == WEFT_OK && strcmp(text, wanted) == 0;
}

// Adapters and vision projectors are GGUF too.
static file_kind kind_of_source(const wf_source *source) {
    const wf_metadata *m = wf_source_metadata(source);
    int64_t n_parts = 0;
    if (wf_metadata_int(m, "split.count", &n_parts, NULL) == WEFT_OK && n_parts > 1) return FILE_MODEL_PART;
    if (has_text(m, "general.type", "imatrix")) return FILE_IMATRIX;
    const bool is_model = (!wf_metadata_has(m, "general.type") || has_text(m, "general.type", "model")) &&
                          !has_text(m, "general.architecture", "clip");
    return is_model ? FILE_MODEL : FILE_OTHER;
}

static weft_status find_gguf_kind(file_kind *out, const char *path, weft_error *err) {
    wf_source *source;
    const weft_status status = wf_source_open(&source, path, err);
    if (status == WEFT_OK) *out = kind_of_source(source);
    wf_source_free(source);
    return status == WEFT_NO_MEMORY ? status : WEFT_OK;
}

// An object with messages holds more than /save would put back.
static weft_status find_chat(file_kind *out, const char *path, const char *start, weft_error *err) {
    const char *array = memchr(start, '[', START_BYTES);
    if (!array || memchr(start, '{', (size_t)(array - start))) return WEFT_OK;
    chat_history history;
    const weft_status status = history_load(&history, path, err);
    if (status == WEFT_OK) *out = FILE_CHAT;
    json_decref(history.messages);
    return status == WEFT_NO_MEMORY ? status : WEFT_OK;
}

static weft_status find_kind(file_kind *out, const char *path, file_kind expected, weft_error *err) {
    char start[START_BYTES] = "";
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t n_bytes = descriptor < 0 ? -1 : read(descriptor, start, sizeof start - 1);
    const int failure = errno;
    if (descriptor >= 0) close(descriptor);
    if (n_bytes < 0)
        return wf_fail(err, WEFT_IO, "%s: cannot tell what it holds: %s", path, strerror(failure));
    *out = n_bytes == 0                                  ? expected
           : wf_name_starts_with(start, WF_KL_SIGNATURE) ? FILE_KL_BASE
           : starts_like_table(start, (size_t)n_bytes)   ? FILE_EMBEDDINGS
                                                         : FILE_OTHER;
    if (wf_name_starts_with(start, "GGUF")) return find_gguf_kind(out, path, err);
    // Only a whole reading tells, so it is left to the command that may replace a chat.
    return *out == FILE_OTHER && expected == FILE_CHAT ? find_chat(out, path, start, err) : WEFT_OK;
}

// The Hugging Face cache names a file by its checksum, and several revisions may link to it.
static bool is_download(const char *target) {
    const char *blobs = strstr(target, "/blobs/"), *name = blobs ? strrchr(blobs, '/') + 1 : "";
    return strlen(name) >= 40 && !name[strspn(name, "0123456789abcdef")];
}

// The rule

static weft_status refuse(const char *path, const char *what, weft_error *err) {
    return usage_error(err, "%s: writing here would replace %s; choose another name, or remove it", path,
                       what);
}

weft_status check_destination(destination d, const settings *s, weft_error *err) {
    char target[WF_PATH_BYTES];
    struct stat info;
    if (d.flag_to_name_it && lstat(d.path, &info) == 0)
        return usage_error(err,
                           "'%s' exists, and weft replaces no file whose name it chose; name one with %s",
                           d.path, d.flag_to_name_it);
    if (wf_same_file(d.model, d.path) || names_input(s, d.path) ||
        (s->from_stdin && wf_same_file(STDIN_PATH, d.path)))
        return usage_error(err, "%s: writing here would replace the input; choose another name", d.path);
    WF_TRY(wf_output_locate(target, d.path, err));
    if (stat(target, &info) != 0) return WEFT_OK;
    if (is_download(target)) return refuse(d.path, "a download in the Hugging Face cache", err);
    file_kind found;
    WF_TRY(find_kind(&found, d.path, d.kind, err));
    if (found != d.kind) return refuse(d.path, KIND_NAMES[found], err);
    // One flag both reads and writes it, so its name says nothing of which was meant.
    if (found == FILE_KL_BASE && info.st_size > 0)
        return usage_error(err,
                           "%s: writing here would replace a saved base file; add --kl-divergence to "
                           "compare with it, or remove it to write it anew",
                           d.path);
    return WEFT_OK;
}
