// weft complete: continues a prompt.
#include "cli/generator.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    input_text text;
    generator generator;
    weft_token *tokens;
    weft_stream *stream;
    bool line_open; // the text so far does not end with a newline
} completion;

static weft_status read_tokens(completion *c, weft_error *err) {
    generator *g = &c->generator;
    size_t n;
    WF_TRY(weft_tokenize(g->model, c->text.bytes, c->text.n_bytes, WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL,
                         &c->tokens, &n, err));
    const weft_token bos = weft_token_bos(g->model);
    if (n == 0 && bos < 0)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "the prompt is empty, and the model has no BOS token to start from");
    return n ? generator_read(g, c->tokens, n, NULL, err) : generator_read(g, &bos, 1, NULL, err);
}

static void print_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)kind;
    print_piece(text, n_bytes);
    ((completion *)user)->line_open = text[n_bytes - 1] != '\n';
}

// Keeps notes off the text's last line, without adding to stdout.
static void close_line(completion *c) {
    if (c->line_open) fputc('\n', stderr);
    c->line_open = false;
}

static void report(const generator *g) {
    const generator_work *work = &g->work;
    const size_t n_threads = wf_engine_threads(g->engine);
    char speed[32] = "";
    if (work->n_passes) snprintf(speed, sizeof speed, ", %.1f t/s", generation_speed(work));
    note("prompt: %zu tokens, %.1f t/s | generation: %zu tokens%s%s | %s, %zu thread%s", work->n_read,
         prompt_speed(work), work->n_generated, speed, report_drafts(work).text, wf_model_isa(g->model),
         n_threads, n_threads == 1 ? "" : "s");
}

static weft_status complete(completion *c, const settings *s, weft_error *err) {
    generator *g = &c->generator;
    WF_TRY(read_joined_prompt(&c->text, s, err));
    WF_TRY(generator_open(g, s, err));
    WF_TRY(generator_stream(&c->stream, g, NULL, print_text, c, err));
    WF_TRY(read_tokens(c, err));
    note_seed(&g->sampling, s);
    bool is_full;
    WF_TRY(generator_write(g, c->stream, &is_full, err));
    WF_TRY(weft_stream_finish(c->stream, err));
    WF_TRY(flush_output(err));
    close_line(c);
    if (is_full) note("stopped: the context of %zu tokens is full", g->n_context);
    report(g);
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    completion c = {0};
    const weft_status status = complete(&c, s, err);
    close_line(&c);
    weft_stream_free(c.stream);
    weft_free(c.tokens);
    generator_close(&c.generator);
    free(c.text.bytes);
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
