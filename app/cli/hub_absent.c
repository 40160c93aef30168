// The hub of a build with WEFT_DOWNLOADS off: every model is a path.
#include "hub.h"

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
