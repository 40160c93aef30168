// Continues a prompt with libweft: complete MODEL PROMPT
#include <weft.h>

#include <stdio.h>
#include <string.h>

static void print(void *file, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)kind;
    fwrite(text, 1, n_bytes, file);
}

static weft_status generate(const weft_model *model, weft_engine *engine, const char *prompt,
                            weft_error *err) {
    weft_sequence *sequence; // freed with the engine
    weft_stream *stream = NULL;
    weft_token *tokens = NULL, token;
    size_t n_tokens;
    if (weft_sequence_new(&sequence, engine, err) == WEFT_OK &&
        weft_stream_new(&stream, model, NULL, print, stdout, err) == WEFT_OK &&
        weft_tokenize(model, prompt, strlen(prompt), WEFT_ADD_SPECIAL, &tokens, &n_tokens, err) == WEFT_OK)
        weft_sequence_append(sequence, tokens, n_tokens, err);
    weft_free(tokens);

    const weft_sampling sampling = {.size = sizeof sampling, .seed = 1, .top_k = 40, .temperature = 0.8f};
    for (int i = 0; i < 32 && err->status == WEFT_OK; i++) {
        if (weft_sequence_sample(sequence, &sampling, &token, err) != WEFT_OK ||
            weft_token_is_end(model, token))
            break;
        if (weft_stream_push(stream, token, err) == WEFT_OK) weft_sequence_append(sequence, &token, 1, err);
    }
    if (err->status == WEFT_OK) weft_stream_finish(stream, err);
    weft_stream_free(stream);
    return err->status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: complete MODEL PROMPT\n", stderr);
        return 2;
    }
    weft_error err = {WEFT_OK, ""};
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    const bool ok = weft_model_open(&model, argv[1], NULL, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, NULL, &err) == WEFT_OK &&
                    generate(model, engine, argv[2], &err) == WEFT_OK;
    if (!ok) fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return ok ? 0 : 1;
}
