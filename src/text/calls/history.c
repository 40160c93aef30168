#include "text/calls/history.h"

#include "text/calls/syntax.h"

enum { SHORT_ID_BYTES = 9 };

#define TOOLS_START "You can call these tools:\n\n"
#define TOOLS_END                                                                                            \
    "\nTo call a tool, write a JSON object on a line of its own, and then stop:\n"                           \
    "{\"name\": \"<the tool's name>\", \"arguments\": {<its arguments>}}\n"                                  \
    "The result will come in the next message. If you need no tool, answer in words."

static wj_list *calls_of(wj_run *r, const wj_dict *message) {
    const wj_value calls = wj_field(r, message, "tool_calls");
    return calls.type == WJ_LIST ? calls.list : wj_list_new(r);
}

static bool has_role(wj_run *r, const wj_dict *message, const char *role) {
    return wj_is_word(wj_field(r, message, "role"), role);
}

static wj_dict *new_message(wj_run *r, const char *role, wj_string *content) {
    wj_dict *message = wj_dict_new(r);
    wj_set_field(r, message, "role", wj_word(r, role));
    wj_set_field(r, message, "content", wj_of_string(content));
    return message;
}

// Nothing of a client's may become a control token.
static wj_string *as_json(wj_run *r, wj_value v) {
    return wj_marked(r, wj_to_json(r, v, (wj_json_style){0}));
}

static wj_string *as_text(wj_run *r, wj_value v) {
    return v.type == WJ_STRING ? v.string : wj_is_given(v) ? as_json(r, v) : wj_literal(r, "");
}

static wj_string *content_of(wj_run *r, const wj_dict *message) {
    return as_text(r, wj_field(r, message, "content"));
}

static wj_string *joined(wj_run *r, wj_string *first, const char *gap, wj_string *second) {
    if (first->n_bytes && second->n_bytes) first = wj_concatenate(r, first, wj_literal(r, gap));
    return wj_concatenate(r, first, second);
}

static void set_content(wj_run *r, wj_dict *message, wj_string *content) {
    wj_set_field(r, message, "content", wj_of_string(content));
}

static void add_python_arguments(wj_run *r, wj_builder *b, wj_value arguments) {
    if (arguments.type != WJ_DICT) wj_add(r, b, as_text(r, arguments));
    for (size_t i = 0; arguments.type == WJ_DICT && i < arguments.dict->n; i++) {
        const wj_entry *e = &arguments.dict->entries[i];
        wj_add_text(r, b, i ? ", " : "");
        wj_add(r, b, wj_marked(r, as_text(r, e->key)));
        wj_add_text(r, b, "=");
        wj_add(r, b, e->value.type <= WJ_BOOL ? wj_str(r, e->value) : as_json(r, e->value));
    }
}

static wj_string *written_calls(wj_run *r, const wj_list *calls, bool in_python) {
    wj_builder b = {0};
    for (size_t i = 0; i < calls->n; i++) {
        const wj_dict *function = wf_function_of(r, wj_at(calls, i)).dict;
        const wj_value name = wj_field(r, function, "name"), arguments = wj_field(r, function, "arguments");
        if (in_python) {
            wj_add_text(r, &b, i ? ", " : "<|tool_call_start|>[");
            wj_add(r, &b, name.string);
            wj_add_text(r, &b, "(");
            add_python_arguments(r, &b, arguments);
            wj_add_text(r, &b, i + 1 < calls->n ? ")" : ")]<|tool_call_end|>");
        } else {
            wj_add_text(r, &b, i ? "\n{\"name\": " : "{\"name\": ");
            wj_add(r, &b, as_json(r, name));
            wj_add_text(r, &b, ", \"arguments\": ");
            wj_add(r, &b, as_json(r, arguments));
            wj_add_text(r, &b, "}");
        }
    }
    return wj_built(r, &b);
}

// A copy of a message with other calls, which may be NULL.
static wj_dict *with_calls(wj_run *r, const wj_dict *message, wj_list *calls) {
    wj_dict *copy = wj_dict_new(r);
    for (const wj_entry *e = message->entries; e < message->entries + message->n; e++)
        if (!wj_is_word(e->key, "tool_calls")) wj_dict_set(r, copy, e->key, e->value);
    if (calls) wj_set_field(r, copy, "tool_calls", wj_of_list(WJ_LIST, calls));
    return copy;
}

static wj_list *calls_into_content(wj_run *r, const wj_list *messages, bool in_python) {
    wj_list *adapted = wj_list_new(r);
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = calls_of(r, message);
        if (calls->n) {
            message = with_calls(r, message, NULL);
            set_content(
                r, message,
                joined(r, content_of(r, message), in_python ? "" : "\n", written_calls(r, calls, in_python)));
        }
        wj_push(r, adapted, wj_of_dict(message));
    }
    return adapted;
}

// Results, and what the user says after them, make one turn, since many templates want turns to alternate.
static wj_list *results_into_turns(wj_run *r, const wj_list *messages) {
    wj_list *adapted = wj_list_new(r);
    wj_dict *names = wj_dict_new(r), *turn = NULL;
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        const wj_list *calls = calls_of(r, message);
        for (size_t c = 0; c < calls->n; c++)
            wj_dict_set(r, names, wj_of_string(as_text(r, wj_field(r, wj_at(calls, c).dict, "id"))),
                        wj_field(r, wf_function_of(r, wj_at(calls, c)).dict, "name"));
        wj_string *text = content_of(r, message);
        if (has_role(r, message, "tool")) {
            const wj_value name =
                wj_dict_find(r, names, wj_of_string(as_text(r, wj_field(r, message, "tool_call_id"))));
            wj_string *source = joined(r, wj_literal(r, "Result"), " of ", as_text(r, name));
            text = wj_concatenate(r, wj_concatenate(r, source, wj_literal(r, ":\n")), text);
            if (!turn) wj_push(r, adapted, wj_of_dict(turn = new_message(r, "user", wj_literal(r, ""))));
        } else if (!has_role(r, message, "user")) {
            turn = NULL;
        }
        if (turn)
            set_content(r, turn, joined(r, content_of(r, turn), "\n\n", text));
        else
            wj_push(r, adapted, wj_of_dict(message));
    }
    return adapted;
}

static void describe_tools(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    const wj_list *tools = wj_field(r, c->variables, "tools").list;
    wj_builder b = {0};
    wj_add_text(r, &b, TOOLS_START);
    for (size_t i = 0; i < tools->n; i++) {
        wj_add(r, &b, as_json(r, wf_function_of(r, wj_at(tools, i))));
        wj_add_text(r, &b, "\n");
    }
    wj_add_text(r, &b, TOOLS_END);
    wj_string *description = wj_built(r, &b);
    wj_dict *first = wj_at(c->messages, 0).dict;
    if (has_role(r, first, "system") || has_role(r, first, "developer")) {
        set_content(r, first, joined(r, content_of(r, first), "\n\n", description));
    } else if (d->lacks_system) {
        set_content(r, first, joined(r, description, "\n\n", content_of(r, first)));
    } else {
        wj_list *opening = wj_list_new(r);
        wj_push(r, opening, wj_of_dict(new_message(r, "system", description)));
        c->messages = wj_list_join(r, opening, c->messages);
    }
    wj_set_field(r, c->variables, "tools", d->needs_tools ? wj_of_list(WJ_LIST, wj_list_new(r)) : wj_none());
}

// Others are numbered in the order in which they come.
static void shorten_id(wj_run *r, wj_dict *short_ids, wj_dict *owner, const char *field) {
    const wj_value id = wj_of_string(as_text(r, wj_field(r, owner, field)));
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
        const wj_list *calls = calls_of(r, message);
        for (size_t c = 0; c < calls->n; c++) shorten_id(r, short_ids, wj_at(calls, c).dict, "id");
        if (has_role(r, message, "tool")) shorten_id(r, short_ids, message, "tool_call_id");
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
        const wj_list *calls = calls_of(r, message);
        if (calls->n < 2) {
            wj_push(r, adapted, wj_of_dict(message));
            continue;
        }
        wj_list *results = wj_list_new(r);
        while (i < messages->n && results->n < calls->n && has_role(r, wj_at(messages, i).dict, "tool"))
            wj_push(r, results, wj_at(messages, i++));
        for (size_t c = 0; c < calls->n; c++) {
            wj_list *one = wj_list_new(r);
            wj_push(r, one, wj_at(calls, c));
            wj_push(
                r, adapted,
                wj_of_dict(with_calls(r, c ? new_message(r, "assistant", wj_literal(r, "")) : message, one)));
            if (results->n) wj_push(r, adapted, take_result(r, results, wj_at(calls, c).dict));
        }
    }
    return adapted;
}

// gpt-oss's template has room for one text before a call.
static void content_into_reasoning(wj_run *r, const wj_list *messages) {
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict;
        wj_string *reasoning = as_text(r, wj_field(r, message, "thinking"));
        if (calls_of(r, message)->n == 0 || reasoning->n_bytes == 0) continue;
        wj_set_field(r, message, "thinking",
                     wj_of_string(joined(r, reasoning, "\n\n", content_of(r, message))));
        set_content(r, message, wj_literal(r, ""));
    }
}

void wf_adapt_tools(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    const wf_call_syntax *syntax = d->call_syntax;
    if (syntax == &WF_PLAIN_CALLS) {
        c->messages = calls_into_content(r, results_into_turns(r, c->messages), false);
        if (c->has_tools) describe_tools(r, d, c);
    } else if (!d->shows_calls) {
        c->messages = calls_into_content(r, c->messages, syntax->style == WF_PYTHON_ARGUMENTS);
    }
    if (syntax->has_short_ids) shorten_ids(r, c->messages);
    if (syntax->is_addressed) content_into_reasoning(r, c->messages);
    if (!syntax->between) c->messages = one_call_a_turn(r, c->messages);
}
