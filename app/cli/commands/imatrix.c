// weft imatrix: measures an importance matrix for weft quantize.
#include "tools/quantize/imatrix.h"
#include "cli/load.h"
#include "cli/terminal/destination.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

// Without its folder, so that the file is the same on every machine.
static const char *text_name(const settings *s) {
    if (!s->file) return "prompt";
    const char *slash = strrchr(s->file, '/');
    return slash ? slash + 1 : s->file;
}

static weft_status measure(const weft_model *model, const input_text *text, const char *output,
                           const settings *s, weft_error *err) {
    const wf_imatrix_options options = {.engine = engine_options(s),
                                        .text = text->bytes,
                                        .n_bytes = text->n_bytes,
                                        .text_name = text_name(s),
                                        .max_chunks = s->max_chunks,
                                        .output = output,
                                        .progress = show_labelled_progress,
                                        .progress_user = "measuring"};
    size_t n_tokens;
    defer_interrupts();
    const weft_status status = wf_imatrix_measure(&n_tokens, model, &options, err);
    deliver_interrupts();
    clear_progress();
    if (status == WEFT_OK) note("wrote '%s', from %zu tokens", output, n_tokens);
    return status;
}

static weft_status run(const settings *s, weft_error *err) {
    if (!has_input(s)) return usage_error(err, "no text: give -f FILE");
    if (s->max_chunks == 0) return usage_error(err, "--chunks 0 leaves nothing to measure");
    model_name name;
    WF_TRY(named_model(&name, s, err));
    const destination output = {.path = s->imatrix_output ? s->imatrix_output : "imatrix.gguf",
                                .kind = FILE_IMATRIX,
                                .flag_to_name_it = s->imatrix_output ? NULL : "-o"};
    WF_TRY(check_destination(output, s, err));
    input_text text;
    weft_model *model = NULL;
    const weft_model_options options = model_options(s);
    const weft_engine_options planned = engine_options(s);
    weft_status status = read_prompt(&text, s, false, err);
    if (status == WEFT_OK) status = open_model_for(&model, name, &options, &planned, err);
    if (status == WEFT_OK) status = measure(model, &text, output.path, s, err);
    weft_model_free(model);
    free(text.bytes);
    return status;
}

const command imatrix_command = {
    .name = "imatrix",
    .scope = IMATRIX,
    .operands = "",
    .summary = "Measure which weights matter, for quantize",
    .details =
        "Runs the model over a text, in chunks, and records how large the inputs of each column of each "
        "matrix are. Give the file to `weft quantize --imatrix`, or to llama-quantize.",
    .example = "weft imatrix -m model-f16.gguf -f calibration.txt -o imatrix.gguf",
    .run = run,
};
