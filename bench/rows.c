// Times a model's passes over 1 to 16 rows, each with its logits, as in speculation or with many clients. A
// pass cannot beat the longer of a one-row pass and its arithmetic at the rate of a large pass, which is its
// bound.
//
//   build/weft-rows MODEL [THREADS]
#include "base/clock.h"
#include "base/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ROWS = 16, LARGE_PASS = 128, MOST_ROUNDS = 10 };
enum { ENOUGH_SECONDS = 30 }; // no round starts after this

static void ignore_logits(void *user, size_t position, const float *logits) {
    (void)user, (void)position, (void)logits;
}

// Lowers `*best` to the time of a pass, if this one is faster.
static weft_status time_pass(weft_engine *engine, size_t n_rows, double *best, weft_error *err) {
    weft_token tokens[LARGE_PASS];
    for (size_t i = 0; i < n_rows; i++) tokens[i] = (weft_token)i;
    weft_sequence *sequence;
    WF_TRY(weft_sequence_new(&sequence, engine, err));
    weft_sequence_watch(sequence, 0, ignore_logits, NULL);
    WF_TRY(weft_sequence_append(sequence, tokens, n_rows, err));
    const double start = wf_seconds();
    WF_TRY(weft_engine_step(engine, err));
    *best = fmin(*best, wf_seconds() - start);
    weft_sequence_free(sequence);
    return WEFT_OK;
}

static weft_status measure(weft_engine *engine, weft_error *err) {
    double large = INFINITY, seconds[MOST_ROWS + 1];
    for (size_t n = 1; n <= MOST_ROWS; n++) seconds[n] = INFINITY;
    const double start = wf_seconds();
    int n_rounds = 0;
    for (; n_rounds < MOST_ROUNDS && wf_seconds() - start < ENOUGH_SECONDS; n_rounds++) {
        WF_TRY(time_pass(engine, LARGE_PASS, &large, err));
        for (size_t n = 1; n <= MOST_ROWS; n++) WF_TRY(time_pass(engine, n, &seconds[n], err));
    }
    const double row_seconds = large / LARGE_PASS;
    printf("The best of %d rounds. In a pass of %d, a row takes %.2f ms.\n\n", n_rounds, LARGE_PASS,
           1e3 * row_seconds);
    printf("| rows | time, ms | bound, ms | ratio |\n|--:|--:|--:|--:|\n");
    for (size_t n = 1; n <= MOST_ROWS; n++) {
        const double bound = fmax(seconds[1], (double)n * row_seconds);
        printf("| %zu | %.1f | %.1f | %.2f |\n", n, 1e3 * seconds[n], 1e3 * bound, seconds[n] / bound);
    }
    return WEFT_OK;
}

int main(int argc, char **argv) {
    char *rest = NULL;
    const long n_threads = argc == 3 ? strtol(argv[2], &rest, 10) : 0;
    if (argc != 2 && (n_threads < 1 || *rest)) {
        fputs("usage: weft-rows MODEL [THREADS]\n", stderr);
        return 2;
    }
    const weft_model_options loading = {.size = sizeof loading, .n_threads = (size_t)n_threads};
    const weft_engine_options options = {
        .size = sizeof options, .n_threads = (size_t)n_threads, .n_context = LARGE_PASS};
    weft_error err;
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    const bool ok = weft_model_open(&model, argv[1], &loading, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, &options, &err) == WEFT_OK &&
                    measure(engine, &err) == WEFT_OK;
    if (!ok) fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return ok ? 0 : 1;
}
