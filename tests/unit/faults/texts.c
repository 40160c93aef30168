#include "scenarios.h"

#include <stdio.h>
#include <stdlib.h>

#define MODEL FIXTURE("tiny-qwen3")
#define PARAMETERS                                                                                           \
    "{\"type\": \"object\", \"required\": [\"where_in_the_world\"], \"properties\": "                        \
    "{\"where_in_the_world\": {\"type\": \"string\", \"pattern\": \"^[a-z]+$\"}, \"n\": {\"type\": "         \
    "[\"integer\", \"string\"]}}}"
// `call` writes `f`, a call's function.
#define TEMPLATE(call)                                                                                       \
    "{% if tools %}{{ tools | tojson(indent=1) }}{% endif %}{% for m in messages %}<{{ m.role | upper "      \
    "}}>{{ m.content }}{% for c in m.tool_calls %}{% set f = c.function %}" call "{% endfor %}{% endfor %}"

static const char *const TEMPLATES[] = {
    TEMPLATE(
        "<tool_call>\n{\"name\": \"{{ f.name }}\", \"arguments\": {{ f.arguments | tojson }}}\n</tool_call>"),
    TEMPLATE("<tool_call>\n<function={{ f.name }}>\n{% for k, v in f.arguments.items() %}<parameter={{ k "
             "}}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</tool_call>"),
    // Drops tools, so the conversation is rewritten for it.
    "{% macro line(m) %}{{ '%s: %5.2f' | format(m.role, 1.5) }} {{ m.content.split() | sort | join('-') }}{% "
    "endmacro %}"
    "{% for m in messages %}{{ line(m) * 300 }}{% endfor %}{{ strftime_now('%d %b %Y') }}"};

// One for each template.
static const char *const REPLIES[] = {
    "Hm.<tool_call>\n{\"name\": \"look\", \"arguments\": {\"where_in_the_world\": \"oslo\"}}\n</tool_call>",
    ("<tool_call>\n<function=look>\n<parameter=where_in_the_world>\noslo\n</parameter>\n"
     "<parameter=n>\n1234567890123456\n</parameter>\n</function>\n</tool_call>"),
    "{\"name\": \"look\", \"arguments\": {\"where_in_the_world\": \"oslo\"}}"};

static weft_status dump_json(char **out, const json_t *value) {
    *out = wf_json_dump(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return *out ? WEFT_OK : wf_fail_memory(&err, "writing JSON");
}

static void round_trip(const char *text) {
    json_t *value;
    char *again;
    STEP(wf_json_parse(&value, text, strlen(text), 0, "it", &err));
    STEP(dump_json(&again, value));
    record(again, strlen(again));
    free(again);
    json_decref(value);
}

void json_texts(void **state) {
    (void)state;
    sweep_all(
        round_trip,
        "{\"a key\": [1, 2.5, \"three\", {\"b\": [[], null]}, 5, 6, 7, 8, 9], \"c\": 18446744073709551615}");
}

static void render(const char *source) {
    const weft_conversation conversation = {
        .size = sizeof conversation,
        .json = "{\"tools\": [{\"type\": \"function\", \"function\": {\"name\": \"look\", "
                "\"parameters\": " PARAMETERS "}}], "
                "\"chat_template_kwargs\": {\"x\": 0.12345678901234567}, \"messages\": [{\"role\": "
                "\"system\", \"content\": \"Be brief.\"}, "
                "{\"role\": \"user\", \"content\": [{\"type\": \"text\", \"text\": \"thirty bytes, with its "
                "quotes \"}]}, "
                "{\"role\": \"assistant\", \"tool_calls\": [{\"id\": \"a\", \"function\": {\"name\": "
                "\"look\", \"arguments\": \"{\\\"where_in_the_world\\\": \\\"oslo\\\"}\"}}]}, "
                "{\"role\": \"tool\", \"tool_call_id\": \"a\", \"content\": \"Rain.\"}]}",
        .messages = &(weft_message){"user", "And now?"},
        .n_messages = 1,
        .time = 1};
    weft_template *t;
    char *text;
    weft_token *ids;
    size_t n_bytes, n_ids;
    STEP(weft_template_new(&t, model, source, &err));
    const weft_request_options options = {.size = sizeof options,
                                          .json = conversation.json,
                                          .messages = conversation.messages,
                                          .n_messages = 1,
                                          .chat_template = t,
                                          .time = 1};
    STEP(weft_template_render(t, &conversation, NULL, NULL, NULL, NULL, &err));
    STEP(weft_request_prompt(model, &options, &text, &n_bytes, &ids, &n_ids, &err));
    record(text, n_bytes);
    record(ids, n_ids * sizeof *ids);
    weft_free(text);
    weft_free(ids);
    weft_template_free(t);
}

void templates(void **state) {
    (void)state;
    for (size_t i = 0; i < WF_COUNT(TEMPLATES); i++) sweep_on(MODEL, render, TEMPLATES[i]);
}

static weft_status answer(weft_request **out, weft_engine *engine, const weft_request_options *options) {
    weft_status status = weft_request_new(out, engine, options, &err);
    if (status == WEFT_OK && (status = weft_request_finish(*out, &err)) != WEFT_OK) weft_request_free(*out);
    return status;
}

static void converse(const char *source) {
    weft_template *t;
    weft_engine *engine;
    weft_request *called, *answered, *completed;
    assert_ok(weft_template_new(&t, model, source, &err));
    STEP(weft_engine_new(&engine, model, ENGINE(.n_context = 1024), &err));
    weft_request_options o = {
        .size = sizeof o,
        .json = "{\"tools\": [{\"function\": {\"name\": \"look\"}}], \"tool_choice\": \"required\", "
                "\"parallel_tool_calls\": false}",
        .defaults = "{\"seed\": 1, \"max_tokens\": 90, \"stop\": \"~~\", \"logit_bias\": {\"a\": 1}}",
        .messages = &(weft_message){"user", "Look."},
        .n_messages = 1,
        .chat_template = t};
    STEP(answer(&called, engine, &o));
    assert_int_equal(weft_request_reply(called, 0)->n_calls, 1);
    o = (weft_request_options){.size = sizeof o,
                               .json = "{\"max_tokens\": 3}",
                               .follows = called,
                               .messages = &(weft_message){"tool", "Rain."},
                               .n_messages = 1};
    STEP(answer(&answered, engine, &o));
    o = (weft_request_options){
        .size = sizeof o,
        .json = "{\"prompt\": [\"a\", \"b\"], \"max_tokens\": 2, \"seed\": 1, \"logprobs\": 2}",
        .keeps_logits = true};
    STEP(answer(&completed, engine, &o));
    weft_request *all[] = {called, answered, completed};
    for (size_t i = 0; i < WF_COUNT(all); i++) {
        const weft_reply *reply = weft_request_reply(all[i], 0);
        record(reply->prompt, reply->usage.n_prompt * sizeof *reply->prompt);
        record(reply->tokens, reply->n_tokens * sizeof *reply->tokens);
        record(reply->text, reply->n_text_bytes);
        weft_request_free(all[i]);
    }
    weft_engine_free(engine);
    weft_template_free(t);
}

void requests(void **state) {
    (void)state;
    sweep_on(MODEL, converse, TEMPLATES[0]);
}

static void sample_some(weft_sequence *s, size_t n_tokens) {
    const weft_sampling options = {.size = sizeof options, .temperature = 1, .seed = 1};
    weft_token token = 0;
    for (size_t i = 0; i < n_tokens; i++) {
        STEP(weft_sequence_sample(s, &options, &token, &err));
        record(&token, sizeof token);
        if (weft_token_is_end(model, token)) return;
        STEP(weft_sequence_append(s, &token, 1, &err));
    }
}

static void sample_under(const weft_grammar *grammar, const weft_constraint_options *options) {
    weft_engine *engine;
    weft_sequence *s, *copy;
    assert_ok(weft_engine_new(&engine, model, ENGINE(.n_context = 128), &err));
    assert_ok(weft_sequence_new(&s, engine, &err));
    assert_ok(weft_sequence_append(s, tokens, 1, &err));
    STEP(weft_sequence_constrain(s, grammar, options, &err));
    sample_some(s, 12);
    STEP(weft_sequence_fork(&copy, s, &err));
    weft_sequence_truncate(copy, 4);
    sample_some(copy, 2);
    weft_engine_free(engine);
}

static void constrain(const char *source) {
    const weft_constraint_options reasoning = {
        .size = sizeof reasoning, .chat_prompt = "<think>", .limits_reasoning = true, .reasoning_budget = 1};
    weft_grammar *grammar;
    if (*source == '{' ? SURVIVES(weft_grammar_from_schema(&grammar, model, source, &err))
                       : SURVIVES(weft_grammar_from_gbnf(&grammar, model, source, &err)))
        sample_under(grammar, *source == '{' ? NULL : &reasoning);
    weft_grammar_free(grammar);
}

void grammars(void **state) {
    (void)state;
    sweep_on(MODEL, constrain, "root ::= item{2,40}\nitem ::= [a-f\u00E9]+ | \"(\" root \")\"");
    sweep_on(MODEL, constrain,
             "{\"$defs\": {\"day\": {\"type\": \"string\", \"format\": \"date\"}}, \"type\": \"object\", "
             "\"required\": [\"a\", \"z\"], \"properties\": {"
             "\"a\": {\"type\": \"array\", \"maxItems\": 2, \"items\": {\"enum\": [1.5, \"x\", {\"k\": "
             "[null]}]}}, "
             "\"b\": {\"anyOf\": [{\"$ref\": \"#/$defs/day\"}, {\"type\": \"number\", \"minimum\": 0.5}]}, "
             "\"c\": {\"allOf\": [" PARAMETERS ", {\"required\": [\"n\"]}]}, "
             "\"d\": {\"oneOf\": [{\"const\": [1]}, {\"type\": \"integer\", \"maximum\": 99}]}}}");
    sweep_on(MODEL, constrain,
             "{\"$id\": \"a:b\", \"type\": \"array\", \"uniqueItems\": true, \"minItems\": 3, \"items\": {"
             "\"if\": {\"enum\": [1, \"x\"]}, \"else\": {\"dependentRequired\": {\"a\": [\"b\"]}, "
             "\"not\": {\"additionalProperties\": {\"$ref\": \"#n\"}}}}, \"$defs\": {\"n\": {\"$anchor\": "
             "\"n\", \"type\": \"null\"}}}");
}

// Tokens that would outgrow a stream's first buffers come from a stop string that holds them back.
static void stream_text(const char *text) {
    char stop[600] = "";
    memset(stop, 'z', sizeof stop - 1);
    const weft_stream_options options = {.size = sizeof options,
                                         .stops = (const char *[]){"END", stop},
                                         .n_stops = 2,
                                         .chat_prompt = "<think>"};
    weft_stream *stream;
    weft_token *ids;
    size_t n_ids;
    assert_ok(weft_tokenize(model, text, strlen(text), 0, &ids, &n_ids, &err));
    STEP(weft_stream_new(&stream, model, &options, record_text, NULL, &err));
    for (size_t i = 0; i < 300 + n_ids; i++) STEP(weft_stream_push(stream, ids[i < 300 ? 0 : i - 300], &err));
    STEP(weft_stream_finish(stream, &err));
    weft_stream_free(stream);
    weft_free(ids);
}

void streams(void **state) {
    (void)state;
    sweep_on(MODEL, stream_text, "z hm</think>caf\u00E9 \xFF EN");
}

static void record_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    record_text(user, (weft_text_kind)(piece + 2), text, n_bytes);
}

static void read_calls(const wf_calls *calls, const char *reply) {
    weft_stream *stream;
    weft_token *ids;
    size_t n_ids, n_read = 0;
    assert_ok(weft_tokenize(model, reply, strlen(reply), 0, &ids, &n_ids, &err));
    assert_ok(weft_stream_new(&stream, model,
                              &(weft_stream_options){.size = sizeof(weft_stream_options), .chat_prompt = ""},
                              record_text, NULL, &err));
    STEP(wf_stream_read_calls(stream, calls, record_call, NULL, &err));
    while (n_read < n_ids && SURVIVES(weft_stream_push(stream, ids[n_read], &err))) n_read++;
    if (n_read == n_ids) (void)SURVIVES(weft_stream_finish(stream, &err));
    weft_stream_free(stream);
    weft_free(ids);
}

static size_t syntax_index;

static void call_tools(const char *source) {
    weft_template *t;
    assert_ok(weft_template_new(&t, model, source, &err));
    json_t *parameters = json_loads(PARAMETERS, 0, NULL),
           *loose = json_loads("{\"properties\": {\"a\": {\"type\": \"list\", \"enum\": [1], \"required\": "
                               "true}, \"c\": {\"pattern\": \"(\"}, "
                               "\"b\": {\"oneOf\": [{\"type\": \"object\"}, {\"required\": [\"c\"]}]}}}",
                               0, NULL);
    const wf_tool tools[] = {{"look", parameters, true}, {"wait", NULL, false}, {"list", loose, false}},
                  *faulty;
    const wf_call_rules rules = {.syntax = wf_template_call_syntax(t),
                                 .tools = tools,
                                 .n_tools = WF_COUNT(tools),
                                 .needs_call = syntax_index > 0,
                                 .is_parallel = true};
    wf_calls *calls;
    if (SURVIVES(wf_calls_new(&calls, wf_model_tokenizer(model), &rules, &faulty, &err))) {
        sample_under(wf_calls_grammar(calls),
                     &(weft_constraint_options){.size = sizeof(weft_constraint_options), .chat_prompt = ""});
        read_calls(calls, REPLIES[syntax_index]);
    }
    wf_calls_free(calls);
    json_decref(parameters);
    json_decref(loose);
    weft_template_free(t);
}

void tool_calls(void **state) {
    (void)state;
    for (syntax_index = 0; syntax_index < WF_COUNT(TEMPLATES); syntax_index++)
        sweep_on(MODEL, call_tools, TEMPLATES[syntax_index]);
}
