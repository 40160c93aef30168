// Fails the allocations of the whole API and of the tools; see sweep.h. An argument picks tests by a pattern.
#include "scenarios.h"

#include <stdlib.h>

const char SAMPLE[] = "The sea, at 12345 fathoms:  caf\u00E9 A\u0301 \u4E2D\u6587 \xFF<s>\n\nisn't it?";
weft_model *model;
weft_token tokens[N_TOKENS];

void sweep_on(const char *path, void (*scenario)(const char *input), const char *input) {
    assert_ok(weft_model_open(&model, path, LOADING(.no_repack = false), &err));
    sweep(scenario, input ? input : path);
    weft_model_free(model);
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    setenv("WEFT_OVERSUBSCRIBE", "1", 1);
    for (size_t i = 0; i < N_TOKENS; i++) tokens[i] = (weft_token)(40 + i % 7);
    const struct CMUnitTest tests[] = {
        scratch_test(opening_folders),    scratch_test(opening_unusual_folders),
        scratch_test(opening_gguf_files), scratch_test(tokenizers_of_every_kind),
        scratch_test(sequences),          scratch_test(speculation),
        scratch_test(sampling),           scratch_test(embeddings_and_scores),
        scratch_test(tokenizing),         scratch_test(json_texts),
        scratch_test(templates),          scratch_test(requests),
        scratch_test(grammars),           scratch_test(streams),
        scratch_test(tool_calls),         scratch_test(importance_and_quantizing),
        scratch_test(perplexity),         scratch_test(prompt_caches),
    };
    const int n_failed = cmocka_run_group_tests(tests, NULL, NULL);
    print_totals();
    return n_failed;
}
