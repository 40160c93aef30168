// Continues a prompt, and prints the text as it comes: complete MODEL PROMPT
#include <weft.h>

#include <stdio.h>
#include <string.h>

static weft_status generate(weft_engine *engine, const char *text, weft_error *err) {
    const weft_input prompt = {.bytes = text, .n_bytes = strlen(text)};
    const weft_request_options options = {
        .size = sizeof options, .prompt = &prompt, .json = "{\"max_tokens\": 32, \"seed\": 1}"};
    weft_request *request = NULL;
    weft_status status = weft_request_new(&request, engine, &options, err);
    const weft_event *event;
    while (status == WEFT_OK && (status = weft_request_next(request, -1, &event, err)) == WEFT_OK &&
           event->kind != WEFT_EVENT_END) {
        if (event->kind == WEFT_EVENT_TEXT) fwrite(event->text, 1, event->n_bytes, stdout);
        fflush(stdout);
    }
    weft_request_free(request);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: complete MODEL PROMPT\n", stderr);
        return 2;
    }
    weft_error err;
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    const bool ok = weft_model_open(&model, argv[1], NULL, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, NULL, &err) == WEFT_OK &&
                    generate(engine, argv[2], &err) == WEFT_OK;
    if (!ok) fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return ok ? 0 : 1;
}
