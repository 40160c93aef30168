// Chats with a model through libweft, a message a line: chat MODEL
#include <weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static weft_error err;

static void check(weft_status status) {
    if (status == WEFT_OK) return;
    fprintf(stderr, "%s\n", err.message);
    exit(1);
}

static void show_reply(weft_request *request) {
    const weft_event *event;
    do {
        check(weft_request_next(request, -1, &event, &err));
        if (event->kind == WEFT_EVENT_REASONING) fwrite(event->text, 1, event->n_bytes, stderr);
        if (event->kind == WEFT_EVENT_TEXT) fwrite(event->text, 1, event->n_bytes, stdout);
        fflush(stdout);
    } while (event->kind != WEFT_EVENT_END);
    putchar('\n');
}

int main(int argc, char **argv) {
    if (argc != 2) return fputs("usage: chat MODEL\n", stderr), 2;
    weft_model *model;
    weft_engine *engine;
    check(weft_model_open(&model, argv[1], NULL, &err));
    check(weft_engine_new(&engine, model, NULL, &err));

    weft_request *turn = NULL;
    for (char line[1 << 16]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\r\n")] = '\0';
        // A turn takes over the conversation of the last, and the engine evaluates only what is new.
        weft_request *last = turn;
        const weft_message message = {"user", line};
        const weft_request_options options = {.size = sizeof options,
                                              .json = "{\"seed\": 0}",
                                              .messages = &message,
                                              .n_messages = 1,
                                              .follows = last};
        check(weft_request_new(&turn, engine, &options, &err));
        weft_request_free(last);
        show_reply(turn);
    }
    weft_request_free(turn);
    weft_engine_free(engine);
    weft_model_free(model);
    return 0;
}
