// Answers a question with the help of a tool: tools MODEL QUESTION
#include <stdio.h>
#include <weft.h>

// clang-format off
static const char TOOLS[] = "{\"parallel_tool_calls\": false, \"tools\": [{\"type\": \"function\", \"function\": {"
    "\"name\": \"high_tide\", \"description\": \"The time of the next high tide in a port\", \"parameters\": {"
    "\"type\": \"object\", \"properties\": {\"port\": {\"type\": \"string\"}}, \"required\": [\"port\"]}}}]}";

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: tools MODEL QUESTION\n", stderr), 2;
    weft_model *model = NULL; weft_engine *engine = NULL; weft_request *turn = NULL; weft_error err;
    weft_message message = {"user", argv[2]};
    weft_request_options options = {.size = sizeof options, .json = TOOLS, .messages = &message, .n_messages = 1};
    bool failed = weft_model_open(&model, argv[1], NULL, &err) || weft_engine_new(&engine, model, NULL, &err);
    while (!failed) {
        weft_request *last = turn;
        failed = weft_request_new(&turn, engine, &options, &err) || weft_request_finish(turn, &err);
        weft_request_free(last);
        if (failed) break;
        const weft_reply *reply = weft_request_reply(turn, 0);
        if (*reply->text) puts(reply->text);
        if (reply->finish != WEFT_FINISH_TOOL_CALLS) break;
        printf("%s(%s)\n", reply->calls[0].name, reply->calls[0].arguments);
        message = (weft_message){"tool", "06:42"}; // a real program would run the tool here
        options.follows = turn, options.json = NULL; // the tools and the conversation carry over
    }
    weft_request_free(turn); weft_engine_free(engine); weft_model_free(model);
    return failed ? fprintf(stderr, "%s\n", err.message), 1 : 0;
}
