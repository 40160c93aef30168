// /api/chat, and /api/generate with its three kinds of prompt: a turn of a chat, a plain text, or a gap to
// fill.
#include "server/api/llama/llama.h"
#include "server/api/ollama/ollama.h"

static bool chat(ollama_reply *r, call *c) {
    const wf_field messages = wf_field_member(body_of(c), "messages");
    TRY(wf_expect_array(messages) && ollama_take(&r->model, c, json_array_size(messages.json) == 0));
    if (json_array_size(messages.json) == 0) return ollama_answer_empty(r, c);
    translation *t = &r->request;
    return ollama_translate_options(t, c, "messages") && ollama_translate_messages(t, messages) &&
           ollama_run_chat(t) && ollama_answer(r);
}

static bool fill_gap(translation *t, wf_field prefix, wf_field suffix) {
    json_t *body =
        json_pack("{s:o, s:O}", "input_prefix", prefix.json ? json_incref(prefix.json) : json_string(""),
                  "input_suffix", suffix.json);
    if (!body) return fail_memory(prefix.error);
    wf_prompts all;
    const bool has_started =
        llama_lay_out_infill(&all, t->call, wf_field_root(body, prefix.error), 0, &(bool){false}) &&
        translation_run_prompt(t, &(weft_input){.tokens = all.tokens.data, .n_tokens = all.n_tokens});
    wf_prompts_free(&all);
    json_decref(body);
    return has_started;
}

// Without a template, a conversation is its texts one after another.
static bool run_plain(translation *t, const json_t *turns) {
    wf_held_text all = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < json_array_size(turns); i++) {
        const json_t *text = json_object_get(json_array_get(turns, i), "content");
        fits = wf_held_add(&all, json_string_value(text), json_string_length(text), NULL) == WEFT_OK;
    }
    const bool has_started =
        fits ? translation_run_prompt(t, &(weft_input){.bytes = all.bytes, .n_bytes = all.n_bytes})
             : fail_memory(&t->call->error.cause);
    free(all.bytes);
    return has_started;
}

// A new system text takes the place of the one that the context has.
static bool add_turn(json_t *turns, wf_field system, wf_field prompt) {
    const wf_field first = wf_field_item(wf_field_root(turns, prompt.error), 0);
    if (json_string_length(system.json)) {
        if (wf_field_is(wf_field_member(first, "role"), "system")) (void)json_array_remove(turns, 0);
        if (json_array_insert_new(turns, 0,
                                  json_pack("{s:s, s:O}", "role", "system", "content", system.json)))
            return fail_memory(prompt.error);
    }
    return json_array_append_new(turns, json_pack("{s:s, s:O}", "role", "user", "content", prompt.json)) ==
               0 ||
           fail_memory(prompt.error);
}

// Of all Go templates, only the one that adds nothing is understood.
static bool adds_nothing(const json_t *go_template) {
    const char *text = json_string_value(go_template);
    return text && wf_is_named(text, NAMES("{{ .Prompt }}", "{{.Prompt}}"));
}

static bool run_turn(ollama_reply *r, wf_field body) {
    translation *t = &r->request;
    const service *s = t->call->service;
    const wf_field system = wf_field_member(body, "system"), own = wf_field_member(body, "template");
    const json_t *stored = json_object_get(s->details, "template");
    if (json_string_length(own.json) && !adds_nothing(own.json))
        return refuse_field(own, "is not supported; write the whole prompt yourself, and set 'raw'");
    TRY(ollama_unpack_context(&r->turns, wf_field_member(body, "context")));
    TRY(add_turn(r->turns, system, wf_field_member(body, "prompt")));
    const bool has_none = adds_nothing(own.json) || adds_nothing(stored) || (!stored && !s->chat_template);
    if (has_none && json_string_length(system.json))
        return refuse_field(system,
                            "has no place, since there is no chat template; make it part of the prompt");
    if (has_none) return run_plain(t, r->turns);
    return ollama_translate_messages(t, wf_field_named(r->turns, "context", body.error)) &&
           ollama_run_chat(t);
}

static bool generate(ollama_reply *r, call *c) {
    const wf_field body = body_of(c), prompt = wf_field_member(body, "prompt"),
                   suffix = wf_field_member(body, "suffix");
    weft_input text = {0};
    bool is_raw = false;
    for (const char *const *name = NAMES("suffix", "system", "template"); *name; name++)
        TRY(wf_read_bytes(wf_field_member(body, *name), &(const char *){NULL}, &(size_t){0}));
    TRY(wf_read_bytes(prompt, &text.bytes, &text.n_bytes) &&
        wf_read_bool(wf_field_member(body, "raw"), &is_raw));
    const bool has_gap = json_string_length(suffix.json), is_empty = text.n_bytes == 0 && !has_gap;
    TRY(ollama_take(&r->model, c, is_empty));
    if (is_empty) return ollama_answer_empty(r, c);

    translation *t = &r->request;
    TRY(ollama_translate_options(t, c, "prompt"));
    if (!is_raw && !has_gap) return run_turn(r, body) && ollama_answer(r);
    for (const char *const *name = NAMES("system", "template", "context"); *name; name++) {
        const wf_field given = wf_field_member(body, *name);
        if (json_string_length(given.json) || json_array_size(given.json))
            return refuse_field(given, "has no place beside '%s'", has_gap ? "suffix" : "raw");
    }
    return (has_gap ? fill_gap(t, prompt, suffix) : translation_run_prompt(t, &text)) && ollama_answer(r);
}

static bool handle(call *c, bool is_chat) {
    ollama_reply r = {.is_chat = is_chat, .streams = true};
    const bool is_answered = wf_read_bool(wf_field_member(body_of(c), "stream"), &r.streams) &&
                             (is_chat ? chat(&r, c) : generate(&r, c));
    translation_free(&r.request);
    json_decref(r.turns);
    return is_answered;
}

bool ollama_chat(call *c) { return handle(c, true); }
bool ollama_generate(call *c) { return handle(c, false); }
