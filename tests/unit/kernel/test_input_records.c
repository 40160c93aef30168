// A format that says it has records must let a prepared token be copied into any block.
#include "unit.h"

#include "base/random.h"
#include "kernel/levels.h"

enum { N_COLS = 768, N_TOKENS = 5, TOKEN_BYTES = N_COLS / WF_GROUP * WF_MAX_GROUP_BYTES };

static void assert_copies(const wf_input_format *f) {
    _Alignas(64) uint8_t want[N_TOKENS * TOKEN_BYTES] = {0}, got[N_TOKENS * TOKEN_BYTES] = {0};
    uint64_t seed = 1;
    for (size_t token = 0; token < N_TOKENS; token++) {
        _Alignas(64) uint8_t alone[TOKEN_BYTES] = {0};
        float x[N_COLS];
        for (size_t i = 0; i < N_COLS; i++) x[i] = (float)wf_random_unit(&seed) - 0.5f;
        f->prepare.run(want, token, N_TOKENS, x, N_COLS);
        f->prepare.run(alone, 0, 1, x, N_COLS);
        wf_copy_input(f, got, token, N_TOKENS, alone, N_COLS);
    }
    assert_memory_equal(got, want, sizeof want);
}

static void a_copy_equals_rounding_again(void **state) {
    (void)state;
    size_t n_tried = 0;
    for (size_t i = 0; wf_level_at(i); i++) {
        if (!wf_level_runs(wf_level_at(i))) continue;
        wf_kernels k;
        wf_level_fill(&k, wf_level_at(i));
        for (size_t type = 0; type < WF_TYPE_LIMIT; type++) {
            if (!k.matmul[type] || !k.matmul[type]->input->record_columns) continue;
            assert_copies(k.matmul[type]->input);
            n_tried++;
        }
    }
    if (n_tried == 0) skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_equals_rounding_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
