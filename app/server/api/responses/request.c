#include "server/api/json_build.h"
#include "server/api/responses/responses.h"
#include "server/ask_parts.h"
#include "server/foreign.h"

// Fields that are translated, and hints that change nothing here.
static const char *const OWN_FIELDS[] = {
    "input",      "instructions",   "previous_response_id", "tools",           "tool_choice", "text",
    "reasoning",  "include",        "max_output_tokens",    "store",           "metadata",    "top_logprobs",
    "background", "stream_options", "prompt_cache_key",     "return_progress", "truncation",  NULL};

static const foreign_field UNSUPPORTED[] = {
    {"background", "use 'stream'", 0, 0},
    {"conversation", "use 'previous_response_id'", 0, 0},
    {"prompt", "use 'instructions' and 'input'", 0, 0},
    {"n", "a response has one reply", 1, 1},
    {0},
};

bool response_format_read(translation *t, field text) {
    enum { TEXT, JSON_SCHEMA = 2 };
    const field format = field_member(text, "format");
    int type = TEXT;
    TRY(expect_object(text) && expect_object(format));
    if (format.json) TRY(require_field(field_member(format, "type")));
    TRY(read_choice(field_member(format, "type"), NAMES("text", "json_object", "json_schema"), &type));
    notice_unknown(t->call->service, text, NAMES("format"));
    return type == JSON_SCHEMA ? translate_schema(t, format) : translate_field(t, "response_format", format);
}

static bool read_includes(response_request *r, field body) {
    const field include = field_member(body, "include");
    TRY(expect_array(include));
    for (size_t i = 0; i < json_array_size(include.json); i++) {
        r->includes_reasoning |= field_is(field_item(include, i), "reasoning.encrypted_content");
        r->includes_logprobs |= field_is(field_item(include, i), "message.output_text.logprobs");
    }
    if (!r->includes_logprobs) return true;
    return translate_value(&r->inner, "logprobs", json_true(), include) &&
           translate_field(&r->inner, "top_logprobs", field_member(body, "top_logprobs"));
}

// adopt_foreign has read the effort of reasoning.
bool response_request_read(response_request *r, call *c) {
    const field body = field_root(c->body, &c->error), reasoning = field_member(body, "reasoning");
    translation *t = &r->inner;
    TRY(translation_start(t, c, OWN_FIELDS, "input") && refuse_foreign(body, UNSUPPORTED));
    r->items = json_array();
    r->tools = json_object();
    if (!r->items || !r->tools) return fail_memory(&c->error);
    r->stores = true;
    TRY(read_bool(field_member(body, "store"), &r->stores));
    TRY(read_bool(field_member(body, "stream"), &r->streams));
    TRY(read_bool(field_member(body, "return_progress"), &r->shows_progress));
    int truncation = 0;
    TRY(read_choice(field_member(body, "truncation"), NAMES("disabled", "auto"), &truncation));
    r->truncates = truncation;
    TRY(expect_object(reasoning) && response_format_read(t, field_member(body, "text")));
    TRY(response_tools_read(r, field_member(body, "tools")) && response_items_read(r, body));
    TRY(response_tools_offer(r) && response_tool_choice_read(r, field_member(body, "tool_choice")));
    return translate_field(t, "max_tokens", field_member(body, "max_output_tokens")) &&
           read_includes(r, body);
}

// Truncating

// Without the first `n_dropped`, nor the results of their calls. Instructions stay, and so does the last.
static bool drop_oldest(translation *t, const json_t *all, size_t n_dropped) {
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *message = json_array_get(all, i);
        const field role = field_member(field_root(message, NULL), "role");
        n_dropped += i == n_dropped && field_is(role, "tool");
        if (i >= n_dropped || i + 1 == json_array_size(all) || field_is(role, "system") ||
            field_is(role, "developer"))
            kept = json_appended(kept, json_incref(message));
    }
    if (!kept) return fail_memory(&t->call->error);
    json_decref(t->messages);
    t->messages = kept;
    return true;
}

// A prompt that is too long to count has SIZE_MAX tokens.
static bool measure(translation *t, size_t *n_tokens) {
    *n_tokens = SIZE_MAX;
    const bool is_counted = translation_count(t, n_tokens);
    ask_free(&t->ask);
    t->ask = (ask){0};
    return is_counted || t->call->error.n_context;
}

static bool drop_to_fit(translation *t, const json_t *all, size_t room) {
    size_t too_few = 0, enough = json_array_size(all), n_tokens = 0;
    while (too_few + 1 < enough) {
        const size_t tried = too_few + (enough - too_few) / 2;
        TRY(drop_oldest(t, all, tried) && measure(t, &n_tokens));
        *(n_tokens <= room ? &enough : &too_few) = tried;
    }
    return drop_oldest(t, all, enough);
}

// Up to a quarter of the context is kept for the reply.
static bool truncate_input(translation *t) {
    const size_t n_context = t->call->service->n_context;
    size_t n_tokens = 0, max_tokens = SIZE_MAX;
    TRY(read_limit(field_member(field_root(t->call->body, &t->call->error), "max_output_tokens"),
                   &max_tokens));
    TRY(measure(t, &n_tokens));
    if (n_tokens <= n_context) return true;
    json_t *all = json_incref(t->messages);
    const bool fits = drop_to_fit(t, all, n_context - wf_min(max_tokens, n_context / 4));
    json_decref(all);
    return fits;
}

bool response_request_ask(response_request *r) {
    return (!r->truncates || truncate_input(&r->inner)) && translation_ask(&r->inner);
}

bool response_request_count(response_request *r, size_t *n_tokens) {
    return (!r->truncates || truncate_input(&r->inner)) && translation_count(&r->inner, n_tokens);
}

void response_request_free(response_request *r) {
    translation_free(&r->inner);
    json_decref(r->items);
    json_decref(r->tools);
}
