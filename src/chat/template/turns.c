#include "chat/template/steps.h"

#define NO_RESULT "No result was given."

static void push(wj_run *r, wj_list *messages, wj_dict *message) {
    wj_push(r, messages, wj_of_dict(message));
}

static wj_dict *empty_message(wj_run *r, const char *role) {
    return wf_new_message(r, role, wj_literal(r, ""));
}

// Adds what `second` says to what `first` does, after a blank line.
static void merge(wj_run *r, wj_dict *first, const wj_dict *second) {
    static const char *const TEXTS[] = {"content", "reasoning_content", "thinking", "reasoning", NULL};
    for (const char *const *field = TEXTS; *field; field++) {
        wj_string *more = wf_text_in(r, second, *field);
        if (more->n_bytes)
            wf_set_text(r, first, *field, wf_joined(r, wf_text_in(r, first, *field), "\n\n", more));
    }
    if (wf_calls_of(r, second)->n) wj_set_field(r, first, "tool_calls", wj_field(r, second, "tool_calls"));
}

// The first message from `i` on that is no instruction.
static size_t next_turn(wj_run *r, const wj_list *messages, size_t i) {
    while (i < messages->n && wf_role_of(r, wj_at(messages, i).dict) <= WF_ROLE_DEVELOPER) i++;
    return i;
}

// `before` and `after` are the turns around it, or NULL.
static bool takes_late(wj_run *r, const wf_orders *takes, wf_role role, const wj_dict *before,
                       const wj_dict *after) {
    const bool follows_user = wf_role_of(r, before) == WF_ROLE_USER;
    const bool precedes_answer = !after || (!follows_user && wf_role_of(r, after) != WF_ROLE_USER);
    return takes->late[role] && (!precedes_answer || takes->last_system[!follows_user]);
}

// An instruction that the template would refuse or drop joins the opening one, or else a user's turn.
static wj_list *place_instructions(wj_run *r, const wf_dialect *d, const wj_list *messages) {
    wj_list *placed = wj_list_new(r);
    const wj_dict *last_turn = NULL;
    bool joins_next_user = false;
    for (size_t i = 0, next = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict, *previous = wf_last_message(placed);
        if (wf_role_of(r, message) == WF_ROLE_DEVELOPER && !d->takes_developer)
            wj_set_field(r, message, "role", wj_word(r, "system"));
        if (next <= i) next = next_turn(r, messages, i);
        const wf_role role = wf_role_of(r, message);
        const bool is_opening = d->takes.system && !last_turn && role <= WF_ROLE_DEVELOPER;
        const bool is_misplaced =
            is_opening ? previous && !d->takes.second[role]
                       : role <= WF_ROLE_DEVELOPER &&
                             !(d->takes.system &&
                               takes_late(r, &d->takes, role, last_turn,
                                          next < messages->n ? wj_at(messages, next).dict : NULL));
        if (is_misplaced ? is_opening || wf_role_of(r, previous) == WF_ROLE_USER
                         : joins_next_user && role == WF_ROLE_USER) {
            merge(r, previous, message);
        } else {
            if (is_misplaced) wj_set_field(r, message, "role", wj_word(r, "user"));
            push(r, placed, message);
        }
        joins_next_user = is_misplaced && !is_opening;
        if (role > WF_ROLE_DEVELOPER) last_turn = message;
    }
    return placed;
}

// For the calls that `turns` ends with.
static void add_missing_results(wj_run *r, const wf_orders *takes, wj_list *turns) {
    const wj_list *calls = wf_calls_of(r, wf_last_message(turns));
    for (size_t i = 0; !takes->call_alone && i < calls->n; i++) {
        wj_dict *result = wf_new_message(r, "tool", wj_literal(r, NO_RESULT));
        wf_set_text(r, result, "tool_call_id", wf_text_in(r, wj_at(calls, i).dict, "id"));
        wf_set_text(r, result, "name", wf_text_in(r, wf_function_of(r, wj_at(calls, i)).dict, "name"));
        push(r, turns, result);
    }
}

static void add_turn(wj_run *r, const wf_orders *takes, wj_list *turns, wj_dict *message) {
    wj_dict *last = wf_last_message(turns);
    const bool has_its_call = wf_role_of(r, last) == WF_ROLE_TOOL || wf_calls_of(r, last)->n;
    if (wf_role_of(r, message) == WF_ROLE_TOOL && !has_its_call &&
        (!takes->result_alone || wf_role_of(r, last) <= WF_ROLE_DEVELOPER || !last))
        message = wf_new_message(r, "user", wf_result_as_text(r, message, wf_text_in(r, message, "name")));
    const wf_role role = wf_role_of(r, message);
    if (role != WF_ROLE_TOOL) add_missing_results(r, takes, turns);
    if (role <= WF_ROLE_USER && wf_role_of(r, wf_last_message(turns)) == WF_ROLE_TOOL &&
        !takes->user_after_result)
        push(r, turns, empty_message(r, "assistant"));
    last = wf_last_message(turns);
    const bool stands_alone =
        role == WF_ROLE_USER ? takes->two_users : role != WF_ROLE_ASSISTANT || takes->two_answers;
    if (!stands_alone && wf_role_of(r, last) == role && wf_calls_of(r, last)->n == 0)
        merge(r, last, message);
    else
        push(r, turns, message);
}

static void prepare_answer(wj_run *r, const wf_orders *takes, wj_list *turns) {
    add_missing_results(r, takes, turns);
    const wj_dict *last = wf_last_message(turns);
    if (wf_role_of(r, last) == WF_ROLE_ASSISTANT && wf_calls_of(r, last)->n == 0 && !takes->last_answer)
        push(r, turns, empty_message(r, "user"));
}

// Or NULL.
static wj_dict *last_question(wj_run *r, const wj_list *turns) {
    for (size_t i = turns->n; i-- > 0;)
        if (wf_role_of(r, wj_at(turns, i).dict) == WF_ROLE_USER) return wj_at(turns, i).dict;
    return NULL;
}

static wj_list *with_first_question(wj_run *r, const wf_orders *takes, bool has_tools, wj_list *turns) {
    const size_t first = next_turn(r, turns, 0);
    const bool answers_first =
        first < turns->n && wf_role_of(r, wj_at(turns, first).dict) == WF_ROLE_ASSISTANT;
    if ((!answers_first || takes->first_answer[has_tools]) &&
        (last_question(r, turns) || takes->no_user[has_tools]))
        return turns;
    wj_list *opened = wj_list_new(r);
    for (size_t i = 0; i <= turns->n; i++) {
        if (i == first) push(r, opened, empty_message(r, "user"));
        if (i < turns->n) wj_push(r, opened, wj_at(turns, i));
    }
    return opened;
}

// Mistral Nemo puts it into the last question itself, but only if that is the last message.
static wj_list *with_system_in_question(wj_run *r, wj_list *turns) {
    wj_dict *system = wj_at(turns, 0).dict, *question = last_question(r, turns);
    if (wf_role_of(r, system) > WF_ROLE_DEVELOPER || !question || question == wf_last_message(turns))
        return turns;
    merge(r, system, question);
    wf_set_text(r, question, "content", wf_text_in(r, system, "content"));
    return wj_list_view(r, turns, 1, turns->n - 1, 1);
}

void wf_fit_turns(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    const wj_list *placed = place_instructions(r, d, c->messages);
    wj_list *turns = wj_list_new(r);
    for (size_t i = 0; i < placed->n; i++) add_turn(r, &d->takes, turns, wj_at(placed, i).dict);
    if (wj_is_true(wj_field(r, c->variables, "add_generation_prompt"))) prepare_answer(r, &d->takes, turns);
    turns = with_first_question(r, &d->takes, c->has_tools, turns);
    c->messages = d->takes.system_throughout ? turns : with_system_in_question(r, turns);
}
