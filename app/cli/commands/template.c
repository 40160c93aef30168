// weft template: shows the prompt that a chat request becomes.
#include "cli/load.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <stdlib.h>

static weft_status print_prompt(const weft_model *model, const weft_template *t, const char *json,
                                const settings *s, weft_error *err) {
    static const char *const FOR_A_SERVER[] = {"stream", "stream_options", NULL};
    const weft_request_options request = {.size = sizeof request,
                                          .json = json,
                                          .chat_template = t,
                                          .allows_unknown_fields = true,
                                          .notice = print_notice,
                                          .own_fields = FOR_A_SERVER};
    char *text;
    weft_token *tokens = NULL;
    size_t n_bytes, n_tokens = 0;
    const weft_status status = weft_request_prompt(model, &request, &text, &n_bytes, s->ids ? &tokens : NULL,
                                                   s->ids ? &n_tokens : NULL, err);
    if (status != WEFT_OK) {
        if (s->file) wf_error_prefix(err, "%s", s->file);
        return status == WEFT_BAD_ARGUMENT ? WEFT_UNSUPPORTED : status; // the command line is not at fault
    }
    if (s->ids)
        print_ids(tokens, n_tokens);
    else
        print_exactly(text, n_bytes);
    weft_free(text);
    weft_free(tokens);
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    model_name name;
    WF_TRY(named_model(&name, s, err));
    if (!has_input(s)) return usage_error(err, "no request: give -f or --stdin");
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    input_text request;
    weft_model *model = NULL;
    weft_template *t = NULL;
    weft_status status = read_prompt(&request, s, false, err);
    if (status == WEFT_OK) status = open_model(&model, name, &options, err);
    if (status == WEFT_OK) status = open_template(&t, model, s, err);
    if (status == WEFT_OK) status = print_prompt(model, t, request.bytes, s, err);
    weft_template_free(t);
    weft_model_free(model);
    free(request.bytes);
    return status;
}

const command template_command = {
    .name = "template",
    .scope = TEMPLATE,
    .operands = "",
    .summary = "Show the prompt that a chat request becomes",
    .details = "The request is an OpenAI-style JSON body, with `messages` and perhaps `tools` and "
               "`chat_template_kwargs`. No weights are loaded. SOURCE_DATE_EPOCH pins the date that a "
               "template sees.",
    .example = "weft template -m model.gguf -f request.json",
    .run = run,
};
