// Real vocabularies against llama.cpp's ids. The files are public, and not part of this repository.
#include "expect.h"

#include "base/random.h"
#include "format/source.h"

#include <unistd.h>

#define FOLDER WEFT_SHARED "/data/vocab"
#define SEPARATOR "\n__ggml_vocab_test__\n"

enum { PATH_BYTES = 4096, FILE_BYTES = 8192 };

static void read_text(char text[FILE_BYTES], const char *model_path, const char *suffix) {
    char path[PATH_BYTES + 8];
    snprintf(path, sizeof path, "%s%s", model_path, suffix);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    text[fread(text, 1, FILE_BYTES - 1, file)] = '\0';
    assert_true(feof(file));
    fclose(file);
}

static void assert_listed_ids(const wf_tokenizer *t, const char *path) {
    char inputs[FILE_BYTES], outputs[FILE_BYTES];
    read_text(inputs, path, ".inp");
    read_text(outputs, path, ".out");
    size_t n_cases = 0;
    for (char *text = inputs, *rest = outputs, *end; (end = strstr(text, SEPARATOR));
         text = end + strlen(SEPARATOR)) {
        const char *ids = strsep(&rest, "\n");
        assert_non_null(ids);
        *end = '\0';
        assert_ids(t, text, 0, ids + strspn(ids, " "));
        n_cases++;
    }
    assert_true(n_cases >= 40);
}

static void gives_the_listed_ids(void **state) {
    if (access(FOLDER, R_OK) != 0) {
        print_message("skipped: there is no %s\n", FOLDER);
        skip();
    }
    const char *name = *state;
    char path[PATH_BYTES];
    snprintf(path, sizeof path, FOLDER "/ggml-vocab-%s.gguf", name);
    weft_error err;
    wf_source *source;
    assert_ok(wf_source_open(&source, path, &err));
    wf_tokenizer *t = new_tokenizer(wf_source_metadata(source));
    assert_listed_ids(t, path);

    // These two have a token for every byte.
    if (strcmp(name, "gpt-2") == 0 || strcmp(name, "llama-spm") == 0) {
        char noise[20000];
        uint64_t seed = 1;
        for (size_t i = 0; i < sizeof noise; i++) noise[i] = (char)wf_random_next(&seed);
        assert_round_trip(t, strcmp(name, "gpt-2") == 0 ? "" : " ", noise, sizeof noise);
    }
    wf_tokenizer_free(t);
    wf_source_free(source);
}

#define VOCABULARY(vocabulary)                                                                               \
    { .name = (vocabulary), .test_func = gives_the_listed_ids, .initial_state = (vocabulary) }

int main(void) {
    const struct CMUnitTest tests[] = {
        VOCABULARY("bert-bge"), VOCABULARY("deepseek-llm"), VOCABULARY("falcon"),
        VOCABULARY("gpt-2"),    VOCABULARY("llama-spm"),    VOCABULARY("starcoder"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
