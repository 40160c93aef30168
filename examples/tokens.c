// Continues a prompt token by token, below the level of requests: tokens MODEL PROMPT
#include <stdio.h>
#include <string.h>
#include <weft.h>

// clang-format off
int main(int argc, char **argv) {
    weft_model *model; weft_engine *engine; weft_sequence *text; weft_token *prompt, next; size_t n;
    weft_error err = {.message = "usage: tokens MODEL PROMPT"};
    bool failed = argc != 3 || weft_model_open(&model, argv[1], NULL, &err) ||
        weft_engine_new(&engine, model, NULL, &err) || weft_sequence_new(&text, engine, &err) ||
        weft_tokenize(model, argv[2], strlen(argv[2]), WEFT_ADD_SPECIAL, &prompt, &n, &err) ||
        weft_sequence_append(text, prompt, n, &err);
    for (int i = 0; i < 16 && !failed; i++) {
        failed = weft_sequence_sample(text, NULL, &next, &err) || weft_sequence_append(text, &next, 1, &err);
        if (failed || weft_token_is_end(model, next)) break;
        const char *piece = weft_token_text(model, next, &n);
        fwrite(piece, 1, n, stdout);
    }
    if (failed) return fprintf(stderr, "%s\n", err.message), 1;
    weft_free(prompt); weft_engine_free(engine); weft_model_free(model);
    return 0;
}
