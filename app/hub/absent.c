// The hub of a build with WEFT_DOWNLOADS off: every model is a path.
#include "hub/hub.h"

#include "hub/cache.h"
#include "tools/tools.h"

bool hub_is_spec(const char *text) {
    (void)text;
    return false;
}

weft_status hub_resolve(char **path, const char *spec, const hub_options *options, weft_error *err) {
    (void)options;
    *path = NULL;
    return wf_fail(err, WEFT_UNSUPPORTED, "%s: this build cannot download; pass a file or a folder with -m",
                   spec);
}

weft_status hub_cache_list(hub_model_fn each, weft_error *err) {
    (void)each;
    return wf_fail(err, WEFT_UNSUPPORTED, "this build cannot download, and has no cache of models");
}

weft_status hub_cache_remove(const char *spec, hub_model_fn each, weft_error *err) {
    (void)spec;
    return hub_cache_list(each, err);
}
