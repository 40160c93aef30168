// weft quantize: writes a model as GGUF in another weight type.
#include "load.h"
#include "terminal.h"

#include <stdlib.h>
#include <sys/stat.h>

static void show_note(const char *text) { note("%s", text); }

static weft_status run(const settings *s, weft_error *err) {
    const char *output = s->operands[1], *type = s->operands[2];
    if (!wf_quantize_knows(type))
        return usage_error(err, "cannot write the type '%s'; choose " WF_QUANTIZE_TYPES, type);
    char *input = NULL;
    WF_TRY(locate_model(&input, (model_name){.text = s->operands[0]}, s->n_threads, err));
    const wf_quantize_options options = {.input = input,
                                         .output = output,
                                         .type = type,
                                         .imatrix = s->imatrix,
                                         .allow_requantize = s->allow_requantize,
                                         .n_threads = s->n_threads,
                                         .progress = show_labelled_progress,
                                         .progress_user = "quantising",
                                         .on_note = show_note};
    defer_interrupts();
    const weft_status status = wf_quantize(&options, err);
    deliver_interrupts();
    free(input);
    struct stat written;
    if (status == WEFT_OK && stat(output, &written) == 0)
        note("wrote '%s', %.1f MiB", output, (double)written.st_size / (1 << 20));
    return status;
}

const command quantize_command = {
    .name = "quantize",
    .scope = QUANTIZE,
    .operands = "IN OUT TYPE",
    .min_operands = 3,
    .max_operands = 3,
    .summary = "Write a model as GGUF in another weight type",
    .details = "IN is a GGUF file, a Hugging Face folder, or owner/repo. TYPE is " WF_QUANTIZE_TYPES
               ". OUT appears only when it is complete.",
    .example = "weft quantize ./SmolLM2-135M-Instruct smol-q4_k_m.gguf Q4_K_M",
    .run = run,
};
