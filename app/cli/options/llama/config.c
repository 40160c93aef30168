
#include "cli/options/llama/options.h"
#include "cli/terminal/input.h"
#include "format/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A key is a flag without its dashes, or a variable.
static bool has_effect(unsigned scope, const char *key, int n_key) {
    char flag[128];
    snprintf(flag, sizeof flag, "--%.*s", n_key, key);
    llama_match m = llama_find(scope, flag, strlen(flag));
    if (!m.row) m = llama_find(scope, flag + 1, strlen(flag + 1));
    if (!m.row) return wf_name_starts_with(key, "LLAMA_");
    bool is_opposite;
    return !(m.group->idle_in & scope) || llama_counterpart(m, scope, &is_opposite);
}

static weft_status check_file(const char *path, unsigned scope, weft_error *err) {
    if (access(path, F_OK) != 0) return WEFT_OK;
    input_text text;
    weft_status status = read_text_file(&text, path, err);
    char *rest = text.bytes;
    for (const char *line; status == WEFT_OK && (line = strsep(&rest, "\n"));) {
        const char *key = line + strspn(line, " \t");
        const int n_key = (int)strcspn(key, " \t=");
        if (has_effect(scope, key, n_key))
            status = usage_error(err,
                                 "'%s' sets %.*s, and weft does not apply that file; give the setting as a "
                                 "flag, and take it out of the file",
                                 path, n_key, key);
    }
    free(text.bytes);
    return status;
}

weft_status llama_refuse_config(unsigned scope, weft_error *err) {
    if (!(scope & COMMON)) return WEFT_OK;
    WF_TRY(check_file("/etc/llama.cpp/config.ini", scope, err));
    const char *configs = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    char path[WF_PATH_BYTES];
    if (configs && *configs)
        WF_TRY(wf_path_join(path, configs, "llama.cpp/config.ini", err));
    else
        WF_TRY(wf_path_join(path, home ? home : "", ".config/llama.cpp/config.ini", err));
    return check_file(path, scope, err);
}
