// The hub of a build with WEFT_DOWNLOADS off.
#include "hub/hub.h"

#include "base/error.h"
#include "hub/cache.h"

weft_status hub_resolve(char **path, const char *spec, const hub_options *options, weft_error *err) {
    (void)options;
    *path = NULL;
    return wf_fail(err, WEFT_UNSUPPORTED, "%s: this build cannot download, since it was made without libcurl",
                   spec);
}

weft_status hub_resolve_head(char **path, const weft_model *model, const char *spec, bool asked,
                             const hub_options *options, weft_error *err) {
    (void)model, (void)spec, (void)asked, (void)options, (void)err;
    *path = NULL;
    return WEFT_OK;
}

weft_status hub_cache_list(hub_model_fn each, void *user, weft_error *err) {
    (void)each, (void)user;
    return wf_fail(err, WEFT_UNSUPPORTED, "this build cannot download, and has no cache of models");
}

weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_notice_fn notice, void *user,
                             weft_error *err) {
    (void)spec, (void)notice;
    return hub_cache_list(each, user, err);
}
