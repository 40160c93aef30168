// weft complete: continues a prompt.
#include "input.h"
#include "load.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    input_text text;
    weft_model *model;
    weft_token *tokens;
    weft_engine *engine;
    weft_sequence *sequence;
    bool line_open; // the text so far does not end with a newline
} completion;

static weft_status append_prompt(completion *c, weft_error *err) {
    size_t n;
    WF_TRY(weft_tokenize(c->model, c->text.bytes, c->text.n_bytes, WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL,
                         &c->tokens, &n, err));
    const weft_token bos = weft_token_bos(c->model);
    if (n == 0 && bos < 0)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "the prompt is empty, and the model has no BOS token to start from");
    if (n == 0) return weft_sequence_append(c->sequence, &bos, 1, err);
    const size_t n_context = weft_engine_context_size(c->engine);
    if (n > n_context)
        return wf_fail(err, WEFT_CONTEXT_FULL,
                       "the prompt has %zu tokens, but the context holds %zu; shorten it%s", n, n_context,
                       n <= weft_model_context_size(c->model) ? ", or raise -c" : "");
    return weft_sequence_append(c->sequence, c->tokens, n, err);
}

static weft_status evaluate_prompt(completion *c, weft_error *err) {
    const size_t n = weft_sequence_length(c->sequence);
    while (weft_sequence_pending(c->sequence)) {
        show_progress("reading the prompt", n - weft_sequence_pending(c->sequence), n);
        WF_TRY(weft_engine_step(c->engine, err));
    }
    clear_progress();
    return WEFT_OK;
}

static weft_sampling choose_sampling(const settings *s) {
    const weft_sampling sampling = {
        .size = sizeof sampling,
        .seed = choose_seed(s),
        .top_k = s->top_p == 0 ? 1 : s->top_k, // the library reads a top-p of 0 as none
        .top_p = s->top_p,
        .min_p = s->min_p,
        .temperature = s->temperature > 0 ? s->temperature : 0,
        .never_end = s->ignore_eos,
    };
    if (!s->seed.given && sampling.temperature > 0) note("seed %" PRIu64, sampling.seed);
    return sampling;
}

static weft_status print_token(completion *c, weft_token token, weft_error *err) {
    size_t n_bytes = 0;
    const char *bytes = weft_token_text(c->model, token, &n_bytes);
    if (n_bytes == 0 || weft_token_is_control(c->model, token)) return WEFT_OK;
    fwrite(bytes, 1, n_bytes, stdout);
    WF_TRY(flush_output(err));
    c->line_open = bytes[n_bytes - 1] != '\n';
    return WEFT_OK;
}

// Keeps notes off the text's last line, without adding to stdout.
static void close_line(completion *c) {
    if (c->line_open) fputc('\n', stderr);
    c->line_open = false;
}

static weft_status generate(completion *c, size_t *n_generated, const weft_sampling *sampling, size_t limit,
                            weft_error *err) {
    const size_t n_context = weft_engine_context_size(c->engine);
    while (*n_generated < limit) {
        weft_token token;
        WF_TRY(weft_sequence_sample(c->sequence, sampling, &token, err));
        if (weft_token_is_end(c->model, token)) break;
        WF_TRY(print_token(c, token, err));
        if (++*n_generated == limit) break;
        if (weft_sequence_length(c->sequence) == n_context) {
            close_line(c);
            note("stopped: the context of %zu tokens is full", n_context);
            break;
        }
        WF_TRY(weft_sequence_append(c->sequence, &token, 1, err));
    }
    return WEFT_OK;
}

static weft_status complete(completion *c, const settings *s, weft_error *err) {
    WF_TRY(read_prompt(&c->text, s, !s->no_escape, err));
    WF_TRY(open_named_model(&c->model, s, err));
    const weft_engine_options options = engine_options(s);
    WF_TRY(weft_engine_new(&c->engine, c->model, &options, err));
    WF_TRY(weft_sequence_new(&c->sequence, c->engine, err));
    WF_TRY(append_prompt(c, err));
    const weft_sampling sampling = choose_sampling(s);

    const size_t n_prompt = weft_sequence_length(c->sequence);
    const double start = wf_seconds();
    WF_TRY(evaluate_prompt(c, err));
    const double prompt_end = wf_seconds();
    size_t n_generated = 0;
    WF_TRY(generate(c, &n_generated, &sampling, s->n_predict, err));

    // The first token came from the prompt's pass, so generation's speed counts the passes after it.
    const size_t n_passes = weft_sequence_length(c->sequence) - n_prompt,
                 n_threads = wf_engine_threads(c->engine);
    char speed[32] = "";
    if (n_passes) snprintf(speed, sizeof speed, ", %.1f t/s", (double)n_passes / (wf_seconds() - prompt_end));
    close_line(c);
    note("prompt: %zu tokens, %.1f t/s | generation: %zu tokens%s | %s, %zu thread%s", n_prompt,
         (double)n_prompt / (prompt_end - start), n_generated, speed, wf_model_isa(c->model), n_threads,
         n_threads == 1 ? "" : "s");
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    completion c = {0};
    const weft_status status = complete(&c, s, err);
    close_line(&c);
    weft_engine_free(c.engine);
    weft_free(c.tokens);
    weft_model_free(c.model);
    free(c.text.bytes);
    return status;
}

const command complete_command = {
    .name = "complete",
    .scope = COMPLETE,
    .operands = "",
    .summary = "Continue a prompt",
    .details = "Only the generated text goes to stdout, and no chat template is applied. Generation stops at "
               "the model's end token, after -n tokens, or when the context is full.",
    .example = "weft complete -hf HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0 -p \"The sea is\" -n 32",
    .run = run,
};
