#include "cli/commands/bench/runner.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/size.h"

#include <stdio.h>
#include <stdlib.h>

// Short enough that a neighbour's load hits both sides alike, long enough to hide the waking of threads.
enum { SLICE_TOKENS = 4 };

static size_t total_tokens(const bench_test *t) { return t->n_depth + t->n_prompt + t->n_gen; }

void bench_test_name(char *out, size_t capacity, const bench_test *test) {
    char prompt[32] = "", gen[32] = "", depth[32] = "";
    if (test->n_prompt) snprintf(prompt, sizeof prompt, "pp%zu", test->n_prompt);
    if (test->n_gen) snprintf(gen, sizeof gen, "%stg%zu", test->n_prompt ? "+" : "", test->n_gen);
    if (test->n_depth) snprintf(depth, sizeof depth, " @ d%zu", test->n_depth);
    snprintf(out, capacity, "%s%s%s", prompt, gen, depth);
}

static weft_status evaluate(bench_runner *r, size_t n_tokens, weft_error *err) {
    if (n_tokens == 0) return WEFT_OK;
    WF_TRY(weft_sequence_append(r->sequence, r->tokens + weft_sequence_length(r->sequence), n_tokens, err));
    const float *logits;
    return weft_sequence_logits(r->sequence, &logits, err);
}

static weft_status draw_tokens(bench_runner *r, weft_error *err) {
    const size_t n = total_tokens(&r->test);
    r->tokens = calloc(n, sizeof *r->tokens);
    if (!r->tokens) return wf_fail_memory(err, "for the test's tokens");
    uint64_t state = 0;
    for (size_t i = 0; i < n; i++)
        r->tokens[i] = (weft_token)(wf_random_next(&state) % weft_model_vocab_size(r->test.model));
    return WEFT_OK;
}

weft_status runner_open(bench_runner *r, bool warm_up, bool profile, weft_error *err) {
    const bench_test *t = &r->test;
    weft_engine_options options = t->engine;
    options.n_context = total_tokens(t);
    WF_TRY(weft_engine_new(&r->engine, t->model, &options, err));
    const size_t n_context = weft_engine_context_size(r->engine);
    if (n_context < total_tokens(t))
        return wf_fail(err, WEFT_CONTEXT_FULL, "the test has %zu tokens, but the model's context holds %zu",
                       total_tokens(t), n_context);
    WF_TRY(weft_sequence_new(&r->sequence, r->engine, err));
    WF_TRY(draw_tokens(r, err));
    WF_TRY(wf_sequence_fill(r->sequence, r->tokens, t->n_depth, err));
    if (warm_up) {
        WF_TRY(evaluate(r, t->n_prompt, err));
        WF_TRY(evaluate(r, wf_min(t->n_gen, 1), err));
        weft_sequence_truncate(r->sequence, t->n_depth);
    }
    if (profile) wf_engine_profile(r->engine, &r->profile);
    return WEFT_OK;
}

void runner_close(bench_runner *r) {
    weft_engine_free(r->engine);
    free(r->tokens);
    free(r->samples);
}

static weft_status finish_run(bench_runner *r, weft_error *err) {
    double *grown = realloc(r->samples, (r->n_samples + 1) * sizeof *grown);
    if (!grown) return wf_fail_memory(err, "for the timings");
    r->samples = grown;
    r->samples[r->n_samples++] = r->run_seconds;
    r->run_seconds = 0;
    weft_sequence_truncate(r->sequence, r->test.n_depth);
    return WEFT_OK;
}

weft_status runner_slice(bench_runner *r, double *seconds, weft_error *err) {
    const bench_test *t = &r->test;
    const size_t n_left = total_tokens(t) - weft_sequence_length(r->sequence);
    const size_t n_gen = t->n_prompt ? t->n_gen : wf_min(n_left, SLICE_TOKENS);
    const double start = wf_seconds();
    WF_TRY(evaluate(r, t->n_prompt, err));
    for (size_t i = 0; i < n_gen; i++) WF_TRY(evaluate(r, 1, err));
    *seconds = wf_seconds() - start;
    r->run_seconds += *seconds;
    return t->n_prompt + n_gen == n_left ? finish_run(r, err) : WEFT_OK;
}

size_t runner_slices_per_run(const bench_runner *r) {
    return r->test.n_prompt ? 1 : wf_div_up(r->test.n_gen, SLICE_TOKENS);
}
