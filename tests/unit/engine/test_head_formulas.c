// The logits of draft heads' guesses, against those of tests/fixtures/make_head_logits.py.
#include "engine/internal.h"
#include "tiny.h"

#include <math.h>
#include <stdio.h>

enum { PROMPT = 70, N_GUESSES = 3, VOCAB = 288 };
static const float TOLERANCE = 2e-4F;

typedef struct {
    const char *model, *head;
} files;

static const char *path_of(const char *folder, const char *name, const char *ending) {
    static char path[4096];
    snprintf(path, sizeof path, WEFT_FIXTURES "/heads/%s%s%s", folder, name, ending);
    return path;
}

static void check_last_guess(const weft_model *head, size_t n_guesses, const float *wanted) {
    const weft_engine_options options = {.size = sizeof options,
                                         .n_threads = n_guesses,
                                         .n_context = 128,
                                         .n_batch = 32,
                                         .key_type = "f32",
                                         .value_type = "f32",
                                         .draft_model = head,
                                         .max_draft = n_guesses,
                                         .fixed_draft = true};
    weft_engine *e;
    assert_ok(weft_engine_new(&e, model, &options, &err));
    weft_sequence *s = new_sequence(e, tokens, PROMPT - 1);
    logits_of(s);
    assert_ok(weft_sequence_append(s, tokens + PROMPT - 1, 1, &err));
    logits_of(s);
    assert_int_equal(s->guesses.count, n_guesses);
    for (size_t i = 0; i < VOCAB; i++) {
        const float got = e->guess_logits[i];
        if (isinf(wanted[i]) ? got != WF_UNSCORED : !(fabsf(got - wanted[i]) <= TOLERANCE))
            fail_msg("guess %zu, token %zu: %g, expected %g", n_guesses, i, (double)got, (double)wanted[i]);
    }
    weft_engine_free(e);
}

static void follows_its_formula(void **state) {
    const files *f = *state;
    open_model_at(path_of("", f->model, ".gguf"));
    for (size_t i = 0; i < PROMPT; i++) tokens[i] = (weft_token)(15 + (7 * i * i + 3 * i + i / 5) % 64);
    const weft_model_options options = {.size = sizeof options, .draft_for = model};
    weft_model *head;
    assert_ok(weft_model_open(&head, path_of("", f->head, ".gguf"), &options, &err));
    float wanted[N_GUESSES][VOCAB];
    FILE *file = fopen(path_of(strchr(f->head, '/') ? "" : "formulas/", f->head, ".f32"), "rb");
    assert_non_null(file);
    assert_int_equal(fread(wanted, sizeof wanted, 1, file), 1);
    fclose(file);
    for (size_t i = 0; i < N_GUESSES; i++) check_last_guess(head, i + 1, wanted[i]);
    weft_model_free(head);
    weft_model_free(model);
}

#define CASE(model, head)                                                                                    \
    {                                                                                                        \
        head, follows_its_formula, NULL, NULL, &(files) { model, head }                                      \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE("qwen3", "eagle3-qwen3"),
        CASE("qwen3", "formulas/eagle3-odd"),
        CASE("qwen3", "dflash-qwen3"),
        CASE("qwen3", "formulas/dflash-odd"),
        CASE("qwen3", "formulas/dflash-causal"),
        CASE("gemma4", "mtp-gemma4"),
        CASE("formulas/gemma4-sharing", "formulas/mtp-gemma4-sharing"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
