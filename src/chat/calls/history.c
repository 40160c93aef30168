#include "chat/calls/syntax.h"
#include "chat/template/steps.h"
#include "chat/template/tags.h"

enum { SHORT_ID_BYTES = 9 };

#define TOOLS_START "You can call these tools:\n\n"
#define TOOLS_END                                                                                            \
    "\nTo call a tool, write a JSON object on a line of its own, and then stop:\n"                           \
    "{\"name\": \"<the tool's name>\", \"arguments\": {<its arguments>}}\n"                                  \
    "The result will come in the next message. If you need no tool, answer in words."

static void add_python_arguments(wj_run *r, wj_builder *b, wj_value arguments) {
    for (size_t i = 0; i < arguments.dict->n; i++) {
        const wj_entry *e = &arguments.dict->entries[i];
        wj_add_text(r, b, i ? ", " : "");
        wj_add(r, b, wj_marked(r, e->key.string));
        wj_add_text(r, b, "=");
        wj_add(r, b, e->value.type <= WJ_BOOL ? wj_str(r, e->value) : wf_as_json(r, e->value));
    }
}

static wj_string *written_calls(wj_run *r, const wj_list *calls, bool in_python) {
    wj_builder b = {0};
    for (size_t i = 0; i < calls->n; i++) {
        const wj_dict *function = wf_function_of(r, wj_at(calls, i)).dict;
        const wj_value name = wj_field(r, function, "name"),
                       arguments = wf_as_arguments(r, wj_field(r, function, "arguments"));
        if (in_python) {
            wj_add_text(r, &b, i ? ", " : "<|tool_call_start|>[");
            wj_add(r, &b, name.string);
            wj_add_text(r, &b, "(");
            add_python_arguments(r, &b, arguments);
            wj_add_text(r, &b, i + 1 < calls->n ? ")" : ")]<|tool_call_end|>");
        } else {
            wj_add_text(r, &b, i ? "\n{\"name\": " : "{\"name\": ");
            wj_add(r, &b, wf_as_json(r, name));
            wj_add_text(r, &b, ", \"arguments\": ");
            wj_add(r, &b, wf_as_json(r, arguments));
            wj_add_text(r, &b, "}");
        }
    }
    return wj_built(r, &b);
}

// A copy of a message with other calls, which may be NULL.
static wj_dict *with_calls(wj_run *r, const wj_dict *message, wj_list *calls) {
    wj_dict *copy = wf_without(r, message, " tool_calls ");
    if (calls) wj_set_field(r, copy, "tool_calls", wj_of_list(WJ_LIST, calls));
    return copy;
}

static wj_list *calls_into_content(wj_run *r, const wj_list *messages, bool in_python) {
    wj_list *adapted = wj_list_new(r);
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = wf_calls_of(r, message);
        if (calls->n) {
            message = with_calls(r, message, NULL);
            wf_set_text(r, message, "content",
                        wf_joined(r, wf_text_in(r, message, "content"), in_python ? "" : "\n",
                                  written_calls(r, calls, in_python)));
        }
        wj_push(r, adapted, wj_of_dict(message));
    }
    return adapted;
}

wj_string *wf_result_as_text(wj_run *r, const wj_dict *result, wj_string *tool) {
    wj_string *source = wf_joined(r, wj_literal(r, "Result"), " of ", tool);
    return wj_concatenate(r, wj_concatenate(r, source, wj_literal(r, ":\n")),
                          wf_text_in(r, result, "content"));
}

// Results, and what the user says after them, make one turn, since many templates want turns to alternate.
static wj_list *results_into_turns(wj_run *r, const wj_list *messages) {
    wj_list *adapted = wj_list_new(r);
    wj_dict *names = wj_dict_new(r), *turn = NULL;
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = wf_calls_of(r, message);
        for (size_t c = 0; c < calls->n; c++)
            wj_dict_set(r, names, wj_of_string(wf_text_in(r, wj_at(calls, c).dict, "id")),
                        wj_field(r, wf_function_of(r, wj_at(calls, c)).dict, "name"));
        wj_string *text = wf_text_in(r, message, "content");
        if (wf_role_of(r, message) == WF_ROLE_TOOL) {
            const wj_value name =
                wj_dict_find(r, names, wj_of_string(wf_text_in(r, message, "tool_call_id")));
            text = wf_result_as_text(r, message,
                                     name.type == WJ_STRING ? name.string : wf_text_in(r, message, "name"));
            if (!turn) wj_push(r, adapted, wj_of_dict(turn = wf_new_message(r, "user", wj_literal(r, ""))));
        } else if (wf_role_of(r, message) != WF_ROLE_USER) {
            turn = NULL;
        }
        if (turn)
            wf_set_text(r, turn, "content", wf_joined(r, wf_text_in(r, turn, "content"), "\n\n", text));
        else
            wj_push(r, adapted, wj_of_dict(message));
    }
    return adapted;
}

static void describe_tools(wj_run *r, wf_conversation *c) {
    wf_write_out(r, c, "tools", TOOLS_START, TOOLS_END);
    c->has_tools = false;
}

// Others are numbered in the order in which they come.
static void shorten_id(wj_run *r, wj_dict *short_ids, wj_dict *owner, const char *field) {
    const wj_value id = wj_of_string(wf_text_in(r, owner, field));
    if (wj_count_chars(r, id.string) == SHORT_ID_BYTES) return;
    if (wj_dict_find(r, short_ids, id).type == WJ_ABSENT) {
        wj_builder b = {0};
        wj_add_printed(r, &b, false, "call%05zu", (short_ids->n + 1) % 100000);
        wj_dict_set(r, short_ids, id, wj_of_string(wj_built(r, &b)));
    }
    wj_set_field(r, owner, field, wj_dict_find(r, short_ids, id));
}

static void shorten_ids(wj_run *r, const wj_list *messages) {
    wj_dict *short_ids = wj_dict_new(r);
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = wf_calls_of(r, message);
        for (size_t c = 0; c < calls->n; c++) shorten_id(r, short_ids, wj_at(calls, c).dict, "id");
        if (wf_role_of(r, message) == WF_ROLE_TOOL) shorten_id(r, short_ids, message, "tool_call_id");
    }
}

// The one of `results` that answers a call, or else the first. It leaves the list.
static wj_value take_result(wj_run *r, wj_list *results, const wj_dict *call) {
    const wj_value id = wj_field(r, call, "id");
    size_t found = 0;
    for (size_t i = 0; wj_is_given(id) && i < results->n; i++) {
        if (!wj_equal(r, id, wj_field(r, wj_at(results, i).dict, "tool_call_id"))) continue;
        found = i;
        break;
    }
    const wj_value result = wj_at(results, found);
    memmove(results->items + 1, results->items, found * sizeof result);
    results->items++;
    results->n--;
    return result;
}

// Each call gets a turn of its own, followed by its result.
static wj_list *one_call_a_turn(wj_run *r, const wj_list *messages) {
    wj_list *adapted = wj_list_new(r);
    for (size_t i = 0; i < messages->n;) {
        wj_dict *message = wj_at(messages, i++).dict;
        const wj_list *calls = wf_calls_of(r, message);
        if (calls->n < 2) {
            wj_push(r, adapted, wj_of_dict(message));
            continue;
        }
        wj_list *results = wj_list_new(r);
        while (i < messages->n && results->n < calls->n &&
               wf_role_of(r, wj_at(messages, i).dict) == WF_ROLE_TOOL)
            wj_push(r, results, wj_at(messages, i++));
        for (size_t c = 0; c < calls->n; c++) {
            wj_list *one = wf_list_of(r, wj_at(calls, c));
            wj_push(r, adapted,
                    wj_of_dict(
                        with_calls(r, c ? wf_new_message(r, "assistant", wj_literal(r, "")) : message, one)));
            if (results->n) wj_push(r, adapted, take_result(r, results, wj_at(calls, c).dict));
        }
    }
    return adapted;
}

// gpt-oss's template has room for one text before a call.
static void content_into_reasoning(wj_run *r, const wj_list *messages) {
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        wj_string *reasoning = wf_text_in(r, message, "thinking");
        if (wf_calls_of(r, message)->n == 0 || reasoning->n_bytes == 0) continue;
        wj_set_field(r, message, "thinking",
                     wj_of_string(wf_joined(r, reasoning, "\n\n", wf_text_in(r, message, "content"))));
        wf_set_text(r, message, "content", wj_literal(r, ""));
    }
}

// Text that the template would drop, or show after the results, goes where the model wrote it: before the
// marker of the first call, or else into a message of its own.
static void move_texts(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    size_t last_answer = 0;
    for (size_t i = 0; i < c->messages->n; i++) {
        const wj_dict *message = wj_at(c->messages, i).dict;
        if (wf_role_of(r, message) == WF_ROLE_ASSISTANT && wf_calls_of(r, message)->n == 0) last_answer = i;
    }
    wj_list *moved = wj_list_new(r);
    for (size_t i = 0; i < c->messages->n; i++) {
        wj_dict *message = wj_at(c->messages, i).dict;
        const wj_list *calls = wf_calls_of(r, message);
        const bool stays =
            !calls->n || (i < last_answer ? d->takes.text_and_old_call : d->takes.text_and_call);
        wj_string *text = stays ? NULL : wj_strip(r, wf_text_in(r, message, "content"), NULL, WJ_BOTH);
        if (text && text->n_bytes && d->call_syntax->marker)
            wf_put_before_call(r, c, wj_at(calls, 0), text);
        else if (text && text->n_bytes)
            wj_push(r, moved, wj_of_dict(wf_new_message(r, "assistant", text)));
        if (text && wj_is_true(wj_field(r, message, "content")))
            wj_set_field(r, message, "content", wj_word(r, ""));
        wj_push(r, moved, wj_of_dict(message));
    }
    c->messages = moved;
}

static void mend_arguments(wj_run *r, const wj_list *messages) {
    for (size_t i = 0; i < messages->n; i++) {
        const wj_list *calls = wf_calls_of(r, wj_at(messages, i).dict);
        for (size_t c = 0; c < calls->n; c++) {
            wj_dict *function = wf_function_of(r, wj_at(calls, c)).dict;
            wj_set_field(r, function, "arguments", wf_as_arguments(r, wj_field(r, function, "arguments")));
        }
    }
}

static bool shows_all(wj_run *r, const wf_dialect *d, const wf_conversation *c) {
    for (size_t i = 0; i < c->messages->n; i++) {
        const wj_dict *message = wj_at(c->messages, i).dict;
        if (!d->shows_calls && wf_calls_of(r, message)->n) return false;
        if (!d->shows_results && wf_role_of(r, message) == WF_ROLE_TOOL) return false;
    }
    return d->shows_tools || !c->has_tools;
}

void wf_adapt_tools(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    const wf_call_syntax *syntax = d->call_syntax;
    if (syntax == &WF_PLAIN_CALLS && (c->has_calls_read || !shows_all(r, d, c))) {
        c->messages = calls_into_content(r, results_into_turns(r, c->messages), false);
        if (c->has_tools) describe_tools(r, c);
    } else if (!d->shows_calls) {
        c->messages = calls_into_content(r, c->messages, syntax->style == WF_PYTHON_ARGUMENTS);
    }
    if (!d->takes_any_arguments) mend_arguments(r, c->messages);
    if (!d->takes.two_calls || !syntax->between) c->messages = one_call_a_turn(r, c->messages);
}

void wf_fit_calls(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    move_texts(r, d, c);
    if (d->call_syntax->has_short_ids) shorten_ids(r, c->messages);
    if (d->call_syntax->is_addressed) content_into_reasoning(r, c->messages);
}

void wf_complete_calls(wj_run *r, const wj_list *messages) {
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = wf_calls_of(r, message);
        wj_list *completed = wj_list_new(r);
        for (size_t c = 0; c < calls->n; c++) {
            wj_dict *call = wj_dict_new(r);
            wf_set_text(r, call, "id", wf_text_in(r, wj_at(calls, c).dict, "id"));
            wj_set_field(r, call, "type", wj_word(r, "function"));
            wj_set_field(r, call, "function", wf_function_of(r, wj_at(calls, c)));
            wj_push(r, completed, wj_of_dict(call));
        }
        if (calls->n) wj_set_field(r, message, "tool_calls", wj_of_list(WJ_LIST, completed));
        if (wf_role_of(r, message) != WF_ROLE_TOOL) continue;
        wf_set_text(r, message, "tool_call_id", wf_text_in(r, message, "tool_call_id"));
        if (!wj_is_given(wj_field(r, message, "name")))
            wj_set_field(r, message, "name", wj_word(r, "unknown"));
    }
}
