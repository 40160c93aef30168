// The names that are offered, and what their files say without being loaded.
#include "server/models/internal.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

// A name whose entry changes, as after a newer download, is another model.
static weft_status offer(model_set *all, const char *name, json_t *entry, weft_error *err) {
    offered_model *_Atomic *link = &all->first;
    for (offered_model *m; (m = *link) && strcmp(m->name, name) <= 0; link = &m->next) {
        if (strcmp(m->name, name) != 0 || !json_equal(m->entry, entry)) continue;
        m->is_offered = true;
        return WEFT_OK;
    }
    offered_model *m = calloc(1, sizeof *m + strlen(name) + 1);
    if (!m) return wf_fail_memory(err, "listing the models");
    memcpy(m->name, name, strlen(name) + 1);
    m->entry = json_incref(entry);
    m->path = json_string_value(json_object_get(entry, "path"));
    m->is_offered = true;
    m->next = *link;
    *link = m;
    return WEFT_OK;
}

static weft_status adopt(model_set *all, json_t *entries, weft_error *err) {
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at))
        WF_TRY(offer(all, json_object_iter_key(at), json_object_iter_value(at), err));
    for (offered_model *m = all->first; m; m = m->next)
        if (m->is_offered && !json_equal(m->entry, json_object_get(entries, m->name))) {
            m->is_offered = false;
            loader_wake(all);
        }
    return WEFT_OK;
}

weft_status catalog_refresh(model_set *all, weft_error *err) {
    json_t *entries = NULL;
    pthread_mutex_lock(&all->catalog_lock);
    weft_status status = all->options.provider.list(&entries, all->options.provider.user, err);
    if (status == WEFT_OK) status = adopt(all, entries, err);
    pthread_mutex_unlock(&all->catalog_lock);
    json_decref(entries);
    return status;
}

void catalog_free(model_set *all) {
    for (offered_model *m = all->first, *next; m; m = next) {
        next = m->next;
        all->options.provider.close(m->service, NULL);
        json_decref(m->entry);
        free(m);
    }
}

// Names

static size_t untagged_length(const char *name) {
    static const char LATEST[] = ":latest";
    const size_t n = strlen(name), n_tag = strlen(LATEST);
    return n > n_tag && strcasecmp(name + n - n_tag, LATEST) == 0 ? n - n_tag : n;
}

bool names_alike(const char *a, const char *b) {
    const size_t n = untagged_length(a);
    return n == untagged_length(b) && strncasecmp(a, b, n) == 0;
}

static bool is_same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static offered_model *find_by(model_set *all, const char *name, bool (*matches)(const char *, const char *)) {
    for (offered_model *m = all->first; m; m = m->next)
        if (m->is_offered && matches(m->name, name)) return m;
    for (offered_model *m = all->first; m; m = m->next) {
        const json_t *aliases = json_object_get(m->entry, "aliases");
        for (size_t i = 0; m->is_offered && i < json_array_size(aliases); i++)
            if (matches(json_string_value(json_array_get(aliases, i)), name)) return m;
    }
    return NULL;
}

offered_model *catalog_find(model_set *all, const char *name) {
    offered_model *m = find_by(all, name, is_same);
    return m ? m : find_by(all, name, names_alike);
}

// Files

bool catalog_describe(model_set *all, offered_model *m, model_status *out) {
    struct stat file = {0};
    stat(m->path, &file);
    pthread_mutex_lock(&all->catalog_lock);
    // A folder that was still being copied shows no change when it is whole.
    const struct stat *known = &m->surveyed;
    if (file.st_ino != known->st_ino || file.st_size != known->st_size || file.st_mtime != known->st_mtime ||
        (m->survey_status != WEFT_OK && m->survey_status != WEFT_UNSUPPORTED)) {
        m->surveyed = file;
        m->survey_status = wf_model_survey(&m->survey, m->path, NULL);
    }
    out->kind = m->survey.kind;
    out->n_own_context = m->survey.n_context;
    out->file_bytes = wf_max(m->survey.n_bytes, S_ISREG(file.st_mode) ? (size_t)file.st_size : 0);
    out->modified = file.st_mtime;
    const bool is_known_kind = m->survey_status != WEFT_UNSUPPORTED;
    pthread_mutex_unlock(&all->catalog_lock);
    return is_known_kind;
}
