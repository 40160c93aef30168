// /v1/completions, which continues plain prompts.
#include "server/api/openai/openai.h"
#include "text/utf8.h"

#include <stdio.h>

// The columns of `logprobs`. Any of them turns NULL when memory runs out.
typedef struct {
    const weft_model *model;
    json_t *tokens, *logprobs, *tops, *offsets;
} score_table;

static bool read_completion(completion *k, wf_field body) {
    const wf_field suffix = wf_field_member(body, "suffix");
    if (suffix.json && !wf_field_is(suffix, ""))
        return refuse_field(suffix, "is not supported here; use /infill");
    return wf_read_bool(wf_field_member(body, "echo"), &k->echoes);
}

static size_t count_characters(const char *text, size_t n_bytes) {
    size_t n = 0;
    for (size_t i = 0; i < n_bytes; i++) n += ((uint8_t)text[i] & 0xC0) != 0x80;
    return n;
}

static size_t token_characters(const weft_model *model, weft_token token) {
    size_t n_bytes = 0;
    const char *text = weft_token_text(model, token, &n_bytes);
    return count_characters(text, n_bytes);
}

// A token that is not whole characters is named as OpenAI does it, as in bytes:\xf0\x9f.
static json_t *name_token(const weft_model *model, weft_token token) {
    size_t n_bytes = 0;
    const char *text = weft_token_text(model, token, &n_bytes);
    if (wf_utf8_valid_prefix(text, n_bytes) == n_bytes) return json_stringn(text, n_bytes);
    char *name = malloc(sizeof "bytes:" + 4 * n_bytes);
    if (!name) return NULL;
    char *end = stpcpy(name, "bytes:");
    for (size_t i = 0; i < n_bytes; i++) end += snprintf(end, sizeof "\\xff", "\\x%02x", (uint8_t)text[i]);
    json_t *json = json_string(name);
    free(name);
    return json;
}

// Of two tokens with one name, the first stays.
static json_t *with_score(json_t *top, const weft_model *model, weft_logprob t) {
    json_t *name = name_token(model, t.token);
    const char *key = json_string_value(name);
    const size_t n_bytes = json_string_length(name);
    if (!key || !json_object_getn(top, key, n_bytes))
        top = json_unless_failed(top, json_object_setn_new(top, key, n_bytes, json_from_logprob(t.logprob)));
    json_decref(name);
    return top;
}

// `s` is NULL for a prompt's first token, which has no probability.
static void add_row(score_table *t, weft_token token, const token_scores *s, size_t offset) {
    json_t *top = s ? json_object() : json_null();
    for (size_t i = 0; s && i <= s->n_top; i++)
        top = with_score(top, t->model, i < s->n_top ? s->top[i] : s->picked);
    t->tokens = json_appended(t->tokens, name_token(t->model, token));
    t->logprobs = json_appended(t->logprobs, s ? json_from_logprob(s->picked.logprob) : json_null());
    t->tops = json_appended(t->tops, top);
    t->offsets = json_appended(t->offsets, json_integer((json_int_t)offset));
}

// Offsets count back from the prompt's end, since tokenizing may have put BOS and a space before it.
static void add_prompt_rows(score_table *t, const weft_reply *ch, const token_scores *scores,
                            size_t n_characters) {
    size_t n_left = 0;
    for (size_t i = 0; i < ch->usage.n_prompt; i++) n_left += token_characters(t->model, ch->prompt[i]);
    for (size_t i = 0; i < ch->usage.n_prompt; i++) {
        const size_t offset = i ? n_characters - wf_min(n_left, n_characters) : 0;
        add_row(t, ch->prompt[i], i ? &scores[i - 1] : NULL, offset);
        n_left -= token_characters(t->model, ch->prompt[i]);
    }
}

// Those of the tokens that have not been reported yet.
static json_t *take_logprobs(completion *k, size_t index, bool with_prompt) {
    const weft_reply *ch = reply_choice(k->reply, index);
    if (!ch->has_logprobs) return json_null();
    choice_cursor *at = &k->cursors[index];
    score_table t = {k->call->service->model, json_array(), json_array(), json_array(), json_array()};
    if (with_prompt) add_prompt_rows(&t, ch, reply_scores(k->reply, index, true), at->n_characters);
    for (; at->n_scored < ch->n_tokens; at->n_scored++) {
        const weft_token token = ch->tokens[at->n_scored];
        add_row(&t, token, &reply_scores(k->reply, index, false)[at->n_scored], at->n_characters);
        if (!weft_token_is_control(t.model, token)) at->n_characters += token_characters(t.model, token);
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "tokens", t.tokens, "token_logprobs", t.logprobs, "top_logprobs",
                     t.tops, "text_offset", t.offsets);
}

// As it was sent, or else spelled from its tokens.
static json_t *prompt_text(const completion *k, size_t index) {
    json_t *given = json_object_get(k->call->body, "prompt");
    if (wf_has_several_prompts(given)) given = json_array_get(given, reply_prompt_index(k->reply, index));
    if (json_is_string(given)) return json_incref(given);
    const weft_reply *ch = reply_choice(k->reply, index);
    char *bytes;
    size_t n_bytes;
    if (weft_detokenize(k->call->service->model, ch->prompt, ch->usage.n_prompt,
                        WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, &bytes, &n_bytes, NULL) != WEFT_OK)
        return NULL;
    json_t *text = wf_json_bytes(bytes, n_bytes);
    weft_free(bytes);
    return text;
}

// The next text of a choice. Its first may start with the prompt.
static json_t *describe_text(completion *k, size_t index, const char *text, size_t n_bytes) {
    choice_cursor *at = &k->cursors[index];
    json_t *prompt = at->has_begun ? json_string("") : prompt_text(k, index);
    if (!prompt) return NULL;
    const bool echoes = k->echoes && !at->has_begun;
    at->has_begun = true;
    at->n_characters += count_characters(json_string_value(prompt), json_string_length(prompt));
    json_t *members =
        json_pack("{s:s%+%, s:o}", "text", json_string_value(prompt), echoes ? json_string_length(prompt) : 0,
                  text, n_bytes, "logprobs", take_logprobs(k, index, echoes));
    json_decref(prompt);
    return members;
}

static json_t *describe_whole(completion *k, size_t index) {
    const weft_reply *ch = reply_choice(k->reply, index);
    return describe_text(k, index, ch->text, ch->n_text_bytes);
}

static json_t *describe_event(completion *k, const weft_event *e) {
    if (e->kind == WEFT_EVENT_PROGRESS) return json_pack("{s:s, s:n}", "text", "", "logprobs");
    return describe_text(k, e->reply, e->text, e->n_bytes);
}

bool handle_completion(call *c) {
    static const char *const OWN[] = {COMPLETION_FIELDS, "suffix", NULL};
    static const completion_kind PLAIN = {.id_prefix = "cmpl-",
                                          .object = "text_completion",
                                          .chunk_object = "text_completion",
                                          .prompt_field = "prompt",
                                          .own_fields = OWN,
                                          .read = read_completion,
                                          .describe_whole = describe_whole,
                                          .describe_event = describe_event};
    return run_completion(c, &PLAIN);
}
