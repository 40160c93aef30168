// The options and the messages of /api/chat and /api/generate, in the inner request's terms.
#include "server/api/foreign.h"
#include "server/api/ollama/ollama.h"

#include <ctype.h>

// clang-format off
static const char *const OWN_FIELDS[] = {
    "options", "keep_alive", "truncate", "shift", "think", "format", "tools", "messages",
    "prompt", "suffix", "system", "template", "context", "raw", NULL};

// Those that size Ollama's runner or its window, those that only tune a step that is refused, and the
// fields that are no options.
static const char *const IGNORED_OPTIONS[] = {
    "num_ctx", "num_keep", "num_batch", "num_gpu", "main_gpu", "num_thread", "numa", "low_vram", "f16_kv",
    "use_mmap", "use_mlock", "logits_all", "vocab_only", "embedding_only", "draft_num_predict",
    "mirostat_tau", "mirostat_eta", "penalize_newline",
    "n", "n_cmpl", "echo", "messages", "prompt", "system", "reasoning_format", NULL};
// clang-format on

// Options

static bool translate_think(translation *t, wf_field think) {
    if (!think.json || json_is_boolean(think.json)) return translate_field(t, "think", think);
    static const char *const LEVELS[] = {"low", "medium", "high", "high"};
    int level = 0;
    return wf_read_choice(think, NAMES("low", "medium", "high", "max"), &level) &&
           translate_value(t, "think", json_string(LEVELS[level]), think);
}

static bool translate_tools(translation *t, wf_field tools) {
    TRY(wf_expect_array(tools));
    for (size_t i = 0; i < json_array_size(tools.json); i++) {
        const wf_field function = wf_field_member(wf_field_item(tools, i), "function");
        const wf_field name = wf_field_member(function, "name");
        const char *text = "";
        TRY(wf_require_field(name) && wf_read_string(name, &text));
        TRY(add_tool(t, text, function, wf_field_member(function, "parameters")));
    }
    return true;
}

bool ollama_translate_options(translation *t, call *c, const char *messages_field) {
    const wf_field body = body_of(c), options = wf_field_member(body, "options");
    const wf_field format = wf_field_member(body, "format");
    TRY(translation_start(t, c, OWN_FIELDS, messages_field) && wf_expect_object(options));
    for (void *at = json_object_iter(options.json); at; at = json_object_iter_next(options.json, at)) {
        const char *name = json_object_iter_key(at);
        if (!wf_is_named(name, IGNORED_OPTIONS))
            TRY(translate_field(t, name, wf_field_member(options, name)));
    }
    if (!wf_field_is(format, "")) TRY(translate_field(t, "format", format));
    TRY(translate_think(t, wf_field_member(body, "think")) &&
        translate_tools(t, wf_field_member(body, "tools")));
    return adopt_foreign(wf_field_root(t->fields, body.error));
}

// Messages

// Ids are optional here, and many templates need them.
static bool translate_call(json_t *calls, wf_field given, size_t message) {
    const wf_field function = wf_field_member(given, "function"), name = wf_field_member(function, "name");
    const char *id = "";
    TRY(wf_require_field(name) && wf_read_string(wf_field_member(given, "id"), &id));
    json_t *arguments = wf_field_member(function, "arguments").json;
    json_t *inner =
        json_pack("{s:o, s:s, s:{s:O, s:o}}", "id",
                  *id ? json_string(id) : json_sprintf("call_%zu_%zu", message, json_array_size(calls)),
                  "type", "function", "function", "name", name.json, "arguments",
                  arguments ? json_incref(arguments) : json_object());
    return json_array_append_new(calls, inner) == 0 || fail_memory(given.error);
}

// Takes the call that a result answers out of those that are `open`: by its id, its name, or else the first.
static json_t *take_call_id(json_t *open, wf_field result) {
    json_t *id = wf_field_member(result, "tool_call_id").json,
           *name = wf_field_member(result, "tool_name").json;
    size_t best = 0;
    for (size_t i = json_array_size(open); i-- > 0;)
        if (json_equal(name, json_object_get(json_object_get(json_array_get(open, i), "function"), "name")))
            best = i;
    for (size_t i = json_array_size(open); i-- > 0;)
        if (json_equal(id, json_object_get(json_array_get(open, i), "id"))) best = i;
    json_t *found =
        json_incref(json_array_size(open) ? json_object_get(json_array_get(open, best), "id") : id);
    (void)json_array_remove(open, best);
    return found;
}

static bool translate_calls(json_t *inner, json_t *open, wf_field calls, size_t message) {
    TRY(wf_expect_array(calls) && wf_limit_items(calls, WF_MAX_TOOLS));
    if (json_array_size(calls.json) == 0) return true;
    json_array_clear(open);
    for (size_t i = 0; i < json_array_size(calls.json); i++)
        TRY(translate_call(open, wf_field_item(calls, i), message));
    return json_object_set_new(inner, "tool_calls", json_deep_copy(open)) == 0 || fail_memory(calls.error);
}

static bool translate_message(translation *t, json_t *open, wf_field message) {
    static const foreign_field UNSUPPORTED[] = {{"images", "only text can be read", 0, 0}, {0}};
    const wf_field role = wf_field_member(message, "role"), thinking = wf_field_member(message, "thinking");
    const char *given = "", *thoughts = "";
    size_t n_thought_bytes = 0;
    TRY(wf_expect_object(message) && refuse_foreign(message, UNSUPPORTED));
    TRY(wf_require_field(role) && wf_read_string(role, &given));
    TRY(wf_read_bytes(thinking, &thoughts, &n_thought_bytes));
    char lower[32] = "";
    for (size_t i = 0; given[i] && i + 1 < sizeof lower; i++) lower[i] = (char)tolower((uint8_t)given[i]);
    json_t *content = wf_field_member(message, "content").json;
    json_t *inner = json_pack("{s:o, s:o, s:O*, s:o*}", "role", wf_json_text(lower), "content",
                              content ? json_incref(content) : json_string(""), "reasoning_content",
                              n_thought_bytes ? thinking.json : NULL, "tool_call_id",
                              strcmp(lower, "tool") == 0 ? take_call_id(open, message) : NULL);
    const size_t index = json_array_size(t->messages);
    if (json_array_append_new(t->messages, inner) != 0) return fail_memory(message.error);
    return translate_calls(inner, open, wf_field_member(message, "tool_calls"), index);
}

bool ollama_translate_messages(translation *t, wf_field messages) {
    TRY(wf_limit_items(messages, WF_MAX_MESSAGES));
    json_t *open = json_array();
    bool is_read = open || fail_memory(messages.error);
    for (size_t i = 0; is_read && i < json_array_size(messages.json); i++)
        is_read = translate_message(t, open, wf_field_item(messages, i));
    json_decref(open);
    return is_read;
}

// Truncation

static bool has_role(const json_t *messages, size_t index, const char *role) {
    return strcmp(json_string_value(json_object_get(json_array_get(messages, index), "role")), role) == 0;
}

// Keeps the system messages, and all from the first of the user's at or after `first`.
static bool keep_from(translation *t, json_t *all, size_t first) {
    while (first > 0 && !has_role(all, first, "user")) first++;
    json_array_clear(t->messages);
    for (size_t i = 0; i < json_array_size(all); i++)
        if ((i >= first || has_role(all, i, "system")) &&
            json_array_append(t->messages, json_array_get(all, i)))
            return fail_memory(&t->call->error.cause);
    return true;
}

// As few as leave space for the reply, and never the last.
static bool drop_old_turns(translation *t, json_t *all) {
    const size_t n_context = t->call->service->n_context;
    size_t max_tokens = SIZE_MAX, low = 0, high = 0, n_tokens = 0;
    TRY(wf_read_limit(wf_field_at(body_of(t->call), "options.num_predict"), &max_tokens));
    for (size_t i = 0; i < json_array_size(all); i++)
        if (has_role(all, i, "user")) high = i;
    // The whole comes first: it mostly fits, and an error in it has the client's own indices.
    for (size_t middle = 0; low < high; middle = (low + high) / 2) {
        TRY(keep_from(t, all, middle) && translation_count(t, &n_tokens));
        if (n_tokens + wf_min(max_tokens, n_context / 4) <= n_context)
            high = middle;
        else
            low = middle + 1;
    }
    return keep_from(t, all, low);
}

// Ollama drops old turns by default, and says nothing.
bool ollama_run_chat(translation *t) {
    call *c = t->call;
    bool truncates = false;
    TRY(wf_read_bool(wf_field_member(body_of(c), "truncate"), &truncates));
    if (truncates) {
        json_t *all = json_array();
        const bool fits =
            json_array_extend(all, t->messages) == 0 ? drop_old_turns(t, all) : fail_memory(&c->error.cause);
        json_decref(all);
        TRY(fits);
    }
    if (translation_run(t)) return true;
    if (c->error.cause.n_context && !truncates && json_array_size(t->messages) > 2)
        error_advise(&c->error, ", or have the oldest turns dropped by \"truncate\": true");
    return false;
}
