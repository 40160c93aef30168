#include "cli/generator.h"

#include "base/clock.h"
#include "base/size.h"
#include "cli/load.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

weft_status generator_open(generator *g, const settings *s, weft_error *err) {
    WF_TRY(read_constraint(&g->constraint, s, err));
    WF_TRY(open_named_model(&g->model, s, err));
    WF_TRY(compile_constraint(&g->constraint, g->model, err));
    WF_TRY(open_engine(&g->engine, &g->draft_model, g->model, engine_options(s), s, err));
    WF_TRY(weft_sequence_new(&g->sequence, g->engine, err));
    g->n_context = weft_engine_context_size(g->engine);
    g->max_generated = s->n_predict;
    g->reasoning_budget = s->reasoning_budget;
    g->tokens = calloc(g->n_context + 1, sizeof *g->tokens);
    if (!g->tokens) return wf_fail_memory(err, "making room for the context");
    return choose_sampling(&g->sampling, g->model, s, err);
}

void generator_close(generator *g) {
    free(g->tokens);
    sampling_choice_free(&g->sampling);
    weft_engine_free(g->engine);
    constraint_choice_free(&g->constraint);
    weft_model_free(g->draft_model);
    weft_model_free(g->model);
}

weft_status generator_stream(weft_stream **out, const generator *g, const char *chat_prompt, weft_text_fn fn,
                             void *user, weft_error *err) {
    const weft_stream_options options = {.size = sizeof options,
                                         .stops = (const char *const *)g->sampling.stops,
                                         .n_stops = g->sampling.n_stops,
                                         .chat_prompt = chat_prompt};
    return weft_stream_new(out, g->model, &options, fn, user, err);
}

static weft_status evaluate_pending(generator *g, weft_error *err) {
    const size_t n_pending = weft_sequence_pending(g->sequence);
    const double start = wf_seconds();
    weft_status status = WEFT_OK;
    size_t n_done = 0;
    while (status == WEFT_OK && n_done < n_pending &&
           show_progress("reading the prompt", n_done, n_pending)) {
        status = weft_engine_step(g->engine, err);
        n_done = n_pending - weft_sequence_pending(g->sequence);
    }
    clear_progress();
    g->work.n_read += n_done;
    g->work.reading_seconds += wf_seconds() - start;
    return status;
}

weft_status generator_read(generator *g, const weft_token *tokens, size_t n_tokens, const char *chat_prompt,
                           weft_error *err) {
    if (n_tokens > g->n_context)
        return wf_fail(err, WEFT_CONTEXT_FULL,
                       "the prompt has %zu tokens, but the context holds %zu; shorten it%s", n_tokens,
                       g->n_context, n_tokens <= weft_model_context_size(g->model) ? ", or raise -c" : "");
    const size_t n_prompt = n_tokens - g->work.n_generated;
    // The last token is evaluated in any case, for its logits.
    const size_t n_comparable = wf_min(weft_sequence_length(g->sequence), n_prompt - 1);
    size_t n_kept = 0;
    while (n_kept < n_comparable && g->tokens[n_kept] == tokens[n_kept]) n_kept++;
    weft_sequence_truncate(g->sequence, n_kept);
    memcpy(g->tokens, tokens, n_tokens * sizeof *tokens);
    g->n_tokens = n_tokens;
    WF_TRY(weft_sequence_append(g->sequence, tokens + n_kept, n_prompt - n_kept, err));
    const weft_constraint_options options = {.size = sizeof options,
                                             .chat_prompt = chat_prompt,
                                             .limits_reasoning =
                                                 chat_prompt && g->reasoning_budget != SIZE_MAX,
                                             .reasoning_budget = g->reasoning_budget};
    WF_TRY(weft_sequence_constrain(g->sequence, g->constraint.grammar, &options, err));
    WF_TRY(weft_sequence_append(g->sequence, tokens + n_prompt, n_tokens - n_prompt, err));
    return evaluate_pending(g, err);
}

static weft_status write_tokens(generator *g, weft_stream *stream, bool *is_full, weft_error *err) {
    while (g->work.n_generated < g->max_generated && !weft_stream_stopped_at(stream) && !is_interrupted()) {
        *is_full = g->n_tokens > g->n_context;
        if (*is_full) break;
        if (g->n_tokens > weft_sequence_length(g->sequence)) {
            WF_TRY(weft_sequence_append(g->sequence, &g->tokens[g->n_tokens - 1], 1, err));
            g->work.n_passes++;
        }
        weft_token token;
        WF_TRY(weft_sequence_sample(g->sequence, &g->sampling.options, &token, err));
        if (weft_token_is_end(g->model, token)) break;
        g->tokens[g->n_tokens++] = token;
        g->work.n_generated++;
        WF_TRY(weft_stream_push(stream, token, err));
        WF_TRY(flush_output(err));
    }
    return WEFT_OK;
}

weft_status generator_write(generator *g, weft_stream *stream, bool *is_full, weft_error *err) {
    const double start = wf_seconds();
    const wf_draft_counts before = wf_sequence_drafts(g->sequence);
    *is_full = false;
    const weft_status status = write_tokens(g, stream, is_full, err);
    g->work.writing_seconds += wf_seconds() - start;
    const wf_draft_counts after = wf_sequence_drafts(g->sequence);
    g->work.n_drafted += after.n_drafted - before.n_drafted;
    g->work.n_accepted += after.n_accepted - before.n_accepted;
    return status;
}

static double speed(size_t n_tokens, double seconds) { return seconds > 0 ? (double)n_tokens / seconds : 0; }
double prompt_speed(const generator_work *work) { return speed(work->n_read, work->reading_seconds); }
double generation_speed(const generator_work *work) { return speed(work->n_passes, work->writing_seconds); }

draft_report report_drafts(const generator_work *work) {
    draft_report report = {""};
    if (work->n_drafted)
        snprintf(report.text, sizeof report.text, " | drafts: %zu of %zu accepted (%.0f%%)", work->n_accepted,
                 work->n_drafted, 100.0 * (double)work->n_accepted / (double)work->n_drafted);
    return report;
}
