// Lets the tests try tool calls without running a model.
//
//   calls_probe MODEL < REQUESTS
//
// A request is a line of JSON with a `template` and `tools`, and perhaps `needs_call`, `is_serial`, an
// `answer` (the text of a schema) and a `prompt`. Its answer lists what was `relaxed`, and has:
//
//   for `conversation`  its `rendered` text, and the `controls` among its tokens
//   for `texts`         `readings` of each: with its own tokens, and with one for each byte but for control
//                       tokens. A reading is null if the grammar blocks it
//   for `n_samples`     `samples`, which are readings of random walks. The keys of `closers` are tokens that
//                       help them to end
#include "chat/stream.h"
#include "chat/template/template.h"
#include "walker.h"

#include <stdlib.h>

typedef struct {
    walker *w;
    const json_t *request;
    json_t *answer;
    weft_template *template;
    weft_grammar *answer_grammar;
    wf_tool *tools;
    wf_calls *calls;
    const char *prompt;
} trial;

static const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static json_t *new_list(json_t *object, const char *key) {
    json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

// A piece that is not whole characters becomes null.
static void add_piece(json_t *reading, const char *kind, const char *text, size_t n_bytes) {
    json_array_append_new(reading, json_pack("[s o?]", kind, json_stringn(text, n_bytes)));
}

static void on_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    add_piece(user, kind == WEFT_TEXT_ANSWER ? "answer" : "reasoning", text, n_bytes);
}

static void on_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    add_piece(user, piece == WF_CALL_NAME ? "name" : "arguments", text, n_bytes);
}

static weft_status read_reply(trial *t, const weft_token *tokens, size_t n_tokens, json_t *readings) {
    weft_error *err = &t->w->err;
    json_t *reading = json_array();
    json_array_append_new(readings, reading);
    weft_stream *stream;
    const weft_stream_options options = {.size = sizeof options, .chat_prompt = t->prompt};
    WF_TRY(weft_stream_new(&stream, t->w->model, &options, on_text, reading, err));
    weft_status status = wf_stream_read_calls(stream, t->calls, on_call, reading, err);
    for (size_t i = 0; status == WEFT_OK && i < n_tokens; i++)
        status = weft_stream_push(stream, tokens[i], err);
    if (status == WEFT_OK) status = weft_stream_finish(stream, err);
    weft_stream_free(stream);
    return status;
}

static weft_status try_tokens(trial *t, const weft_token *tokens, size_t n_tokens, json_t *readings) {
    bool accepted;
    WF_TRY(accepts(t->w, tokens, n_tokens, &accepted));
    if (!accepted) json_array_append_new(readings, json_null());
    return accepted ? read_reply(t, tokens, n_tokens, readings) : WEFT_OK;
}

static size_t split_into_bytes(walker *w, const weft_token *tokens, size_t n_tokens) {
    size_t n = 0;
    for (size_t i = 0, n_bytes; i < n_tokens && n < MAX_TOKENS; i++) {
        const char *bytes = wf_matchable_bytes(w->tokenizer, tokens[i], &n_bytes);
        // These open reasoning only as tokens.
        if (n_bytes == 0 || (n_bytes == strlen("<think>") && memcmp(bytes, "<think>", n_bytes) == 0))
            w->tokens[n++] = tokens[i];
        else
            for (size_t b = 0; b < n_bytes && n < MAX_TOKENS; b++)
                w->tokens[n++] = w->by_byte[(uint8_t)bytes[b]];
    }
    return n;
}

static weft_status try_text(trial *t, const json_t *text, json_t *results) {
    walker *w = t->w;
    weft_token *tokens;
    size_t n_tokens;
    json_t *readings = json_array();
    json_array_append_new(results, readings);
    WF_TRY(wf_tokenize(w->tokenizer, json_string_value(text), json_string_length(text), WEFT_PARSE_SPECIAL,
                       &tokens, &n_tokens, &w->err));
    weft_status status = try_tokens(t, tokens, n_tokens, readings);
    if (status == WEFT_OK) status = try_tokens(t, w->tokens, split_into_bytes(w, tokens, n_tokens), readings);
    free(tokens);
    return status;
}

static weft_status take_samples(trial *t) {
    walker *w = t->w;
    const json_t *closers = json_object_get(t->request, "closers");
    for (size_t token = 0, n_bytes; token < wf_tokenizer_size(w->tokenizer); token++) {
        const char *bytes = wf_token_text(w->tokenizer, (weft_token)token, &n_bytes);
        if (json_object_getn(closers, bytes, n_bytes) && w->n_closers < WF_COUNT(w->closers))
            w->closers[w->n_closers++] = (weft_token)token;
    }
    json_t *samples = new_list(t->answer, "samples");
    for (json_int_t i = 0; i < json_integer_value(json_object_get(t->request, "n_samples")); i++) {
        size_t n_tokens;
        WF_TRY(walk(w, &n_tokens));
        if (n_tokens < MAX_TOKENS) WF_TRY(read_reply(t, w->tokens, n_tokens, samples));
    }
    return WEFT_OK;
}

static weft_status render(trial *t, const char *json) {
    wf_prompt prompt;
    WF_TRY(wf_template_render(t->template, &(weft_conversation){.json = json}, true, SIZE_MAX, &prompt,
                              &t->w->err));
    json_object_set_new(t->answer, "rendered", json_stringn(prompt.text, prompt.n_bytes));
    json_t *controls = new_list(t->answer, "controls");
    for (size_t i = 0, n_bytes; i < prompt.n_tokens; i++) {
        const char *bytes = wf_token_text(t->w->tokenizer, prompt.tokens[i], &n_bytes);
        if (wf_token_is_control(t->w->tokenizer, prompt.tokens[i]))
            json_array_append_new(controls, json_stringn(bytes, n_bytes));
    }
    free(prompt.text);
    free(prompt.tokens);
    return WEFT_OK;
}

static void on_relaxed(void *user, const wf_tool *tool, const char *reason) {
    json_array_append_new(user, json_sprintf("%s: %s", tool->name, reason));
}

static weft_status compile(trial *t) {
    walker *w = t->w;
    const json_t *tools = json_object_get(t->request, "tools");
    const char *answer = text_in(t->request, "answer");
    if (answer) WF_TRY(weft_grammar_from_schema(&t->answer_grammar, w->model, answer, &w->err));
    t->tools = calloc(json_array_size(tools) + 1, sizeof *t->tools);
    if (!t->tools) return wf_fail_memory(&w->err, "for the tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        t->tools[i] = (wf_tool){text_in(tool, "name"), json_object_get(tool, "parameters"),
                                json_is_true(json_object_get(tool, "strict"))};
    }
    const wf_call_rules rules = {.syntax = wf_template_call_syntax(t->template),
                                 .tools = t->tools,
                                 .n_tools = json_array_size(tools),
                                 .needs_call = json_is_true(json_object_get(t->request, "needs_call")),
                                 .is_parallel = !json_is_true(json_object_get(t->request, "is_serial")),
                                 .answer = t->answer_grammar,
                                 .on_relaxed = on_relaxed,
                                 .user = new_list(t->answer, "relaxed")};
    const wf_tool *faulty;
    WF_TRY(wf_calls_new(&t->calls, w->tokenizer, &rules, &faulty, &w->err));
    return wf_matcher_new(&w->matcher, wf_calls_grammar(t->calls), w->index, t->prompt, &w->err);
}

static weft_status run(trial *t) {
    const char *conversation = text_in(t->request, "conversation");
    WF_TRY(weft_template_new(&t->template, t->w->model, text_in(t->request, "template"), &t->w->err));
    if (conversation) return render(t, conversation);
    WF_TRY(compile(t));
    const json_t *texts = json_object_get(t->request, "texts");
    json_t *readings = new_list(t->answer, "readings");
    for (size_t i = 0; i < json_array_size(texts); i++)
        WF_TRY(try_text(t, json_array_get(texts, i), readings));
    return take_samples(t);
}

static weft_status serve(walker *w, const json_t *request, json_t *answer) {
    const char *prompt = text_in(request, "prompt");
    trial t = {.w = w, .request = request, .answer = answer, .prompt = prompt ? prompt : ""};
    const weft_status status = run(&t);
    wf_calls_free(t.calls);
    free(t.tools);
    weft_grammar_free(t.answer_grammar);
    weft_template_free(t.template);
    return status;
}

int main(int argc, char **argv) { return run_probe(argc, argv, serve); }
