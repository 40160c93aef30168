#include "hub/repo.h"

#include "tools/text_file.h"

#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { DEFAULT_STALL_SECONDS = 30 };

weft_status hub_format(char out[PATH_MAX], weft_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(out, PATH_MAX, format, args);
    va_end(args);
    if (length < 0 || length >= PATH_MAX) return wf_fail(err, WEFT_IO, "name too long: %.200s...", out);
    return WEFT_OK;
}

weft_status hub_report(const hub_repo *repo, const char *label, uint64_t done, uint64_t total,
                       weft_error *err) {
    const hub_options *options = &repo->options;
    if (!options->progress || options->progress(options->progress_user, label, done, total)) return WEFT_OK;
    return wf_fail(err, WEFT_CANCELLED, "download cancelled");
}

// NULL if it is unset or empty.
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *variable_or(const char *name, const char *older_name) {
    return variable(name) ? variable(name) : variable(older_name);
}

static bool is_true(const char *value) {
    return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 ||
                     strcasecmp(value, "yes") == 0 || strcasecmp(value, "on") == 0);
}

// Replaces each $NAME or ${NAME} that is set.
static weft_status expand_variables(char out[PATH_MAX], const char *text, weft_error *err) {
    static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    size_t n_out = 0;
    while (*text) {
        const bool has_braces = *text == '$' && text[1] == '{';
        const char *start = text + 1 + has_braces;
        const size_t n_name = *text == '$' ? strspn(start, LETTERS) : 0;
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)n_name, start);
        const char *value = n_name && (!has_braces || start[n_name] == '}') ? getenv(name) : NULL;
        const size_t n = value ? strlen(value) : 1;
        if (n_out + n >= PATH_MAX)
            return wf_fail(err, WEFT_IO, "the path of Hugging Face's folder is too long");
        memcpy(out + n_out, value ? value : text, n);
        n_out += n;
        text = value ? start + n_name + has_braces : text + 1;
    }
    out[n_out] = '\0';
    return WEFT_OK;
}

// Joins the two, and expands variables and a leading ~ as huggingface_hub does.
static weft_status expand_path(char out[PATH_MAX], const char *given, const char *rest, weft_error *err) {
    char base[PATH_MAX] = "";
    WF_TRY(expand_variables(base, given, err));
    if (base[0] != '~' || (base[1] != '/' && base[1] != '\0'))
        return hub_format(out, err, "%s%s", base, rest);
    const char *home = variable("HOME");
    if (!home) {
        const struct passwd *user = getpwuid(getuid());
        if (!user) return wf_fail(err, WEFT_IO, "no home folder to keep models in; set HF_HOME");
        home = user->pw_dir;
    }
    return hub_format(out, err, "%s%s%s", home, base + 1, rest);
}

// `path` unless that is NULL, or else `name` in Hugging Face's home.
static weft_status locate(char out[PATH_MAX], const char *path, const char *name, weft_error *err) {
    const char *hf_home = variable("HF_HOME"), *caches = variable("XDG_CACHE_HOME");
    if (path) return expand_path(out, path, "", err);
    char rest[PATH_MAX];
    WF_TRY(hub_format(rest, err, "%s/%s", hf_home ? "" : "/huggingface", name));
    if (hf_home) return expand_path(out, hf_home, rest, err);
    return expand_path(out, caches ? caches : "~/.cache", rest, err);
}

weft_status hub_find_cache(char out[PATH_MAX], weft_error *err) {
    return locate(out, variable_or("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub", err);
}

weft_status hub_repo_locate(hub_repo *repo, const char *spec, weft_error *err) {
    *repo = (hub_repo){0};
    if (!hub_parse_spec(repo, spec))
        return wf_fail(err, WEFT_BAD_ARGUMENT, "'%.200s' is not of the form owner/repo[:quant]", spec);
    char cache[PATH_MAX], folder[PATH_MAX];
    WF_TRY(hub_find_cache(cache, err));
    const int n_owner = (int)strcspn(repo->name, "/");
    WF_TRY(hub_format(folder, err, "models--%.*s--%s", n_owner, repo->name, repo->name + n_owner + 1));
    WF_TRY(hub_format(repo->folder, err, "%s/%s", cache, folder));
    return hub_format(repo->lock_folder, err, "%s/.locks/%s", cache, folder);
}

// One word only, so that a stray line cannot become another header.
static void set_token(hub_repo *repo, const char *text) {
    text += strspn(text, " \t\r\n");
    snprintf(repo->token, sizeof repo->token, "%.*s", (int)strcspn(text, " \t\r\n"), text);
}

static void find_token(hub_repo *repo) {
    char path[PATH_MAX];
    wf_file_text saved = {0};
    const char *token = variable_or("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    if (token)
        set_token(repo, token);
    else if (locate(path, variable("HF_TOKEN_PATH"), "token", NULL) == WEFT_OK &&
             wf_read_file(&saved, path, true, NULL) == WEFT_OK)
        set_token(repo, saved.bytes);
    free(saved.bytes);
}

static weft_status find_endpoint(hub_repo *repo, weft_error *err) {
    const char *endpoint = variable("HF_ENDPOINT");
    if (!endpoint) endpoint = "https://huggingface.co";
    size_t length = strlen(endpoint);
    while (length > 0 && endpoint[length - 1] == '/') length--;
    snprintf(repo->endpoint, sizeof repo->endpoint, "%.*s", (int)length, endpoint);
    if (length < sizeof repo->endpoint &&
        (strncmp(repo->endpoint, "https://", 8) == 0 || strncmp(repo->endpoint, "http://", 7) == 0))
        return WEFT_OK;
    return wf_fail(err, WEFT_IO, "HF_ENDPOINT is '%.200s', which is not an http:// or https:// address",
                   endpoint);
}

weft_status hub_repo_init(hub_repo *repo, const char *spec, const hub_options *options, weft_error *err) {
    WF_TRY(hub_repo_locate(repo, spec, err));
    if (options) repo->options = *options;
    repo->offline =
        repo->options.cached_only || is_true(variable_or("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"));
    const char *timeout = variable("HF_HUB_DOWNLOAD_TIMEOUT");
    const double seconds = timeout ? strtod(timeout, NULL) : 0;
    repo->stall_seconds = seconds > 0 ? seconds : DEFAULT_STALL_SECONDS;
    repo->withholds_token = is_true(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"));
    if (!repo->withholds_token) find_token(repo);
    return find_endpoint(repo, err);
}
