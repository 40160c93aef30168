// A store has manifests/HOST/NAMESPACE/MODEL/TAG, which lists layers by their digests, and
// blobs/sha256-DIGEST.
#include "hub/ollama.h"

#include "base/size.h"
#include "format/file.h"
#include "format/json/json.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define PULL_AGAIN "; pull or create it again with Ollama"
#define damaged(err, ...) wf_fail(err, WEFT_BAD_MODEL, __VA_ARGS__)

enum { NAME_PARTS = 4, DIGEST_DIGITS = 64, MAX_TEXT_BYTES = 1 << 20, MAX_LAYERS = 64, MAX_ENTRIES = 1 << 14 };

typedef struct {
    const char *store;
    json_t *models;
    size_t n_entries; // of folders, so far: links may make a small store look vast
} listing;

// Files

// Release `*bytes` with free, after a failure too. It does not wait for a pipe.
static weft_status read_file(char **bytes, size_t *n_bytes, const char *path, weft_error *err) {
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", path, strerror(errno));
    struct stat info;
    const bool is_small = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= MAX_TEXT_BYTES;
    *n_bytes = is_small ? (size_t)info.st_size : 0;
    *bytes = malloc(*n_bytes + 1);
    const bool is_read = is_small && *bytes && read(fd, *bytes, *n_bytes) == (ssize_t)*n_bytes;
    close(fd);
    if (!*bytes) return wf_fail_memory(err, "reading Ollama's store");
    return is_read ? WEFT_OK : damaged(err, "'%s' is not a readable file of at most 1 MiB", path);
}

// As a string, or parsed as an object or an array.
static weft_status read_value(json_t **out, const char *path, json_type type, weft_error *err) {
    char *bytes = NULL;
    size_t n_bytes = 0;
    weft_status status = read_file(&bytes, &n_bytes, path, err);
    if (status == WEFT_OK && type != JSON_STRING)
        status = wf_json_parse(out, bytes, n_bytes, WF_JSON_NO_NUL, path, err);
    else if (status == WEFT_OK && !(*out = wf_json_bytes(bytes, n_bytes)))
        status = wf_fail_memory(err, "reading Ollama's store");
    free(bytes);
    if (status != WEFT_OK || json_typeof(*out) == type) return status;
    json_decref(*out);
    *out = NULL;
    return damaged(err, "'%s' is not a JSON %s" PULL_AGAIN, path, type == JSON_ARRAY ? "array" : "object");
}

static const char *text_at(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

// Takes over `value`.
static weft_status set(json_t *object, const char *name, json_t *value, weft_error *err) {
    return json_object_set_new(object, name, value) == 0 ? WEFT_OK : wf_fail_memory(err, "listing models");
}

// Layers

// Only a well-formed digest becomes a path, so a manifest can name nothing outside the blobs.
static weft_status find_blob(char path[WF_PATH_BYTES], const char *store, const json_t *layer,
                             weft_error *err) {
    const char *digest = text_at(layer, "digest");
    const size_t n = strlen("sha256:");
    if (strlen(digest) != n + DIGEST_DIGITS || !wf_name_starts_with(digest, "sha256") ||
        !strchr(":-", digest[n - 1]) || strspn(digest + n, "0123456789abcdefABCDEF") != DIGEST_DIGITS)
        return damaged(err, "its manifest has a layer without a SHA-256 digest" PULL_AGAIN);
    char name[DIGEST_DIGITS + 16];
    snprintf(name, sizeof name, "blobs/sha256-%s", digest + n);
    WF_TRY(wf_path_join(path, store, name, err));
    struct stat info;
    if (stat(path, &info) != 0) return damaged(err, "cannot read '%s': %s" PULL_AGAIN, path, strerror(errno));
    if (S_ISREG(info.st_mode) && info.st_size == json_integer_value(json_object_get(layer, "size")))
        return WEFT_OK;
    return damaged(err, "'%s' is not a file of the size that its manifest gives" PULL_AGAIN, path);
}

static weft_status read_layer(json_t *model, const char *store, const json_t *layer, weft_error *err) {
    static const char PREFIX[] = "application/vnd.ollama.image.";
    static const struct {
        const char *kind, *member; // without a member, it changes no reply to a text
        json_type type;
    } KINDS[] = {
        {"model", "path", JSON_NULL},
        {"system", "system", JSON_STRING},
        {"params", "params", JSON_OBJECT},
        {"messages", "messages", JSON_ARRAY},
        {"template", "template", JSON_STRING},
        {"prompt", "template", JSON_STRING},
        {"license", "license", JSON_STRING},
        {"projector", NULL, JSON_NULL},
        {"draft", NULL, JSON_NULL},
        {"embed", NULL, JSON_NULL},
    };
    const char *kind = text_at(layer, "mediaType");
    if (wf_name_starts_with(kind, PREFIX)) kind += strlen(PREFIX);
    size_t i = 0;
    while (i < WF_COUNT(KINDS) && strcmp(KINDS[i].kind, kind) != 0) i++;
    if (strcmp(kind, "adapter") == 0)
        return damaged(err,
                       "it has an adapter, which weft does not apply; use a model that has it merged in");
    if (i == WF_COUNT(KINDS)) return damaged(err, "it has a layer of the unsupported type '%.80s'", kind);
    if (!KINDS[i].member) return WEFT_OK;

    char path[WF_PATH_BYTES];
    WF_TRY(find_blob(path, store, layer, err));
    json_t *value = NULL;
    if (KINDS[i].type != JSON_NULL)
        WF_TRY(read_value(&value, path, KINDS[i].type, err));
    else if (*text_at(model, "path"))
        return damaged(err, "its weights are in several files, which is not supported");
    return set(model, KINDS[i].member, value ? value : json_string_nocheck(path), err);
}

// The other options size Ollama's runner, or are unknown to it too.
static weft_status set_defaults(json_t *model, weft_error *err) {
    static const char *const FIELDS[] = {"seed",
                                         "num_predict",
                                         "stop",
                                         "temperature",
                                         "top_k",
                                         "top_p",
                                         "min_p",
                                         "tfs_z",
                                         "typical_p",
                                         "mirostat",
                                         "repeat_penalty",
                                         "repeat_last_n",
                                         "presence_penalty",
                                         "frequency_penalty"};
    json_t *defaults = json_object();
    WF_TRY(set(model, "defaults", defaults, err));
    for (size_t i = 0; i < WF_COUNT(FIELDS); i++) {
        json_t *value = json_object_get(json_object_get(model, "params"), FIELDS[i]);
        if (value) WF_TRY(set(defaults, FIELDS[i], json_incref(value), err));
    }
    return WEFT_OK;
}

// A renderer is a template that is built into Ollama, and takes the place of a layer's.
static weft_status read_config(json_t *model, const char *store, const json_t *layer, weft_error *err) {
    if (!*text_at(layer, "digest")) return WEFT_OK;
    char path[WF_PATH_BYTES];
    json_t *config = NULL;
    WF_TRY(find_blob(path, store, layer, err));
    WF_TRY(read_value(&config, path, JSON_OBJECT, err));
    const char *renderer = text_at(config, "renderer");
    const weft_status status = *renderer ? set(model, "template", json_string(renderer), err) : WEFT_OK;
    json_decref(config);
    return status;
}

static weft_status read_layers(json_t *model, const char *store, const json_t *manifest, weft_error *err) {
    const json_t *layers = json_object_get(manifest, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        if (i == MAX_LAYERS) return damaged(err, "its manifest has more than %d layers", MAX_LAYERS);
        WF_TRY(read_layer(model, store, json_array_get(layers, i), err));
    }
    if (!*text_at(model, "path")) return damaged(err, "it has no GGUF file; it may run in Ollama's cloud");
    WF_TRY(read_config(model, store, json_object_get(manifest, "config"), err));
    return set_defaults(model, err);
}

// Names

static bool add_model(listing *l, const char *path, const char *name) {
    for (const char *const *usual = (const char *const[]){"registry.ollama.ai/", "library/", NULL};
         *usual && wf_name_starts_with(name, *usual); usual++)
        name += strlen(*usual);
    if (json_object_get(l->models, name)) return true;
    json_t *model = json_pack("{s:s}", "path", ""), *manifest = NULL;
    if (json_object_set_new(l->models, name, model) != 0) return false;
    weft_error err;
    weft_status status = read_value(&manifest, path, JSON_OBJECT, &err);
    if (status == WEFT_OK) status = read_layers(model, l->store, manifest, &err);
    json_decref(manifest);
    if (status == WEFT_OK || status == WEFT_NO_MEMORY) return status == WEFT_OK;
    wf_error_prefix(&err, "Ollama's model %s", name);
    return set(model, "refusal", wf_json_text(err.message), NULL) == WEFT_OK;
}

static bool is_name_part(const char *part) {
    return strspn(part, LETTERS) > 0 && !part[strspn(part, LETTERS ".-:")];
}

// Adds the models below `folder`, whose first `n_parts` make `name`. False if memory runs out.
static bool walk(listing *l, const char *folder, const char *name, int n_parts) {
    if (n_parts == NAME_PARTS) return add_model(l, folder, name);
    DIR *entries = opendir(folder);
    if (!entries) return errno != ENOMEM;
    const char *separator = n_parts == 0 ? "" : n_parts == NAME_PARTS - 1 ? ":" : "/";
    bool fits = true;
    for (const struct dirent *e; fits && l->n_entries++ < MAX_ENTRIES && (e = readdir(entries));) {
        char path[WF_PATH_BYTES], longer[NAME_PARTS * (NAME_MAX + 1)];
        if (!is_name_part(e->d_name) || wf_path_join(path, folder, e->d_name, NULL) != WEFT_OK) continue;
        if (snprintf(longer, sizeof longer, "%s%s%s", name, separator, e->d_name) >= (int)sizeof longer)
            continue;
        fits = walk(l, path, longer, n_parts + 1);
    }
    closedir(entries);
    return fits;
}

static bool add_store(json_t *models, const char *store) {
    char folder[WF_PATH_BYTES];
    return wf_path_join(folder, store, "manifests", NULL) != WEFT_OK ||
           walk(&(listing){.store = store, .models = models}, folder, "", 0);
}

static bool add_usual_stores(json_t *models) {
    const char *home = getenv("HOME");
    char own[WF_PATH_BYTES];
    if (home && wf_path_join(own, home, ".ollama/models", NULL) == WEFT_OK && !add_store(models, own))
        return false;
    return add_store(models, "/usr/share/ollama/.ollama/models");
}

json_t *hub_ollama_models(void) {
    const char *named = getenv("OLLAMA_MODELS");
    json_t *models = json_object();
    if (models && (named && *named ? add_store(models, named) : add_usual_stores(models))) return models;
    json_decref(models);
    return NULL;
}
