// weft pull: downloads a model, and prints its path.
#include "cli/drafts.h"
#include "cli/load.h"
#include "cli/terminal/terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static weft_status run(const settings *s, weft_error *err) {
    if (s->n_operands + s->models.n != 1) return usage_error(err, "pull needs one OWNER/REPO[:QUANT]");
    model_name name;
    WF_TRY(named_model(&name, s, err));
    name.heads = allowed_heads(s);
    char *path = NULL;
    WF_TRY(fetch_model(&path, name, true, s->n_threads, err));
    print_piece(path, strlen(path));
    putchar('\n');
    free(path);
    return WEFT_OK;
}

const command pull_command = {
    .name = "pull",
    .scope = PULL,
    .operands = "OWNER/REPO[:QUANT]",
    .max_operands = 1,
    .summary = "Download or update a model, and print its path",
    .details = "Models go into the Hugging Face cache, with a draft head if they have one. A download that "
               "was cut short resumes. HF_HOME, "
               "HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE are honoured.",
    .example = "weft pull HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0",
    .run = run,
};
