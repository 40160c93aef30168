#include "hub/cache.h"

#include "hub/files.h"
#include "hub/survey.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static weft_status list_repo(const char *folder_name, hub_model_fn each, void *user, weft_error *err) {
    static const char PREFIX[] = "models--";
    if (strncmp(folder_name, PREFIX, strlen(PREFIX)) != 0) return WEFT_OK;
    const char *owner = folder_name + strlen(PREFIX), *separator = strstr(owner, "--");
    if (!separator) return WEFT_OK;
    char spec[PATH_MAX];
    hub_survey s;
    WF_TRY(hub_format(spec, err, "%.*s/%s", (int)(separator - owner), owner, separator + 2));
    if (!hub_parse_spec(&s.repo, spec)) return WEFT_OK;
    weft_status status = hub_find_models(&s, spec, err);
    for (void *at = json_object_iter(s.models); at && status == WEFT_OK;
         at = json_object_iter_next(s.models, at)) {
        char name[PATH_MAX];
        status = hub_model_name(name, &s, json_object_iter_key(at), err);
        if (status == WEFT_OK) each(user, name, hub_model_size(json_object_iter_value(at)));
    }
    json_decref(s.models);
    return status;
}

weft_status hub_cache_list(hub_model_fn each, void *user, weft_error *err) {
    char cache[PATH_MAX];
    struct dirent **entries;
    WF_TRY(hub_find_cache(cache, err));
    const int n = scandir(cache, &entries, NULL, alphasort);
    if (n < 0) return errno == ENOENT ? WEFT_OK : hub_fail_errno(err, "read", cache);
    weft_status status = WEFT_OK;
    for (int i = 0; i < n; i++) {
        if (status == WEFT_OK) status = list_repo(entries[i]->d_name, each, user, err);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}
