// weft list and weft rm: the models that have been downloaded.
#include "cli/commands/commands.h"
#include "hub/cache.h"

#include <stdio.h>

static void print_model(const char *name, uint64_t n_bytes) {
    static const char *const UNITS[] = {"kB", "MB", "GB", "TB"};
    double size = (double)n_bytes / 1000;
    size_t unit = 0;
    for (; size >= 999.95 && unit + 1 < WF_COUNT(UNITS); unit++) size /= 1000;
    printf("%-60s %5.1f %s\n", name, size, UNITS[unit]);
}

static void print_removed(const char *name, uint64_t n_bytes) {
    fputs("removed ", stdout);
    print_model(name, n_bytes);
}

static weft_status run_list(const settings *s, weft_error *err) {
    (void)s;
    return hub_cache_list(print_model, err);
}

static weft_status run_rm(const settings *s, weft_error *err) {
    return hub_cache_remove(s->operands[0], print_removed, err);
}

const command list_command = {
    .name = "list",
    .scope = CACHE,
    .operands = "",
    .summary = "List the downloaded models",
    .details = "Prints each model in the Hugging Face cache under the name that -hf takes, with its size.",
    .example = "weft list",
    .run = run_list,
};

const command rm_command = {
    .name = "rm",
    .scope = CACHE,
    .operands = "OWNER/REPO[:QUANT]",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Remove a downloaded model",
    .details = "With a quant, that model goes, and without one, all that `weft list` shows of the repo. "
               "Other files stay. Each line gives the space that was freed.",
    .example = "weft rm HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0",
    .run = run_rm,
};
