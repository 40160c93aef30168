// An input is a template. If a zero byte and a request follow, it is a chat template, whose dialect is
// probed. Otherwise it is rendered alone, which is much quicker.
#include "json_graft.h"
#include "text_input.h"

#include "base/size.h"
#include "chat/calls/calls.h"
#include "chat/template/dialect.h"
#include "chat/template/template.h"
#include "text/utf8.h"

enum { TRIAL_STEPS = 30000 };

// clang-format off
static const char VARIABLES[] = JSON(
    {"s": "Hello, wörld", "n": 7, "x": 2.5, "nothing": null, "xs": [3, 1, 2], "d": {"b": 1, "a": [true, null]},
     "people": [{"name": "bo", "age": 30, "at": {"city": "Oslo"}}, {"name": "Al", "age": 25, "tag": 1}],
     "tree": [{"v": 1, "c": [{"v": 2}]}]});
static const char STOCK[] = JSON(
    {"messages": [{"role": "system", "content": [{"type": "text", "text": "a"}, {"type": "refusal"}, "b"]},
                  {"role": "developer", "refusal": "no"}, {"role": "user", "content": "<|im_start|>é"},
                  {"role": "assistant", "content": null, "reasoning": "r", "thinking": "t", "tool_calls": [
                      {"id": "1", "function": {"name": "f", "arguments": "{\"a\": [1.5]}"}},
                      {"id": "2", "name": "g", "arguments": {"b": true}}]},
                  {"role": "tool", "tool_call_id": "2", "content": {"c": 0}},
                  {"role": "function", "function_call": {"name": "f"}}],
     "tools": [{"function": {"name": "f"}}], "documents": [{}], "reasoning_effort": "low",
     "chat_template_kwargs": {"n": 1}, "add_generation_prompt": false, "continue_final_message": true});
// clang-format on

static bool is_utf8(const char *text, size_t n_bytes) {
    return wf_utf8_valid_prefix(text, n_bytes) == n_bytes;
}

static void render_alone(wj_run *r, void *context) {
    const two_texts *input = context;
    const wj_template *template = wj_parse(r, wj_literal(r, input->first));
    const wj_string *text;
    if (input->second) {
        const wf_conversation c = wf_conversation_read(r, &(weft_conversation){.json = input->second});
        wj_set_field(r, c.variables, "messages", wj_of_list(WJ_LIST, c.messages));
        text = wj_render(r, template, c.variables);
    } else {
        text = wj_render(r, template, wj_from_json(r, wj_literal(r, VARIABLES), NULL).dict);
    }
    REQUIRE(is_utf8(text->bytes, text->n_bytes) && r->depth == 0);
}

// Returns whether it has ended within far fewer steps than a user has.
static bool is_quick(two_texts *input) {
    if (!is_utf8(input->first, strlen(input->first))) return true;
    wj_run r = {.max_steps = TRIAL_STEPS, .now = {.tm_mday = 1, .tm_year = 125}};
    const weft_status status = wj_try(&r, render_alone, input);
    if (status != WEFT_OK && *r.error.message) require_refusal(status, &r.error);
    // No step may take much memory, or the limit on steps would not make a refusal quick.
    REQUIRE(r.memory.n_allocated < (1 << 20) + 1024 * wf_min(r.n_steps, r.max_steps));
    wj_run_clear(&r);
    return r.n_steps <= r.max_steps;
}

static wf_prompt render(const weft_template *t, const char *json, bool has_calls_read, size_t max_tokens) {
    wf_prompt p;
    weft_error err;
    const weft_status status = wf_template_render(t, &(weft_conversation){.json = json, .time = 1},
                                                  has_calls_read, max_tokens, &p, &err);
    if (status != WEFT_OK) require_refusal(status, &err);
    REQUIRE((status == WEFT_OK) == (p.text != NULL));
    REQUIRE(!p.text || (is_utf8(p.text, p.n_bytes) && p.text[p.n_bytes] == '\0'));
    free(p.tokens);
    return p;
}

static void chat(const two_texts *input) {
    const vocabulary *v = small_vocabulary();
    weft_template *t;
    weft_error err;
    const weft_status status = wf_template_new(&t, v->metadata, v->tokenizer, input->first, &err);
    if (status != WEFT_OK) {
        require_refusal(status, &err);
        return;
    }
    // A rendering leaves the template as it was.
    const wf_prompt first = render(t, input->second, false, 0),
                    again = render(t, input->second, false, SIZE_MAX);
    REQUIRE(first.n_bytes == again.n_bytes &&
            (!first.text || memcmp(first.text, again.text, first.n_bytes) == 0));
    free(render(t, input->second, true, 0).text);
    free(first.text);
    free(again.text);
    weft_template_free(t);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return graft_json(data, size, max_size, seed, STOCK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    two_texts input = split_input(data, size);
    if (is_quick(&input) && input.second) chat(&input);
    free_texts(input);
    return 0;
}
