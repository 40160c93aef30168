#include "cli/commands/chat/prompt.h"

#include "cli/load.h"
#include "cli/terminal/terminal.h"
#include "format/json/json.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

// Takes over `messages`.
static weft_status render(const chat_prompter *p, json_t *messages, char **text, weft_token **tokens,
                          size_t *n_tokens, weft_error *err) {
    json_t *request = json_pack("{s:o, s:O}", "messages", messages, "chat_template_kwargs", p->variables);
    char *json = wf_json_dump(request, JSON_COMPACT);
    json_decref(request);
    if (!json) return wf_fail_memory(err, "writing the prompt");
    const weft_conversation conversation = {.size = sizeof conversation, .json = json, .time = p->time};
    const weft_status status =
        weft_template_render(p->template, &conversation, text, NULL, tokens, n_tokens, err);
    free(json);
    return status == WEFT_BAD_ARGUMENT ? WEFT_UNSUPPORTED : status; // the command line is not at fault
}

weft_status chat_render(const chat_prompter *p, const chat_history *h, char **text, weft_token **tokens,
                        size_t *n_tokens, weft_error *err) {
    return render(p, history_seen(h), text, tokens, n_tokens, err);
}

weft_status prompter_read_flags(chat_prompter *p, const settings *s, weft_error *err) {
    const char *text = s->template_kwargs ? s->template_kwargs : "{}";
    WF_TRY(wf_json_parse(&p->variables, text, strlen(text), 0, "--chat-template-kwargs", err));
    if (!json_is_object(p->variables)) return usage_error(err, "--chat-template-kwargs must be an object");
    if (s->reasoning == REASONING_ON && s->reasoning_budget == 0)
        return usage_error(err, "--reasoning on contradicts --reasoning-budget 0");
    return WEFT_OK;
}

static weft_status switch_reasoning(chat_prompter *p, bool is_on, weft_error *err) {
    const bool is_set = json_object_set_new(p->variables, "enable_thinking", json_boolean(is_on)) == 0 &&
                        json_object_set_new(p->variables, "thinking", json_boolean(is_on)) == 0;
    return is_set ? WEFT_OK : wf_fail_memory(err, "writing the prompt");
}

// NULL if it fails, which the first real turn will explain.
static char *trial_prompt(const chat_prompter *p) {
    char *text = NULL;
    render(p, json_pack("[{s:s, s:s}]", "role", "user", "content", "?"), &text, NULL, NULL, NULL);
    return text;
}

// Many templates have no such switch, and the flag must not seem to work on them.
static weft_status choose_reasoning(chat_prompter *p, bool is_on, weft_error *err) {
    WF_TRY(switch_reasoning(p, !is_on, err));
    char *other = trial_prompt(p);
    const weft_status status = switch_reasoning(p, is_on, err);
    char *chosen = trial_prompt(p);
    if (status == WEFT_OK && other && chosen && strcmp(other, chosen) == 0)
        note("the chat template has no switch to turn reasoning %s", is_on ? "on" : "off");
    weft_free(other);
    weft_free(chosen);
    return status;
}

weft_status prompter_open(chat_prompter *p, const weft_model *model, const settings *s, weft_error *err) {
    p->time = getenv("SOURCE_DATE_EPOCH") ? 0 : time(NULL);
    WF_TRY(open_template(&p->template, model, s, err));
    if (s->reasoning == REASONING_AUTO && s->reasoning_budget != 0) return WEFT_OK;
    return choose_reasoning(p, s->reasoning == REASONING_ON, err);
}

void prompter_close(chat_prompter *p) {
    weft_template_free(p->template);
    json_decref(p->variables);
}
