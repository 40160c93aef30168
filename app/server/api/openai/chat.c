// /v1/chat/completions.
#include "server/api/custom_tool.h"
#include "server/api/foreign.h"
#include "server/api/openai/openai.h"

static const foreign_field PLAIN_ONLY[] = {
    {"echo", "a reply holds only the new text", 0, 0},
    {"add_special_tokens", "a prompt has those that the model and its template ask for", 0, 0},
    {0}};

static bool read_chat(completion *k, wf_field body) {
    const wf_field modalities = wf_field_member(body, "modalities");
    TRY(wf_expect_array(modalities));
    for (size_t i = 0; i < json_array_size(modalities.json); i++) {
        int unused = 0;
        TRY(wf_read_choice(wf_field_item(modalities, i), NAMES("text"), &unused));
    }
    return refuse_foreign(body, PLAIN_ONLY) &&
           translate_custom_tools(&k->custom_tools, k->call->service, body);
}

// Those of the tokens that have not been reported yet.
static json_t *take_logprobs(completion *k, size_t index) {
    const weft_model *model = k->call->service->model;
    const weft_reply *ch = reply_choice(k->reply, index);
    size_t *n_scored = &k->cursors[index].n_scored;
    if (!ch->has_logprobs || (k->streams && *n_scored == ch->n_tokens)) return json_null();
    json_t *content = describe_logprobs(model, reply_scores(k->reply, index, false), *n_scored, ch->n_tokens);
    *n_scored = ch->n_tokens;
    return json_pack("{s:o, s:n}", "content", content, "refusal");
}

static bool is_custom(const completion *k, const weft_call *made) {
    return json_object_get(k->custom_tools, made->name);
}

static json_t *describe_call(const completion *k, const weft_call *made, bool is_whole) {
    if (is_custom(k, made))
        return json_pack("{s:s, s:s, s:{s:s, s:o}}", "id", made->id, "type", "custom", "custom", "name",
                         made->name, "input",
                         is_whole ? custom_tool_input(made->arguments, made->n_argument_bytes, &(size_t){0})
                                  : json_string(""));
    return json_pack("{s:s, s:s, s:{s:s, s:s%}}", "id", made->id, "type", "function", "function", "name",
                     made->name, "arguments", made->arguments, is_whole ? made->n_argument_bytes : 0);
}

static json_t *describe_whole(completion *k, size_t index) {
    const weft_reply *ch = reply_choice(k->reply, index);
    const bool has_content = ch->n_text_bytes || ch->n_calls == 0;
    json_t *message =
        json_pack("{s:s, s:o, s:n}", "role", "assistant", "content",
                  has_content ? json_stringn(ch->text, ch->n_text_bytes) : json_null(), "refusal");
    if (ch->n_reasoning_bytes)
        message = json_with(message, "reasoning_content", json_stringn(ch->reasoning, ch->n_reasoning_bytes));
    if (ch->n_calls) {
        json_t *calls = json_array();
        for (const weft_call *made = ch->calls; made < ch->calls + ch->n_calls; made++)
            calls = json_appended(calls, describe_call(k, made, true));
        message = json_with(message, "tool_calls", calls);
    }
    return json_pack("{s:o, s:o}", "message", message, "logprobs", take_logprobs(k, index));
}

// Takes over `members`.
static json_t *call_delta(size_t index, json_t *members) {
    return json_pack("{s:[o]}", "tool_calls", json_with(members, "index", json_integer((json_int_t)index)));
}

static json_t *describe_arguments(completion *k, const weft_call *made, const weft_event *e) {
    if (!is_custom(k, made)) return json_pack("{s:{s:s%}}", "function", "arguments", e->text, e->n_bytes);
    return json_pack(
        "{s:{s:o}}", "custom", "input",
        custom_tool_input(made->arguments, made->n_argument_bytes, &k->cursors[e->reply].input_offset));
}

static json_t *describe_delta(completion *k, const weft_event *e) {
    const weft_reply *ch = reply_choice(k->reply, e->reply);
    switch (e->kind) {
    case WEFT_EVENT_TEXT: return json_pack("{s:s%}", "content", e->text, e->n_bytes);
    case WEFT_EVENT_REASONING: return json_pack("{s:s%}", "reasoning_content", e->text, e->n_bytes);
    case WEFT_EVENT_CALL:
        k->cursors[e->reply].input_offset = 0;
        return call_delta(e->call, describe_call(k, &ch->calls[e->call], false));
    case WEFT_EVENT_ARGUMENTS: return call_delta(e->call, describe_arguments(k, &ch->calls[e->call], e));
    case WEFT_EVENT_FINISH:
        // Joined, the deltas are the whole message, whose content is then empty and not null.
        if (ch->n_text_bytes == 0 && ch->n_calls == 0) return json_pack("{s:s}", "content", "");
        return json_object();
    default: return json_object();
    }
}

// It has a chunk of its own, since OpenAI's Python client counts the first chunk's logprobs twice.
static json_t *describe_role(void) {
    return json_pack("{s:{s:s, s:n}, s:n}", "delta", "role", "assistant", "content", "logprobs");
}

static json_t *describe_event(completion *k, const weft_event *e) {
    json_t *delta = describe_delta(k, e);
    return json_pack("{s:o, s:o}", "delta", delta, "logprobs", take_logprobs(k, e->reply));
}

bool handle_chat_completion(call *c) {
    static const char *const OWN[] = {COMPLETION_FIELDS, "modalities", NULL};
    static const completion_kind CHAT = {.id_prefix = "chatcmpl-",
                                         .object = "chat.completion",
                                         .chunk_object = "chat.completion.chunk",
                                         .prompt_field = "messages",
                                         .own_fields = OWN,
                                         .read = read_chat,
                                         .describe_whole = describe_whole,
                                         .describe_event = describe_event,
                                         .describe_opening = describe_role};
    return run_completion(c, &CHAT);
}
