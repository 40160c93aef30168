#include "cli/commands/serve/sources.h"

#include "base/memory.h"
#include "cli/load.h"
#include "format/file.h"
#include "hub/cache.h"
#include "hub/hub.h"
#include "hub/ollama.h"
#include "server/models/setup.h"
#include "text/utf8.h"

#include <dirent.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char GGUF[] = ".gguf";

static weft_status fail_listing(weft_error *err) { return wf_fail_memory(err, "listing the models"); }

// Takes over `value`.
static weft_status set(json_t *object, const char *key, json_t *value, weft_error *err) {
    return json_object_set_new(object, key, value) == 0 ? WEFT_OK : fail_listing(err);
}

// A path need not be UTF-8.
static weft_status offer(json_t *all, const char *name, const char *path, const char *source,
                         weft_error *err) {
    return set(all, name, json_pack("{s:o, s:s}", "path", json_string_nocheck(path), "source", source), err);
}

// Names

// Gives the length of a file's name without .gguf, and without the number of a part, which is 1 if it has
// none.
static size_t stem_length(unsigned long *part, const char *file) {
    static const char PART[] = "-00001-of-00002";
    size_t n = strlen(file);
    *part = 1;
    if (n <= strlen(GGUF) || strcasecmp(file + n - strlen(GGUF), GGUF) != 0) return n;
    n -= strlen(GGUF);
    const char *tail = n > strlen(PART) ? file + n - strlen(PART) : "";
    if (*tail != '-' || strspn(tail + 1, "0123456789") != 5 || !wf_name_starts_with(tail + 6, "-of-"))
        return n;
    *part = strtoul(tail + 1, NULL, 10);
    return n - strlen(PART);
}

static bool is_utf8(const char *text) { return wf_utf8_valid_prefix(text, strlen(text)) == strlen(text); }

// As in llama.cpp, --alias may list several names.
weft_status name_model(char name[WF_PATH_BYTES], model_name model, const settings *s, weft_error *err) {
    const char *alias = s->serve.alias, *first = alias ? alias : model.text;
    const char *end = first + (alias ? strcspn(alias, ",") : strlen(first));
    const bool is_local = !alias && !model.from_hub && access(model.text, F_OK) == 0;
    if (is_local) {
        while (end > model.text + 1 && end[-1] == '/') end--;
        for (first = end; first > model.text && first[-1] != '/';) first--;
    }
    snprintf(name, WF_PATH_BYTES, "%.*s", (int)(end - first), first);
    unsigned long part;
    if (is_local && !serves_one_model(s)) name[stem_length(&part, name)] = '\0';
    return is_utf8(name) ? WEFT_OK
                         : usage_error(err, "the model's name is not UTF-8; give it another with -a");
}

// The command line

bool serves_one_model(const settings *s) {
    return s->models.n == 1 && !s->serve.models_folder && !s->serve.preset_file && !s->serve.allows_downloads;
}

static weft_status offer_named(json_t *all, model_name model, const settings *s, weft_error *err) {
    char name[WF_PATH_BYTES], *path = NULL;
    WF_TRY(name_model(name, model, s, err));
    if (json_object_get(all, name))
        return usage_error(err, "two models have the name '%.200s'; --models-preset can give them others",
                           name);
    WF_TRY(locate_model(&path, model, s->n_threads, err));
    const weft_status status = access(path, F_OK) == 0 || serves_one_model(s)
                                   ? offer(all, name, path, "preset", err)
                                   : wf_fail(err, wf_errno_status(), "%s: %s", path, strerror(errno));
    free(path);
    return status;
}

weft_status list_named_models(json_t **out, const settings *s, weft_error *err) {
    if (!(*out = json_object())) return fail_listing(err);
    if (s->serve.alias && s->models.n != 1)
        return usage_error(err, "-a names the model of a single -m; --models-preset can name several");
    for (size_t i = 0; i < s->models.n; i++) WF_TRY(offer_named(*out, s->models.items[i], s, err));
    return WEFT_OK;
}

// --models-dir

typedef struct {
    struct dirent **items;
    int n;
} listing;

static int is_visible(const struct dirent *item) { return item->d_name[0] != '.' && is_utf8(item->d_name); }

static void listing_free(listing l) {
    for (int i = 0; i < l.n; i++) free(l.items[i]);
    free((void *)l.items);
}

static bool is_head_file(const char *file) {
    return wf_name_starts_with(file, "mtp-") || wf_name_starts_with(file, "eagle3-") ||
           wf_name_starts_with(file, "dflash-") || wf_name_starts_with(file, "dspark-");
}

// Whole, or the first part of one.
static bool is_gguf(const char *file) {
    unsigned long part;
    return stem_length(&part, file) < strlen(file) && part == 1;
}

static bool is_model_file(const char *file) {
    return is_gguf(file) && !strstr(file, "mmproj") && !is_head_file(file);
}

// The model gets the file's name, unless `name` is given.
static weft_status offer_file(json_t *all, const char *folder, const char *file, const char *name,
                              weft_error *err) {
    char path[WF_PATH_BYTES], stem[WF_PATH_BYTES];
    unsigned long part;
    WF_TRY(wf_path_join(path, folder, file, err));
    snprintf(stem, sizeof stem, "%.*s", (int)stem_length(&part, file), file);
    return offer(all, name ? name : stem, path, "models_dir", err);
}

// The last in order of name, which puts MTP before EAGLE-3, and that before DFlash.
static weft_status attach_side_file(json_t *entry, const char *folder, listing l, weft_error *err) {
    for (int i = l.n; i-- > 0;) {
        const char *file = l.items[i]->d_name;
        if (!is_gguf(file) || !is_head_file(file) || wf_name_starts_with(file, "dspark-")) continue;
        char path[WF_PATH_BYTES];
        WF_TRY(wf_path_join(path, folder, file, err));
        return set(entry, "side_file", json_string_nocheck(path), err);
    }
    return WEFT_OK;
}

// One model has the folder's name and its draft head, and several have their files' names.
static weft_status offer_subfolder(json_t *all, const char *folder, const char *name, weft_error *err) {
    listing l = {0};
    l.n = scandir(folder, &l.items, is_visible, alphasort);
    size_t n_models = 0;
    for (int i = 0; i < l.n; i++) n_models += is_model_file(l.items[i]->d_name);
    weft_status status = WEFT_OK;
    for (int i = 0; i < l.n && status == WEFT_OK; i++)
        if (is_model_file(l.items[i]->d_name))
            status = offer_file(all, folder, l.items[i]->d_name, n_models == 1 ? name : NULL, err);
    if (n_models == 1 && status == WEFT_OK)
        status = attach_side_file(json_object_get(all, name), folder, l, err);
    if (l.n > 0 && n_models == 0 && !wf_folder_lacks(folder, "config.json"))
        status = offer(all, name, folder, "models_dir", err);
    listing_free(l);
    return status;
}

// NAME.gguf sorts after a folder NAME, and so wins.
static weft_status offer_folder(json_t *all, const char *folder, weft_error *err) {
    listing l = {0};
    if ((l.n = scandir(folder, &l.items, is_visible, alphasort)) < 0)
        return wf_fail(err, wf_errno_status(), "--models-dir: cannot read '%s': %s", folder, strerror(errno));
    weft_status status = WEFT_OK;
    for (int i = 0; i < l.n && status == WEFT_OK; i++) {
        const char *name = l.items[i]->d_name;
        char path[WF_PATH_BYTES];
        struct stat file;
        if ((status = wf_path_join(path, folder, name, err)) != WEFT_OK || stat(path, &file) != 0) continue;
        if (S_ISDIR(file.st_mode))
            status = offer_subfolder(all, path, name, err);
        else if (is_model_file(name))
            status = offer_file(all, folder, name, NULL, err);
    }
    listing_free(l);
    return status;
}

// Downloads

// NULL unless it is whole.
static char *find_download(const char *spec, const char *file) {
    char *path = NULL;
    hub_resolve(&path, spec, &(hub_options){.file = file, .cached_only = true}, NULL);
    return path;
}

static void offer_download(void *all, const char *name, uint64_t n_bytes) {
    (void)n_bytes;
    char *path = find_download(name, NULL);
    if (path) (void)offer(all, name, path, "cache", NULL);
    free(path);
}

static weft_status offer_ollamas(json_t *all, weft_error *err) {
    json_t *stored = hub_ollama_models();
    weft_status status = stored ? WEFT_OK : fail_listing(err);
    for (void *at = json_object_iter(stored); at && status == WEFT_OK;
         at = json_object_iter_next(stored, at)) {
        json_t *details = json_object_iter_value(at);
        status = set(all, json_object_iter_key(at),
                     json_pack("{s:O, s:s, s:O}", "path", json_object_get(details, "path"), "source",
                               "ollama", "details", details),
                     err);
    }
    json_decref(stored);
    return status;
}

// Presets

static bool is_download(const json_t *entry) {
    return strcmp(json_string_value(json_object_get(entry, "source")), "cache") == 0;
}

static void hide_download(json_t *all, const char *path) {
    const char *name;
    json_t *entry;
    void *next;
    json_object_foreach_safe(all, next, name, entry) {
        if (is_download(entry) && strcmp(json_string_value(json_object_get(entry, "path")), path) == 0)
            json_object_del(all, name);
    }
}

// One that has yet to be downloaded has the repository's name for a path.
static weft_status offer_preset(json_t *all, const preset *p, weft_error *err) {
    const model_name model = p->settings.models.items[0];
    const bool is_on_hub = model.from_hub || hub_is_spec(model.text);
    char *path = is_on_hub ? find_download(model.text, model.file) : NULL;
    if (path && p->hides_download) hide_download(all, path);
    const weft_status status = offer(all, p->name, path ? path : model.text, "preset", err);
    free(path);
    return status;
}

static json_t *split_aliases(const char *text) {
    json_t *aliases = json_array();
    for (size_t n; aliases && *(text += strspn(text, ", ")); text += n)
        json_array_append_new(aliases, json_stringn(text, n = strcspn(text, ", ")));
    return aliases;
}

static weft_status attach_preset(json_t *entry, const preset *p, weft_error *err) {
    if (p->name) WF_TRY(set(entry, "preset", json_string(p->name), err));
    if (p->settings.serve.alias) WF_TRY(set(entry, "aliases", split_aliases(p->settings.serve.alias), err));
    return p->starts_loaded ? set(entry, "load-on-startup", json_true(), err) : WEFT_OK;
}

static const preset *section_for(const presets *p, const char *name) {
    const preset *found = preset_of(p, name);
    for (size_t i = 0; found == &p->common && i < p->n_sections; i++)
        if (!p->sections[i].settings.models.n && names_alike(p->sections[i].name, name))
            found = &p->sections[i];
    return found;
}

weft_status list_sources(json_t **out, json_t *named, const settings *s, const presets *p, weft_error *err) {
    json_t *all = *out = json_object(), *entry;
    const char *name;
    if (!all) return fail_listing(err);
    if (s->models.n == 0) WF_TRY(offer_ollamas(all, err));
    // A cache that cannot be read has no models to offer.
    if ((s->models.n == 0 || s->serve.allows_downloads) &&
        hub_cache_list(offer_download, all, err) == WEFT_NO_MEMORY)
        return WEFT_NO_MEMORY;
    if (s->serve.models_folder) WF_TRY(offer_folder(all, s->serve.models_folder, err));
    for (size_t i = 0; i < p->n_sections; i++)
        if (p->sections[i].settings.models.n) WF_TRY(offer_preset(all, &p->sections[i], err));
    json_object_foreach(named, name, entry) WF_TRY(set(all, name, wf_json_copy(entry), err));
    json_object_foreach(all, name, entry) WF_TRY(attach_preset(entry, section_for(p, name), err));
    return WEFT_OK;
}
