#include "chat/calls/syntax.h"
#include "chat/template/steps.h"
#include "chat/template/tags.h"
#include "text/reasoning.h"

// Shows where the final message ends in the prompt, and by its space whether the template trims it.
#define END_TAG "CONTINUE_FINAL_MESSAGE_TAG"

// Many templates pass over a role that they do not know, so a mistyped one would lose its message.
static void check_roles(wj_run *r, const wf_dialect *d, const wj_list *messages) {
    for (size_t i = 0; i < messages->n && !d->takes_any_role; i++) {
        const wj_dict *message = wj_at(messages, i).dict;
        const wj_string *role = wf_text_in(r, message, "role");
        if (wf_role_of(r, message) == WF_ROLE_OTHER && !wf_dialect_names(r, d, role))
            wj_fail(r, "'messages[%zu].role' is '%.*s', which it does not know", i, WJ_SHOW(role));
    }
}

// The text of a message that is continued.
typedef struct {
    wj_string *text;
    wf_thought_markers thought; // if it starts with reasoning
    bool is_withheld;           // from the template, which would mangle it
} prefill;

static bool ends_with(wj_run *r, const wj_string *text, const wj_string *end) {
    return end->n_bytes <= text->n_bytes && wj_has_at(r, text, text->n_bytes - end->n_bytes, end);
}

static prefill tag_prefill(wj_run *r, wj_dict *last) {
    prefill p = {.text = wf_text_in(r, last, "content")};
    const wj_string *words = wj_strip(r, p.text, NULL, WJ_LEFT);
    if (wf_role_of(r, last) == WF_ROLE_ASSISTANT && wf_text_in(r, last, "reasoning_content")->n_bytes == 0)
        p.thought = wf_thought_opened_by(words->bytes, words->n_bytes);
    p.is_withheld = words->n_bytes == 0 ||
                    (p.thought.open && wj_find(r, words, wj_literal(r, p.thought.close), 0) == WJ_NOWHERE);
    wj_string *tag = wj_literal(r, END_TAG " ");
    wf_set_text(r, last, "content", p.is_withheld ? tag : wj_concatenate(r, p.text, tag));
    return p;
}

static wj_string *without_final(wj_run *r, wj_string *text, const char *marker) {
    const wj_string *words = wj_strip(r, text, NULL, WJ_RIGHT);
    if (!ends_with(r, words, wj_literal(r, marker))) return text;
    return wj_substring(r, words, 0, words->n_bytes - strlen(marker));
}

// `start` may end in the template's own, empty reasoning, which the message's replaces. The opening marker
// may have to be a control token.
static wj_string *with_reasoning(wj_run *r, wj_string *start, const wj_string *text,
                                 const wf_thought_markers *m) {
    wj_builder b = {0};
    wj_add(r, &b, without_final(r, without_final(r, start, m->close), m->open));
    wj_add_text(r, &b, m->open);
    wj_add_part(r, &b, text, strlen(m->open), text->n_bytes);
    return wj_built(r, &b);
}

static wj_string *cut_at_tag(wj_run *r, const wj_string *prompt, const prefill *p) {
    const size_t at = wj_find_last(r, prompt, wj_literal(r, END_TAG), prompt->n_bytes);
    if (at == WJ_NOWHERE)
        wj_fail(r, "the final message cannot be continued, because the template leaves it out");
    wj_string *start = wj_substring(r, prompt, 0, at);
    const wj_string *words = wj_strip(r, p->text, NULL, WJ_LEFT);
    if (p->is_withheld) return p->thought.open ? with_reasoning(r, start, words, &p->thought) : start;
    if (p->thought.open && ends_with(r, start, words))
        start = with_reasoning(r, wj_substring(r, start, 0, at - words->n_bytes), words, &p->thought);
    return wj_has_at(r, prompt, at, wj_literal(r, END_TAG " ")) ? start : wj_strip(r, start, NULL, WJ_RIGHT);
}

// Templates search texts for their own markup, and some then raise an error.
static void disguise_texts(wj_run *r, const wj_list *messages) {
    static const char *const TEXTS[] = {"content", "reasoning_content", "thinking", NULL};
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        for (const char *const *field = TEXTS; *field; field++)
            if (wj_is_given(wj_field(r, message, *field)))
                wf_set_text(r, message, *field, wf_disguised_markup(r, wf_text_in(r, message, *field)));
    }
}

// NULL if the template fails.
static wj_string *attempt(wj_run *r, const wf_dialect *d, wf_conversation *c, bool is_cautious) {
    const prefill p = c->continues ? tag_prefill(r, wf_last_message(c->messages)) : (prefill){0};
    if (is_cautious) {
        disguise_texts(r, c->messages);
        wf_complete_calls(r, c->messages);
    }
    if (!d->shows_documents && wj_is_true(wj_field(r, c->variables, "documents")))
        wf_write_out(r, c, "documents", "You can use these documents:\n\n", "");
    wf_adapt_tools(r, d, c);
    if (c->has_tools && !d->shows_any_schema) wf_fit_tools(r, d, c);
    wf_fit_turns(r, d, c);
    wf_fit_calls(r, d, c);
    wj_string *prompt = wf_dialect_try(r, d, c);
    if (!prompt) return NULL;
    prompt = wf_resolve_tags(r, c, prompt, d->call_syntax->marker);
    return p.text ? cut_at_tag(r, prompt, &p) : prompt;
}

typedef struct {
    wf_dialect d;
    const weft_conversation *given;
    wj_string *prompt;
} retry;

// For what no probe foresaw: nothing is taken for granted but an opening system message.
static void run_retry(wj_run *r, void *context) {
    retry *t = context;
    const wf_orders *takes = &t->d.takes;
    t->d.takes = (wf_orders){.system = takes->system,
                             .system_throughout = takes->system_throughout,
                             .text_and_call = takes->text_and_call,
                             .text_and_old_call = takes->text_and_old_call};
    t->d.shows_any_schema = t->d.takes_any_arguments = false;
    wf_conversation c = wf_conversation_read(r, t->given);
    t->d.needs_tools |= wj_is_true(wj_field(r, c.variables, "documents")); // Command R7B lists them as a tool
    t->prompt = attempt(r, &t->d, &c, true);
}

wj_string *wf_fit_and_render(wj_run *r, const wf_dialect *d, wf_conversation *c,
                             const weft_conversation *given) {
    check_roles(r, d, c->messages);
    wj_string *prompt = attempt(r, d, c, false);
    if (prompt) return prompt;
    const weft_error first = r->error;
    retry t = {*d, given, NULL};
    if (wj_try(r, run_retry, &t) == WEFT_NO_MEMORY) wj_fail_memory(r);
    if (!t.prompt) wj_fail(r, "%s", first.message);
    return t.prompt;
}
