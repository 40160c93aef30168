#include "server/api/foreign.h"
#include "server/api/json_build.h"
#include "server/api/responses/responses.h"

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

bool response_format_read(translation *t, wf_field text) {
    enum { TEXT, JSON_SCHEMA = 2 };
    const wf_field format = wf_field_member(text, "format");
    int type = TEXT;
    TRY(wf_expect_object(text) && wf_expect_object(format));
    if (format.json) TRY(wf_require_field(wf_field_member(format, "type")));
    TRY(wf_read_choice(wf_field_member(format, "type"), NAMES("text", "json_object", "json_schema"), &type));
    notice_unknown(t->call->service, text, NAMES("format"), NULL);
    return type == JSON_SCHEMA ? translate_schema(t, format) : translate_field(t, "response_format", format);
}

static bool read_includes(response_request *r, wf_field body) {
    const wf_field include = wf_field_member(body, "include");
    TRY(wf_expect_array(include));
    for (size_t i = 0; i < json_array_size(include.json); i++) {
        r->includes_reasoning |= wf_field_is(wf_field_item(include, i), "reasoning.encrypted_content");
        r->includes_logprobs |= wf_field_is(wf_field_item(include, i), "message.output_text.logprobs");
    }
    if (!r->includes_logprobs) return true;
    return translate_value(&r->inner, "logprobs", json_true(), include) &&
           translate_field(&r->inner, "top_logprobs", wf_field_member(body, "top_logprobs"));
}

// adopt_foreign has read the effort of reasoning.
bool response_request_read(response_request *r, call *c) {
    const wf_field body = body_of(c), reasoning = wf_field_member(body, "reasoning");
    translation *t = &r->inner;
    TRY(translation_start(t, c, OWN_FIELDS, "input") && refuse_foreign(body, UNSUPPORTED));
    r->items = json_array();
    r->tools = json_object();
    if (!r->items || !r->tools) return fail_memory(&c->error.cause);
    r->stores = true;
    TRY(wf_read_bool(wf_field_member(body, "store"), &r->stores));
    TRY(wf_read_bool(wf_field_member(body, "stream"), &r->streams));
    TRY(wf_read_bool(wf_field_member(body, "return_progress"), &r->shows_progress));
    int truncation = 0;
    TRY(wf_read_choice(wf_field_member(body, "truncation"), NAMES("disabled", "auto"), &truncation));
    r->truncates = truncation;
    TRY(wf_expect_object(reasoning) && response_format_read(t, wf_field_member(body, "text")));
    TRY(response_tools_read(r, wf_field_member(body, "tools")) && response_items_read(r, body));
    TRY(response_tools_offer(r) && response_tool_choice_read(r, wf_field_member(body, "tool_choice")));
    return translate_field(t, "max_tokens", wf_field_member(body, "max_output_tokens")) &&
           read_includes(r, body);
}

// Truncating

// Without the first `n_dropped`, nor the results of their calls. Instructions stay, and so does the last.
static bool drop_oldest(translation *t, const json_t *all, size_t n_dropped) {
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *message = json_array_get(all, i);
        const wf_field role = wf_field_member(wf_field_root(message, NULL), "role");
        n_dropped += i == n_dropped && wf_field_is(role, "tool");
        if (i >= n_dropped || i + 1 == json_array_size(all) || wf_field_is(role, "system") ||
            wf_field_is(role, "developer"))
            kept = json_appended(kept, json_incref(message));
    }
    if (!kept) return fail_memory(&t->call->error.cause);
    json_decref(t->messages);
    t->messages = kept;
    return true;
}

static bool drop_to_fit(translation *t, const json_t *all, size_t most) {
    size_t too_few = 0, enough = json_array_size(all), n_tokens = 0;
    while (too_few + 1 < enough) {
        const size_t tried = too_few + (enough - too_few) / 2;
        TRY(drop_oldest(t, all, tried) && translation_count(t, &n_tokens));
        *(n_tokens <= most ? &enough : &too_few) = tried;
    }
    return drop_oldest(t, all, enough);
}

// Up to a quarter of the context is kept for the reply.
static bool truncate_input(translation *t) {
    const size_t n_context = t->call->service->n_context;
    size_t n_tokens = 0, max_tokens = SIZE_MAX;
    TRY(wf_read_limit(wf_field_member(body_of(t->call), "max_output_tokens"), &max_tokens));
    TRY(translation_count(t, &n_tokens));
    if (n_tokens <= n_context) return true;
    json_t *all = json_incref(t->messages);
    const bool fits = drop_to_fit(t, all, n_context - wf_min(max_tokens, n_context / 4));
    json_decref(all);
    return fits;
}

bool response_request_run(response_request *r) {
    return (!r->truncates || truncate_input(&r->inner)) && translation_run(&r->inner);
}

bool response_request_count(response_request *r, size_t *n_tokens) {
    return (!r->truncates || truncate_input(&r->inner)) && translation_count(&r->inner, n_tokens);
}

void response_request_free(response_request *r) {
    translation_free(&r->inner);
    json_decref(r->items);
    json_decref(r->tools);
}
