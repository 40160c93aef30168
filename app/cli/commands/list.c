// weft list: the models that have been downloaded.
#include "cli/commands/list.h"

#include "base/size.h"
#include "cli/commands/commands.h"
#include "hub/cache.h"

#include <stdio.h>

void print_listed_model(void *file, const char *name, uint64_t n_bytes) {
    static const char *const UNITS[] = {"kB", "MB", "GB", "TB"};
    double size = (double)n_bytes / 1000;
    size_t unit = 0;
    for (; size >= 999.95 && unit + 1 < WF_COUNT(UNITS); unit++) size /= 1000;
    fprintf(file, "%-60s %5.1f %s\n", name, size, UNITS[unit]);
}

static weft_status run(const settings *s, weft_error *err) {
    (void)s;
    return hub_cache_list(print_listed_model, stdout, err);
}

const command list_command = {
    .name = "list",
    .scope = CACHE,
    .operands = "",
    .summary = "List the downloaded models",
    .details = "Prints each model in the Hugging Face cache under the name that -hf takes, with its size.",
    .example = "weft list",
    .run = run,
};
