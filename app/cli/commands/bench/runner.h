// Times one test under one setting, a slice at a time, so that two settings can take turns.
#pragma once

#include "engine/inspect.h"

typedef struct {
    const char *model_name;
    const weft_model *model;
    bool repack;
    weft_engine_options engine; // but for the context, which follows from the test
    size_t n_prompt, n_gen, n_depth;
} bench_test;

typedef struct {
    bench_test test;
    weft_engine *engine;
    weft_sequence *sequence;
    weft_token *tokens;
    double run_seconds; // of the run under way
    double *samples;    // the seconds of each finished run
    size_t n_samples;
    wf_profile profile;
} bench_runner;

// `r` starts zeroed but for its test. Fills the cache to the test's depth.
weft_status runner_open(bench_runner *r, bool warm_up, bool profile, weft_error *err);
// Accepts a runner that failed to open, or never did.
void runner_close(bench_runner *r);
// Does the next part of the test and times it; after the last part, the test starts again. A test with a
// prompt is one slice, and generation alone is a few tokens.
weft_status runner_slice(bench_runner *r, double *seconds, weft_error *err);
size_t runner_slices_per_run(const bench_runner *r);

// As llama-bench names it: "pp512", "tg128 @ d4096".
void bench_test_name(char *out, size_t capacity, const bench_test *test);
