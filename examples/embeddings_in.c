// Feeds a model rows of floats, as an audio or image encoder would, and then a question about them:
//
//     embeddings_in MODEL ROWS QUESTION
//
// ROWS is a file of raw 32-bit floats, weft_model_width of them for each position.
#include <weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static weft_status fail(weft_error *err, const char *path, const char *problem) {
    snprintf(err->message, sizeof err->message, "%s %s", path, problem);
    return err->status = WEFT_IO;
}

// The sequence copies each row, and later evaluates them in batches.
static weft_status append_file(weft_sequence *sequence, size_t width, const char *path, weft_error *err) {
    FILE *file = fopen(path, "rb");
    if (!file) return fail(err, path, "cannot be opened");
    float *row = calloc(width, sizeof *row);
    size_t n_bytes = 0;
    while (row && err->status == WEFT_OK &&
           (n_bytes = fread(row, 1, width * sizeof *row, file)) == width * sizeof *row)
        weft_sequence_append_embeddings(sequence, row, 1, err);
    if (err->status == WEFT_OK && (n_bytes > 0 || !feof(file))) fail(err, path, "does not hold whole rows");
    free(row);
    fclose(file);
    return err->status;
}

static weft_status answer(const weft_model *model, weft_sequence *sequence, const char *question,
                          weft_error *err) {
    weft_token *tokens = NULL, token;
    size_t n_tokens, n_bytes;
    if (weft_tokenize(model, question, strlen(question), 0, &tokens, &n_tokens, err) == WEFT_OK)
        weft_sequence_append(sequence, tokens, n_tokens, err);
    weft_free(tokens);
    for (int i = 0; i < 32 && err->status == WEFT_OK; i++) {
        if (weft_sequence_sample(sequence, NULL, &token, err) != WEFT_OK || weft_token_is_end(model, token))
            break;
        const char *text = weft_token_text(model, token, &n_bytes);
        if (!weft_token_is_control(model, token)) fwrite(text, 1, n_bytes, stdout);
        weft_sequence_append(sequence, &token, 1, err);
    }
    return err->status;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: embeddings_in MODEL ROWS QUESTION\n", stderr);
        return 2;
    }
    weft_error err = {WEFT_OK, ""};
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    weft_sequence *sequence; // freed with the engine
    const bool ok = weft_model_open(&model, argv[1], NULL, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, NULL, &err) == WEFT_OK &&
                    weft_sequence_new(&sequence, engine, &err) == WEFT_OK &&
                    append_file(sequence, weft_model_width(model), argv[2], &err) == WEFT_OK &&
                    answer(model, sequence, argv[3], &err) == WEFT_OK;
    if (!ok) fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return ok ? 0 : 1;
}
