// weft rm: removes a model that has been downloaded.
#include "cli/commands/commands.h"
#include "cli/commands/list.h"
#include "cli/terminal/terminal.h"
#include "hub/cache.h"

#include <stdio.h>

static void print_removed(void *file, const char *name, uint64_t n_bytes) {
    fputs("removed ", file);
    print_listed_model(file, name, n_bytes);
}

static weft_status run(const settings *s, weft_error *err) {
    return hub_cache_remove(s->operands[0], print_removed, print_notice, stdout, err);
}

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
    .run = run,
};
