// weft quantize: writes a model as GGUF in another weight type.
#include "tools/quantize/quantize.h"
#include "cli/load.h"
#include "cli/options/options.h"
#include "cli/terminal/destination.h"
#include "cli/terminal/terminal.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void show_note(const char *text) { note("%s", text); }

static weft_status write_model(const settings *s, const char *input, const char *output, const char *type,
                               weft_error *err) {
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
    if (status == WEFT_BAD_ARGUMENT) { // the other arguments have been checked
        const weft_error cause = *err;
        return usage_error(err, "%s with --allow-requantize", cause.message);
    }
    struct stat written;
    if (status == WEFT_OK && stat(output, &written) == 0)
        note("wrote '%s', %.1f MiB", output, (double)written.st_size / (1 << 20));
    return status;
}

static weft_status quantize(const settings *s, const char *path, bool is_named, const char *type,
                            weft_error *err) {
    destination output = {path, FILE_MODEL, is_named ? NULL : "IN OUT TYPE", s->operands[0]};
    WF_TRY(check_destination(output, s, err));
    char *input = NULL;
    WF_TRY(locate_model(&input, (model_name){.text = s->operands[0]}, s->n_threads, err));
    output.model = input; // a repo's file is known only now
    weft_status status = check_destination(output, s, err);
    if (status == WEFT_OK) status = write_model(s, input, path, type, err);
    free(input);
    return status;
}

// As in llama-quantize, OUT may be left out, and a number of threads may follow.
static weft_status run(const settings *given, weft_error *err) {
    settings s = *given;
    const bool names_output = !wf_quantize_type_name(s.operands[1]) ||
                              (s.n_operands > 2 && !isdigit((unsigned char)*s.operands[2]));
    const size_t type_at = names_output ? 2 : 1;
    if (type_at == s.n_operands)
        return usage_error(err, "quantize needs IN OUT TYPE, and '%s' is no type", s.operands[1]);
    const char *type = wf_quantize_type_name(s.operands[type_at]);
    if (!type)
        return usage_error(err, "cannot write the type '%s'; choose " WF_QUANTIZE_TYPES, s.operands[type_at]);
    if (s.n_operands > type_at + 2)
        return usage_error(err, "unexpected argument '%s'", s.operands[type_at + 2]);
    if (s.n_operands > type_at + 1 &&
        option_store(&s, option_find(QUANTIZE, "-t", 2), s.operands[type_at + 1], err) != WEFT_OK) {
        wf_error_prefix(err, "THREADS");
        return WEFT_BAD_ARGUMENT;
    }
    if (names_output) return quantize(&s, s.operands[1], true, type, err);
    const char *input = s.operands[0], *slash = strrchr(input, '/');
    const int n_folder = slash && access(input, F_OK) == 0 ? (int)(slash + 1 - input) : 0;
    char beside[PATH_MAX + 32];
    snprintf(beside, sizeof beside, "%.*sggml-model-%s.gguf", n_folder, input, type);
    return quantize(&s, beside, false, type, err);
}

const command quantize_command = {
    .name = "quantize",
    .scope = QUANTIZE,
    .operands = "IN [OUT] TYPE [THREADS]",
    .min_operands = 2,
    .max_operands = 4,
    .summary = "Write a model as GGUF in another weight type",
    .details = "IN is a GGUF file, a Hugging Face folder, or owner/repo. TYPE is " WF_QUANTIZE_TYPES
               ". OUT appears only when it is complete, and is by default ggml-model-TYPE.gguf beside IN, "
               "unless that exists.",
    .example = "weft quantize ./SmolLM2-135M-Instruct smol-q4_k_m.gguf Q4_K_M",
    .run = run,
};
