#include "server/log.h"

#include "engine/prompts/digest.h"

#include <stdarg.h>
#include <string.h>

// A client's words must not pass for a line of ours.
static void join_lines(char *text) {
    while ((text = strchr(text, '\n'))) *text = '?';
}

void notice_once(server_log *log, const char *format, ...) {
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    join_lines(line);
    const uint64_t digest = wf_digest(0, line, strlen(line));

    pthread_mutex_lock(&log->lock);
    size_t i = 0;
    while (i < log->n_noticed && log->noticed[i] != digest) i++;
    if (i == log->n_noticed && i < MAX_NOTICES) {
        log->noticed[log->n_noticed++] = digest;
        log->print("%s%s", line, log->n_noticed == MAX_NOTICES ? " (no more such notices will follow)" : "");
    }
    pthread_mutex_unlock(&log->lock);
}

// The message of a 400 may quote the request, so only its field is shown.
static const char *cause(const api_error *f) {
    const int status = f ? error_status(f) : STATUS_CLIENT_GONE;
    if (status == STATUS_CLIENT_GONE) return "";
    if (status != STATUS_BAD_REQUEST && status != STATUS_NOT_FOUND) return f->cause.message;
    return error_code(f) ? error_code(f) : f->cause.field;
}

void log_request(const server_log *log, const char *method, const char *path, int status, const api_error *f,
                 double seconds) {
    char line[600];
    snprintf(line, sizeof line, "%s %.200s %d %.3f s%s%.300s", method, path, status, seconds,
             *cause(f) ? ": " : "", cause(f));
    join_lines(line);
    log->print("%s", line);
}

// "tools[3].x" becomes "tools[].x", so that a field is logged once for all items.
static void drop_indexes(char *path) {
    char *kept = path;
    for (const char *p = path; *p; p++) {
        *kept++ = *p;
        if (*p == '[') p += strspn(p + 1, "0123456789");
    }
    *kept = '\0';
}

void notice_unknown(const service *s, wf_field object, const char *const *known, const char *const *more) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object.json, name, value) {
        if (json_is_null(value) || wf_is_named(name, known) || wf_is_named(name, more)) continue;
        wf_field member = wf_field_member(object, name);
        drop_indexes(member.path);
        notice_once(s->log, "the request field '%s' has no effect here", member.path);
    }
}
