// Times sampling beside the rest of a generated token, in alternation, and prints the medians.
//
//   build/weft-sampling MODEL
#include "base/clock.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

enum { N_TOKENS = 64 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double seconds[N_TOKENS]) {
    qsort(seconds, N_TOKENS, sizeof *seconds, ascending);
    return seconds[N_TOKENS / 2];
}

static weft_status measure(weft_engine *engine, const char *name, const weft_sampling *sampling,
                           weft_error *err) {
    weft_sequence *sequence;
    WF_TRY(weft_sequence_new(&sequence, engine, err));
    weft_token token = 0;
    double passes[N_TOKENS], picks[N_TOKENS];
    for (size_t i = 0; i < N_TOKENS; i++) {
        const float *logits;
        const double start = wf_seconds();
        WF_TRY(weft_sequence_append(sequence, &token, 1, err));
        WF_TRY(weft_sequence_logits(sequence, &logits, err));
        const double middle = wf_seconds();
        WF_TRY(weft_sequence_sample(sequence, sampling, &token, err));
        passes[i] = middle - start;
        picks[i] = wf_seconds() - middle;
    }
    weft_sequence_free(sequence);
    const double pick = median(picks), pass = median(passes);
    printf("| %s | %.0f | %.1f | %.2f%% |\n", name, 1e6 * pick, 1e3 * pass, 100 * pick / (pass + pick));
    return WEFT_OK;
}

static weft_status measure_all(const weft_model *model, weft_engine *engine, weft_error *err) {
    weft_sampling usual = {.size = sizeof usual};
    WF_TRY(weft_model_sampling(model, &usual, err));
    weft_sampling penalised = usual, typical = usual;
    penalised.repeat_penalty = 1.1f;
    penalised.dry_multiplier = 0.8f;
    typical.typical_p = 0.9f;
    printf("vocabulary: %zu\n\n| options | a pick, us | a pass, ms | share |\n|---|---|---|---|\n",
           weft_model_vocab_size(model));
    WF_TRY(measure(engine, "defaults", &usual, err));
    WF_TRY(measure(engine, "with penalties and DRY", &penalised, err));
    WF_TRY(measure(engine, "with no filter", &(weft_sampling){.size = sizeof usual, .temperature = 1}, err));
    return measure(engine, "with typical-p", &typical, err);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: weft-sampling MODEL\n", stderr);
        return 2;
    }
    const weft_engine_options options = {.size = sizeof options, .n_context = N_TOKENS};
    weft_error err;
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    const bool ok = weft_model_open(&model, argv[1], NULL, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, &options, &err) == WEFT_OK &&
                    measure_all(model, engine, &err) == WEFT_OK;
    if (!ok) fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return ok ? 0 : 1;
}
