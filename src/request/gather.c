// Gathers all that a program gave into one object of fields, and checks their names.
#include "request/request.h"
#include "text/utf8.h"

#include <stdio.h>

// Besides the table of sampling options.
// clang-format off
static const char *const OPTION_FIELDS[] = {
    "seed", "random_seed", "ignore_eos", "logit_bias", "dry_sequence_breakers", "do_sample", "samplers",
    "n", "n_cmpl", "best_of", "stop", "stop_sequences", "stopping_strings", "cache_prompt", "cache_salt",
    "min_tokens", "min_new_tokens", "min_length", "stop_token_ids", "logprobs", "top_logprobs", "n_probs", "echo",
    "response_format", "json_schema", "grammar", "structured_outputs", "guided_json", "guided_grammar",
    "guided_regex", "guided_choice", "ebnf", "regex", "grammar_string", "regex_pattern", "format",
    "chat_template_kwargs", "reasoning_format", "reasoning_budget_tokens", "reasoning_budget", "thinking_budget_tokens", NULL};
static const char *const PROMPT_FIELDS[] = {
    "model", "prompt", "add_special_tokens", "add_bos_token",
    "messages", "system", "documents", "add_generation_prompt", "continue_final_message",
    "tools", "tool_choice", "parallel_tool_calls", "reasoning_effort", "enable_thinking", NULL};
// clang-format on

static bool is_option(const char *name) {
    const weft_sampling_option *o;
    for (size_t i = 0; (o = weft_sampling_option_at(i)); i++)
        if (strcmp(name, o->name) == 0 || wf_is_named(name, o->aliases)) return true;
    return wf_is_named(name, OPTION_FIELDS) || wf_is_named(name, WF_MAX_TOKENS_NAMES);
}

static bool check_names(weft_request *r, json_t *object, bool is_defaults) {
    const weft_request_options *o = &r->given;
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        if (json_is_null(value) || is_option(name)) continue;
        if (!is_defaults && (wf_is_named(name, PROMPT_FIELDS) || wf_is_named(name, o->own_fields))) continue;
        if (is_defaults || !o->allows_unknown_fields) {
            (void)refuse(&r->error, name,
                         is_defaults ? "cannot have a default" : "is not a field of a request");
            r->error.is_mistyped = true;
            return false;
        }
        char message[256];
        snprintf(message, sizeof message, "the request field '%.127s' has no effect here", name);
        if (o->notice) o->notice(o->notice_user, message);
    }
    return true;
}

// An array is the messages alone.
static bool parse(json_t **out, weft_request *r, const char *text, const char *what) {
    weft_error err;
    if (!text) text = "{}";
    if (wf_json_parse(out, text, strlen(text), 0, what, &err) != WEFT_OK)
        return fail_error(&r->error, NULL, &err);
    if (json_is_array(*out) && !(*out = json_pack("{s:o}", "messages", *out))) return fail_memory(&r->error);
    return json_is_object(*out) || refuse(&r->error, NULL, "%s must be a JSON object", what);
}

// Takes over `message`.
static bool add_message(weft_request *r, json_t *message) {
    if (!json_is_array(json_object_get(r->fields, "messages")))
        json_object_set_new(r->fields, "messages", json_array());
    return json_array_append_new(json_object_get(r->fields, "messages"), message) == 0 ||
           fail_memory(&r->error);
}

static bool add_messages(weft_request *r, const json_t *messages) {
    for (size_t i = 0; i < json_array_size(messages); i++)
        TRY(add_message(r, json_incref(json_array_get(messages, i))));
    return true;
}

static bool add_reply(weft_request *r, const weft_reply *reply) {
    json_t *message =
        json_pack("{s:s, s:s%, s:s*, s:[]}", "role", "assistant", "content", reply->text, reply->n_text_bytes,
                  "reasoning_content", reply->n_reasoning_bytes ? reply->reasoning : NULL, "tool_calls");
    TRY(add_message(r, message));
    for (const weft_call *c = reply->calls; c && c < reply->calls + reply->n_calls; c++) {
        json_t *call = json_pack("{s:s, s:s, s:{s:s, s:s}}", "id", c->id, "type", "function", "function",
                                 "name", c->name, "arguments", c->arguments);
        if (json_array_append_new(json_object_get(message, "tool_calls"), call) != 0)
            return fail_memory(&r->error);
    }
    return true;
}

// `own` is the new request's fields, which go over the earlier one's. A call that was forced has been made.
static bool follow(weft_request *r, const weft_request *earlier, json_t *own) {
    if (!earlier->chat.text || !earlier->replies->shown.finish)
        return refuse(&r->error, NULL, "a request can only follow a chat that has finished");
    if (!(r->fields = wf_json_copy(earlier->fields))) return fail_memory(&r->error);
    if (!r->given.chat_template) r->given.chat_template = earlier->given.chat_template;
    if (!r->given.defaults) {
        json_decref(r->defaults);
        r->defaults = json_incref(earlier->defaults);
    }
    json_object_del(r->fields, "tool_choice");
    if (json_object_update(r->fields, own) != 0) return fail_memory(&r->error);
    json_object_del(r->fields, "messages");
    TRY(add_messages(r, json_object_get(earlier->fields, "messages")) &&
        add_reply(r, &earlier->replies->shown));
    return add_messages(r, json_object_get(own, "messages"));
}

// The id of the call that the next result answers, or NULL.
static json_t *open_call_id(const json_t *messages) {
    size_t at = json_array_size(messages), n_results = 0;
    for (;
         at > 0 &&
         wf_field_is(wf_field_root(json_object_get(json_array_get(messages, at - 1), "role"), NULL), "tool");
         at--)
        n_results++;
    return json_object_get(
        json_array_get(json_object_get(json_array_get(messages, at - 1), "tool_calls"), n_results), "id");
}

static bool add_given_message(weft_request *r, weft_message m) {
    const wf_field messages = wf_field_member(wf_request_body(r), "messages");
    const char *const texts[] = {m.role, m.content};
    for (size_t i = 0; i < WF_COUNT(texts); i++)
        if (texts[i] && wf_utf8_valid_prefix(texts[i], strlen(texts[i])) < strlen(texts[i]))
            return refuse(&r->error, wf_field_item(messages, json_array_size(messages.json)).path,
                          "is not UTF-8");
    json_t *id = m.role && strcmp(m.role, "tool") == 0 ? open_call_id(messages.json) : NULL;
    return add_message(
        r, json_pack("{s:s?, s:s?, s:O*}", "role", m.role, "content", m.content, "tool_call_id", id));
}

bool wf_gather_fields(weft_request *r) {
    const weft_request_options *o = &r->given;
    TRY(parse(&r->defaults, r, o->defaults, "the defaults") && check_names(r, r->defaults, true));
    TRY(parse(&r->fields, r, o->json, "the request") && check_names(r, r->fields, false));
    TRY(wf_expect_array(wf_field_member(wf_request_body(r), "messages")));
    if (o->follows) {
        json_t *own = r->fields;
        r->fields = NULL;
        const bool is_joined = follow(r, o->follows, own);
        json_decref(own);
        TRY(is_joined);
    }
    for (size_t i = 0; o->messages && i < o->n_messages; i++) TRY(add_given_message(r, o->messages[i]));
    return true;
}
