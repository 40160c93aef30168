// weft complete: continues a prompt.
#include "cli/session.h"
#include "cli/terminal/terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static weft_status print_reply(weft_request *request, weft_error *err) {
    const weft_event *event;
    weft_status status;
    bool line_open = false;
    while ((status = next_event(request, &event, err)) == WEFT_OK && event->kind != WEFT_EVENT_END) {
        if (event->kind != WEFT_EVENT_TEXT) continue;
        print_piece(event->text, event->n_bytes);
        line_open = event->text[event->n_bytes - 1] != '\n';
    }
    if (line_open) fputc('\n', stderr); // keeps notes off the text's last line, without adding to stdout
    return status;
}

static void report(const session *se, const weft_reply *reply) {
    if (reply->finish == WEFT_FINISH_LENGTH && reply->n_tokens < reply->max_tokens)
        note("stopped: the context of %zu tokens is full", weft_engine_context_size(se->engine));
    const weft_usage *usage = &reply->usage;
    char speed[32] = "";
    if (usage->n_generated > 1) snprintf(speed, sizeof speed, ", %.1f t/s", decode_speed(usage));
    note("prompt: %zu tokens, %.1f t/s | generation: %zu tokens%s%s | %s", usage->n_prompt,
         prefill_speed(usage), reply->n_tokens, speed, describe_drafts(usage).text,
         describe_engine(se->model, se->engine).text);
}

static weft_status complete(const session *se, const input_text *text, const settings *s, weft_error *err) {
    char json[64];
    snprintf(json, sizeof json, "{\"seed\": \"%" PRIu64 "\"}", choose_seed(s));
    const weft_input prompt = {.bytes = text->bytes, .n_bytes = text->n_bytes};
    const weft_request_options options = {.size = sizeof options, .json = json, .prompt = &prompt};
    weft_request *request;
    WF_TRY(session_request(&request, se, options, err));
    const weft_sampling *sampling = weft_request_reply(request, 0)->sampling;
    if (!s->seed.given && sampling->temperature > 0) note("seed %" PRIu64, sampling->seed);
    const weft_status status = print_reply(request, err);
    if (status == WEFT_OK) report(se, weft_request_reply(request, 0));
    weft_request_free(request);
    return status;
}

static weft_status run(const settings *s, weft_error *err) {
    input_text text;
    session se = {0};
    weft_status status = read_joined_prompt(&text, s, err);
    if (status == WEFT_OK) status = session_open(&se, s, engine_options(s), err);
    if (status == WEFT_OK) status = complete(&se, &text, s, err);
    session_close(&se);
    free(text.bytes);
    return status;
}

const command complete_command = {
    .name = "complete",
    .scope = COMPLETE,
    .operands = "",
    .summary = "Continue a prompt",
    .details = "Only the generated text goes to stdout, and no chat template is applied. Generation stops at "
               "the model's end token, before a stop string, after -n tokens, or when the context is full.",
    .example = "weft complete -hf HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0 -p \"The sea is\" -n 32",
    .run = run,
};
