#include "cli/commands/batch/output.h"

#include "base/memory.h"
#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static weft_status cannot_write(const char *path, weft_error *err) {
    return wf_fail(err, wf_errno_status(), "cannot write '%s': %s", path, strerror(errno));
}

// Read through the stream, and written through its descriptor, since a result must not wait in a buffer.
static FILE *open_to_append(const char *path, int flags) {
    const int descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0666);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (descriptor >= 0 && !stream) close(descriptor);
    return stream;
}

static weft_status append(FILE *stream, const char *path, const char *text, weft_error *err) {
    for (size_t n_left = strlen(text); n_left > 0;) {
        const ssize_t n = write(fileno(stream), text, n_left);
        if (n < 0) return cannot_write(path, err);
        text += n;
        n_left -= (size_t)n;
    }
    return WEFT_OK;
}

// Some cluster file systems have no locks, which is no reason to refuse.
static weft_status lock(const batch_output *o, weft_error *err) {
    if (flock(fileno(o->stream), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "another run is writing '%s'; each shard needs an output of its own",
                   o->path);
}

weft_status output_open(batch_output *o, const char *path, weft_error *err) {
    *o = (batch_output){.path = path};
    char target[WF_PATH_BYTES];
    WF_TRY(wf_output_locate(target, path, err));
    snprintf(o->pending_path, sizeof o->pending_path, "%s.weft-pending", target);
    if ((o->stream = open_to_append(path, 0))) return lock(o, err);
    return errno == ENOENT ? WEFT_OK : cannot_write(path, err);
}

// What follows the last whole result was cut short. A new output owes nothing to an older one's pending file.
static weft_status start_writing(batch_output *o, weft_error *err) {
    const bool is_new = !o->stream;
    if (is_new && !(o->stream = open_to_append(o->path, O_CREAT))) return cannot_write(o->path, err);
    if (is_new) WF_TRY(lock(o, err));
    if (is_new && getc(o->stream) != EOF)
        return wf_fail(err, WEFT_IO, "another program has written '%s' meanwhile", o->path);
    if (lseek(fileno(o->stream), 0, SEEK_END) != o->n_bytes && ftruncate(fileno(o->stream), o->n_bytes) != 0)
        return cannot_write(o->path, err);
    o->pending = open_to_append(o->pending_path, O_CREAT | O_NOFOLLOW | (is_new ? O_TRUNC : 0));
    return o->pending ? WEFT_OK : cannot_write(o->pending_path, err);
}

static weft_status compare(batch_output *o, const char *text, size_t n_bytes, const batch_line *line,
                           weft_error *err) {
    static const char REMEDY[] = "name another output, or remove it to start again";
    result_head head;
    const bool is_result = result_read(&head, text, n_bytes);
    if (!is_result && o->n_lines == 0)
        return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is not this batch's output; %s", o->path, REMEDY);
    if (!is_result)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "line %zu of '%s' is damaged; remove it and those after it to go on", o->n_lines + 1,
                       o->path);
    if (!line || head.digest != line->digest || head.number != line->number)
        return wf_fail(
            err, WEFT_UNSUPPORTED,
            "'%s' was begun with another input or --shard: its answer to line %zu does not fit; %s", o->path,
            head.number, REMEDY);
    if (head.fingerprint != line->fingerprint)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "'%s' was begun with another model, other settings or another release of weft; %s",
                       o->path, REMEDY);
    o->started = head.started;
    o->n_bytes += (off_t)n_bytes;
    o->n_lines++;
    o->n_failed += head.has_failed;
    return WEFT_OK;
}

weft_status output_check(batch_output *o, const batch_line *line, bool *is_done, weft_error *err) {
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t n = o->stream ? getline(&text, &capacity, o->stream) : 0;
    // After a power cut a file may end in zeros, but one that starts with them is another program's.
    const bool is_torn =
        n > 0 && text[n - 1] != '\n' && line && result_is_torn(text, line) && (*text || o->n_lines);
    *is_done = n > 0 && !is_torn;
    const weft_status status = n < 0 && !feof(o->stream)
                                   ? wf_fail(err, WEFT_IO, "cannot read '%s': %s", o->path, strerror(errno))
                               : *is_done ? compare(o, text, (size_t)n, line, err)
                                          : start_writing(o, err);
    free(text);
    return status;
}

weft_status output_write(batch_output *o, const char *result, weft_error *err) {
    const weft_status status = append(o->stream, o->path, result, err);
    result_head head;
    if (status != WEFT_OK) {
        (void)!ftruncate(fileno(o->stream), o->n_bytes); // or else the next run does it
        return status;
    }
    o->n_bytes += (off_t)strlen(result);
    o->n_lines++;
    o->n_failed += result_read(&head, result, strlen(result)) && head.has_failed;
    return WEFT_OK;
}

weft_status output_finish(batch_output *o, weft_error *err) {
    if (fsync(fileno(o->stream)) != 0) return cannot_write(o->path, err);
    unlink(o->pending_path);
    return WEFT_OK;
}

void output_close(batch_output *o) {
    if (o->pending) fclose(o->pending);
    if (o->stream) fclose(o->stream);
}

// A pending result that cannot be read is only computed again.
void pending_read(batch_output *o, pending_fn take, void *user) {
    for (ssize_t n = 0; n >= 0;) {
        char *text = NULL;
        size_t capacity = 0;
        result_head head;
        n = getline(&text, &capacity, o->pending);
        if (n < 0 || !result_read(&head, text, (size_t)n) || !take(user, &head, text)) free(text);
    }
}

weft_status pending_clear(batch_output *o, weft_error *err) {
    o->n_pending_bytes = 0;
    return ftruncate(fileno(o->pending), 0) == 0 ? WEFT_OK : cannot_write(o->pending_path, err);
}

weft_status pending_write(batch_output *o, const char *result, weft_error *err) {
    o->n_pending_bytes += strlen(result);
    return append(o->pending, o->pending_path, result, err);
}
