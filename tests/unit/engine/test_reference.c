// The tiny models against the logits that transformers gives for them. See tests/fixtures/make_*.py.
#include "unit.h"

#include "base/size.h"
#include "tools/quantize/quantize.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_TOKENS = 256, MAX_POSITIONS = 32, MAX_VOCAB = 1024, MAX_PATH = 4096 };

typedef struct {
    uint32_t n_tokens, n_positions, n_vocab;
    weft_token tokens[MAX_TOKENS];
    uint32_t positions[MAX_POSITIONS];
    float logits[MAX_POSITIONS * MAX_VOCAB];
} reference;

typedef struct {
    const char *model;
    const char *weights; // NULL for the folder itself
    const char *cache;
    double bound;     // on the largest error, as a share of the range of that position's logits
    bool may_reroute; // rounding can change a token's experts, so a quarter of the positions may miss the
                      // bound
} variant;

typedef enum {
    ROUTED = 1, // it has experts
    PACKED = 2, // the folder holds quantised weights, whose products round their activations
    NARROW = 4, // it has few values in each sum, so that rounding errors average out less
} trait;

static const struct {
    const char *name;
    unsigned traits;
} MODELS[] = {
    {"tiny-llama", 0},
    {"tiny-llama-odd", 0},
    {"tiny-gpt2", 0},
    {"tiny-qwen2", NARROW},
    {"tiny-qwen3", NARROW},
    {"tiny-mistral", NARROW},
    {"tiny-mistral3", NARROW},
    {"tiny-smollm3", NARROW},
    {"tiny-phi3", NARROW},
    {"tiny-lfm2", NARROW},
    {"tiny-gemma3", NARROW},
    {"tiny-gemma4", NARROW},
    {"tiny-qwen35", NARROW},
    {"tiny-mixtral", NARROW | ROUTED},
    {"tiny-qwen3-moe", NARROW | ROUTED},
    {"tiny-lfm2-moe", NARROW | ROUTED},
    {"tiny-gemma4-moe", NARROW | ROUTED},
    {"tiny-gpt-oss", NARROW | ROUTED},
    {"tiny-gpt-oss-mxfp4", NARROW | ROUTED | PACKED},
    {"tiny-qwen35-moe", NARROW | ROUTED},
};

#define F32_BOUND 1e-4
#define QUANTIZED_BOUND 3e-2

static void read_words(void *out, size_t n_words, size_t most, FILE *file) {
    assert_in_range(n_words, 1, most);
    assert_int_equal(fread(out, 4, n_words, file), n_words);
}

static const reference *read_reference(const char *model) {
    static reference r;
    char path[MAX_PATH];
    snprintf(path, sizeof path, WEFT_FIXTURES "/%s/reference.bin", model);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    read_words(&r.n_tokens, 1, 1, file);
    read_words(&r.n_positions, 1, 1, file);
    read_words(&r.n_vocab, 1, 1, file);
    read_words(r.tokens, r.n_tokens, WF_COUNT(r.tokens), file);
    read_words(r.positions, r.n_positions, WF_COUNT(r.positions), file);
    read_words(r.logits, (size_t)r.n_positions * r.n_vocab, WF_COUNT(r.logits), file);
    fclose(file);
    return &r;
}

static weft_model *open_variant(const variant *v) {
    char folder[MAX_PATH], file[MAX_PATH];
    snprintf(folder, sizeof folder, WEFT_FIXTURES "/%s", v->model);
    snprintf(file, sizeof file, "reference-%ld.gguf", (long)getpid());
    weft_error err;
    const wf_quantize_options options = {
        .input = folder, .output = file, .type = v->weights, .allow_requantize = true};
    if (v->weights) assert_ok(wf_quantize(&options, &err));
    weft_model *model;
    const weft_status status = weft_model_open(&model, v->weights ? file : folder, NULL, &err);
    if (v->weights) unlink(file);
    assert_ok(status);
    return model;
}

static double relative_error(const float *got, const float *want, size_t n) {
    double lowest = want[0], highest = want[0], worst = 0;
    for (size_t i = 0; i < n; i++) {
        assert_true(isfinite(got[i]));
        lowest = fmin(lowest, want[i]);
        highest = fmax(highest, want[i]);
        worst = fmax(worst, fabs((double)got[i] - want[i]));
    }
    return worst / (highest - lowest);
}

// Stopping at each reference position mixes passes of one token with passes of many.
static void logits_match(void **state) {
    const variant *v = *state;
    const reference *r = read_reference(v->model);
    weft_model *model = open_variant(v);
    assert_int_equal(weft_model_vocab_size(model), r->n_vocab);
    const weft_engine_options options = {
        .size = sizeof options, .key_type = v->cache, .value_type = v->cache};
    weft_error err;
    weft_engine *engine;
    weft_sequence *sequence;
    assert_ok(weft_engine_new(&engine, model, &options, &err));
    assert_ok(weft_sequence_new(&sequence, engine, &err));
    double worst = 0;
    size_t n_missed = 0;
    for (size_t i = 0; i < r->n_positions; i++) {
        const size_t n_done = weft_sequence_length(sequence);
        const float *logits;
        assert_ok(weft_sequence_append(sequence, r->tokens + n_done, r->positions[i] + 1 - n_done, &err));
        assert_ok(weft_sequence_logits(sequence, &logits, &err));
        const double error = relative_error(logits, r->logits + i * r->n_vocab, r->n_vocab);
        worst = fmax(worst, error);
        n_missed += error >= v->bound;
    }
    weft_engine_free(engine);
    weft_model_free(model);
    print_message("largest error %.1e of the range; bound %.1e\n", worst, v->bound);
    assert_in_range(n_missed, 0, v->may_reroute ? r->n_positions / 4 : 0);
}

static void tokens_match(void **state) {
    const variant *v = *state;
    const reference *r = read_reference(v->model);
    char text[4096];
    FILE *file = fopen(WEFT_FIXTURES "/text.txt", "rb");
    assert_non_null(file);
    const size_t n_bytes = fread(text, 1, sizeof text, file);
    fclose(file);
    weft_model *model = open_variant(v);
    weft_error err;
    weft_token *tokens;
    size_t n_tokens;
    assert_ok(weft_tokenize(model, text, n_bytes, WEFT_ADD_SPECIAL, &tokens, &n_tokens, &err));
    assert_true(n_tokens >= r->n_tokens);
    assert_memory_equal(tokens, r->tokens, r->n_tokens * sizeof *tokens);
    weft_free(tokens);
    weft_model_free(model);
}

int main(void) {
    // F16 rounds to 11 bits, BF16 to 8, and Q8_0 rounds weights and activations to about 7.
    static const variant SETTINGS[] = {
        {.weights = NULL, .cache = "f32", .bound = F32_BOUND},
        {.weights = "F32", .cache = "f32", .bound = F32_BOUND},
        {.weights = "F32", .cache = "f16", .bound = 1e-3},
        {.weights = "F32", .cache = "q8_0", .bound = QUANTIZED_BOUND},
        {.weights = "F16", .cache = "f16", .bound = 2e-3},
        {.weights = "BF16", .cache = "f16", .bound = 1e-2},
        {.weights = "Q8_0", .cache = "f16", .bound = QUANTIZED_BOUND},
    };
    enum { PER_MODEL = WF_COUNT(SETTINGS) + 1, N_TESTS = WF_COUNT(MODELS) * PER_MODEL };
    static variant variants[N_TESTS];
    static char names[N_TESTS][64];
    struct CMUnitTest tests[N_TESTS];
    for (size_t i = 0; i < N_TESTS; i++) {
        variant *v = &variants[i];
        const bool is_tokens = i % PER_MODEL == 0;
        if (!is_tokens) *v = SETTINGS[i % PER_MODEL - 1];
        v->model = MODELS[i / PER_MODEL].name;
        const unsigned traits = MODELS[i / PER_MODEL].traits;
        if ((traits & PACKED) && !v->weights) v->bound = QUANTIZED_BOUND;
        if ((traits & NARROW) && v->bound > F32_BOUND) v->bound *= 3;
        v->may_reroute = (traits & ROUTED) && v->bound > F32_BOUND;
        if (is_tokens)
            snprintf(names[i], sizeof names[i], "%s: tokens", v->model);
        else
            snprintf(names[i], sizeof names[i], "%s: %s, %s cache", v->model,
                     v->weights ? v->weights : "folder", v->cache);
        tests[i] = (struct CMUnitTest){
            .name = names[i], .test_func = is_tokens ? tokens_match : logits_match, .initial_state = v};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
