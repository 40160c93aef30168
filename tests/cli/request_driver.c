// The C API's part in test_one_request.py. It uses nothing of weft but weft.h.
//
//     request_driver          prints the sampling options, one on each line
//     request_driver MODEL    answers each line of its input, a request's JSON, with a line
#include <weft.h>

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_line(json_t *json) {
    json_dumpf(json, stdout, JSON_COMPACT);
    json_decref(json);
    putchar('\n');
    fflush(stdout);
}

static json_t *describe_reply(const weft_reply *r) {
    json_t *calls = json_array();
    for (const weft_call *c = r->calls; c != r->calls + r->n_calls; c++)
        json_array_append_new(calls, json_pack("[s, s]", c->name, c->arguments));
    return json_pack("{s:s%, s:s%, s:o, s:i, s:i}", "text", r->text, r->n_text_bytes, "reasoning",
                     r->reasoning, r->n_reasoning_bytes, "calls", calls, "finish", (int)r->finish, "n_prompt",
                     (int)r->usage.n_prompt);
}

static json_t *run(weft_engine *engine, const weft_request_options *options) {
    weft_request *request = NULL;
    weft_error err;
    weft_status status = weft_request_new(&request, engine, options, &err);
    if (status == WEFT_OK) status = weft_request_finish(request, &err);
    json_t *result = status == WEFT_OK ? describe_reply(weft_request_reply(request, 0))
                                       : json_pack("{s:s}", "refusal", err.message);
    weft_request_free(request);
    return result;
}

static json_t *render(const weft_model *model, const weft_request_options *options) {
    char *text;
    size_t n_bytes;
    weft_error err;
    if (weft_request_prompt(model, options, &text, &n_bytes, NULL, NULL, &err) != WEFT_OK)
        return json_pack("{s:s}", "refusal", err.message);
    json_t *result = json_pack("{s:s%}", "text", text, n_bytes);
    weft_free(text);
    return result;
}

static void answer_lines(const weft_model *model, weft_engine *engine) {
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const weft_request_options options = {.size = sizeof options, .json = line};
        print_line(
            json_pack("{s:o, s:o}", "prompt", render(model, &options), "reply", run(engine, &options)));
    }
    free(line);
}

static void print_options(void) {
    const weft_sampling_option *o;
    for (size_t i = 0; (o = weft_sampling_option_at(i)); i++) {
        json_t *aliases = json_array();
        for (const char *const *alias = o->aliases; *alias; alias++)
            json_array_append_new(aliases, json_string(*alias));
        // An infinite bound becomes null.
        print_line(json_pack("{s:s, s:o, s:b, s:o?, s:o?}", "name", o->name, "aliases", aliases, "is_whole",
                             o->is_whole, "min", json_real(o->min), "max", json_real(o->max)));
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_options();
        return 0;
    }
    const weft_model_options loading = {.size = sizeof loading, .n_threads = 1};
    const weft_engine_options running = {.size = sizeof running, .n_threads = 1};
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    weft_error err;
    weft_status status = weft_model_open(&model, argv[1], &loading, &err);
    if (status == WEFT_OK) status = weft_engine_new(&engine, model, &running, &err);
    if (status == WEFT_OK)
        answer_lines(model, engine);
    else
        fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    return status != WEFT_OK;
}
