// The least that continues a prompt: minimal MODEL PROMPT
#include <stdio.h>
#include <string.h>
#include <weft.h>

// clang-format off
int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: minimal MODEL PROMPT\n", stderr), 2;
    weft_model *model; weft_engine *engine; weft_request *request; weft_error err;
    weft_input prompt = {.bytes = argv[2], .n_bytes = strlen(argv[2])};
    weft_request_options options = {.size = sizeof options, .prompt = &prompt,
                                    .json = "{\"max_tokens\": 16, \"temperature\": 0}"};
    if (weft_model_open(&model, argv[1], NULL, &err) || weft_engine_new(&engine, model, NULL, &err) ||
        weft_request_new(&request, engine, &options, &err) || weft_request_finish(request, &err))
        return fprintf(stderr, "%s\n", err.message), 1;
    fputs(weft_request_reply(request, 0)->text, stdout);
    weft_request_free(request); weft_engine_free(engine); weft_model_free(model);
    return 0;
}
