// Finds a template's dialect, by rendering small conversations and looking for their words.
#include "base/size.h"
#include "chat/calls/syntax.h"
#include "chat/template/dialect.h"

enum {
    PROBE_STEPS = 200 * 1000,
    HEADER_BYTES = 12, // of the end of a turn's header: enough to tell it from other markup
};

#define SAYS(role, word) "{\"role\":\"" role "\",\"content\":\"" word "\"}"
#define ASKS SAYS("user", "probe_question")
#define ANSWERS SAYS("assistant", "probe_answer")
#define EXCHANGE ASKS "," ANSWERS
#define OPENS SAYS("system", "probe_rule")
#define MORE(role) SAYS(role, "probe_more")
#define CALL(id, arguments)                                                                                  \
    "{\"id\":\"call0000" id "\",\"type\":\"function\",\"function\":{\"name\":\"f\",\"arguments\":" arguments \
    "}}"
#define CALLING(content, calls) "{\"role\":\"assistant\",\"content\":" content ",\"tool_calls\":[" calls "]}"
#define RESULT(id)                                                                                           \
    "{\"role\":\"tool\",\"tool_call_id\":\"call0000" id "\",\"name\":\"f\",\"content\":\"probe_result\"}"
#define USUAL_CALL CALL("1", "{\"probe_key\":\"probe_value\"}")
#define CALLS(content) ASKS "," CALLING(content, USUAL_CALL) "," RESULT("1")
#define TOOL(parameters)                                                                                     \
    "[{\"type\":\"function\",\"function\":{\"name\":\"f\",\"description\":\"probe_use\",\"parameters\":{"    \
    "\"type\":\"object\"," parameters "}}}]"
#define TOOLS TOOL("\"properties\":{\"x\":{\"type\":\"string\",\"description\":\"d\"}},\"required\":[\"x\"]")

typedef enum {
    ANY_FORM,
    IN_ORDER,     // the first wanted word comes before the second
    OPEN,         // it ends as the prompt for one question does
    OPEN_ANEW,    // that, after it has closed the answer
    SAME_HEADERS, // the two wanted words have the same text before them
} probe_form;

typedef struct {
    const char *messages;
    const char *wanted[4], *unwanted[3];
    const char *tools;
    probe_form form;
    bool has_documents;
} probe;

static const probe CONTENT[WF_N_ROLES] = {
    [WF_ROLE_SYSTEM] = {OPENS "," ASKS, .wanted = {"probe_rule"}},
    [WF_ROLE_DEVELOPER] = {SAYS("developer", "probe_rule") "," ASKS, .wanted = {"probe_rule"}},
    [WF_ROLE_USER] = {ASKS, .wanted = {"probe_question"}},
    [WF_ROLE_ASSISTANT] = {EXCHANGE "," ASKS, .wanted = {"probe_answer"}},
    [WF_ROLE_TOOL] = {CALLS("\"\""), .wanted = {"probe_result"}, .tools = TOOLS},
    [WF_ROLE_OTHER] = {ASKS "," MORE("probe_role"), .wanted = {"probe_more"}},
};
// Some templates show calls only beside a null content, and some only beside a string.
#define IN_PYTHON_OR_QUOTED_AGAIN                                                                            \
    { "{'probe_key", "\\\"probe_key", "'{\"probe_key" }
static const probe ARGUMENTS[] = {
    {CALLS("\"\""), {"probe_value"}, IN_PYTHON_OR_QUOTED_AGAIN, .tools = TOOLS},
    {CALLS("null"), {"probe_value"}, IN_PYTHON_OR_QUOTED_AGAIN, .tools = TOOLS},
};
static const probe NULL_CONTENT = {CALLS("null"), {"probe_value"}, {"None"}, .tools = TOOLS};
static const probe CUT_ARGUMENTS = {ASKS "," CALLING("\"\"", CALL("1", "\"{probe_value\"")) "," RESULT("1"),
                                    .wanted = {"probe_value"}, .tools = TOOLS};
static const probe ANY_CALL = {CALLS("\"\""), .wanted = {"probe_value"}, .tools = TOOLS};
static const probe ANY_TOOL = {ASKS, .wanted = {"probe_use"}, .tools = TOOLS};
static const probe DOCUMENT = {ASKS, {"probe_more"}, .tools = TOOLS, .has_documents = true};
static const probe SYNTAX = {CALLS("\"\""), {"probe_use", "probe_result"}, .tools = TOOLS};
#define NAMING(name) "{\"properties\":{\"" name "\":{}}}"
// clang-format off
static const probe SCHEMAS[] = {
    {ASKS, .wanted = {"probe_1", "probe_2", "probe_3", "7654321"},
     .tools = TOOL("\"properties\":{\"type\":" NAMING("probe_1") ",\"a\":{\"anyOf\":[" NAMING("probe_2") "]},"
                   "\"b\":{\"type\":[\"integer\",\"null\"],\"enum\":[7654321],\"required\":true},\"c\":true},"
                   "\"$defs\":{\"d\":" NAMING("probe_3") "}")},
    {ASKS, .wanted = {"probe_1", "probe_2"},
     .tools = TOOL("\"properties\":[\"probe_1\"],\"anyOf\":[" NAMING("probe_2") "]")},
};

static const struct {
    size_t offset;
    probe probes[2]; // both must pass
} ORDERS[] = {
#define TAKES(order) offsetof(wf_orders, order)
#define BOTH_RULES .wanted = {"probe_rule", "probe_more"}
    {TAKES(system_throughout), {{OPENS "," EXCHANGE, .wanted = {"probe_rule"}}}},
    {TAKES(second[0]), {{OPENS "," MORE("system") "," ASKS, BOTH_RULES}}},
    {TAKES(second[1]), {{OPENS "," MORE("developer") "," ASKS, BOTH_RULES}}},
    {TAKES(late[0]), {{OPENS "," EXCHANGE "," MORE("system") "," ASKS, BOTH_RULES}}},
    {TAKES(late[1]), {{OPENS "," EXCHANGE "," MORE("developer") "," ASKS, BOTH_RULES}}},
    {TAKES(last_system[0]), {{ASKS "," MORE("system"), .form = OPEN}}},
    {TAKES(last_system[1]), {{EXCHANGE "," MORE("system"), .form = OPEN}}},
    {TAKES(first_answer[0]), {{ANSWERS "," ASKS, .wanted = {"probe_answer"}}}},
    {TAKES(first_answer[1]), {{ANSWERS "," ASKS "," MORE("assistant") "," ASKS, {"probe_answer", "probe_more"},
                               .tools = TOOLS, .form = SAME_HEADERS}}},
    {TAKES(no_user[0]), {{OPENS, {"probe_rule"}, .form = OPEN}}},
    {TAKES(no_user[1]), {{OPENS, {"probe_rule", "probe_use"}, .tools = TOOLS, .form = OPEN}}},
    {TAKES(two_users), {{ASKS "," MORE("user"), .wanted = {"probe_question", "probe_more"}}}},
    {TAKES(two_answers), {{EXCHANGE "," MORE("assistant") "," ASKS, {"probe_answer", "probe_more"},
                           .form = SAME_HEADERS}}},
    {TAKES(last_answer), {{EXCHANGE, {"probe_answer"}, .form = OPEN_ANEW}}},
    {TAKES(two_calls), {{ASKS "," CALLING("\"\"", USUAL_CALL "," CALL("2", "{\"a\":\"probe_more\"}")) ","
                         RESULT("1") "," RESULT("2"), {"probe_value", "probe_more"}, .tools = TOOLS}}},
    {TAKES(text_and_call), {{CALLS("\"probe_more\""), {"probe_more", "probe_result", "probe_value"},
                             .tools = TOOLS, .form = IN_ORDER}}},
    {TAKES(text_and_old_call), {{CALLS("\"probe_more\"") "," ANSWERS "," ASKS,
                                 {"probe_more", "probe_result", "probe_value"}, .tools = TOOLS, .form = IN_ORDER}}},
    {TAKES(call_alone), {{ASKS "," CALLING("\"\"", USUAL_CALL), .tools = TOOLS, .form = OPEN},
                         {ASKS "," CALLING("\"\"", USUAL_CALL) "," ASKS, .tools = TOOLS}}},
    {TAKES(result_alone), {{ASKS "," RESULT("1"), .wanted = {"probe_result"}},
                           {EXCHANGE "," RESULT("1") "," ANSWERS "," ASKS, .wanted = {"probe_result"}}}},
    {TAKES(user_after_result), {{CALLS("\"\"") "," MORE("user"), {"probe_more"}, .tools = TOOLS, .form = OPEN}}},
};
// clang-format on

typedef struct {
    wf_dialect *dialect;
    const probe *probe;
    const wj_string *ending; // what follows the only question of a conversation
    bool has_rendered;
} prober;

static size_t place_of(wj_run *r, const wj_string *text, const char *word) {
    return wj_find(r, text, wj_literal(r, word), 0);
}

static wj_string *after(wj_run *r, const wj_string *text, const char *word) {
    return wj_substring(r, text, place_of(r, text, word) + strlen(word), text->n_bytes);
}

static bool ends_alike(wj_run *r, const wj_string *text, const wj_string *model, size_t n_bytes) {
    n_bytes = wf_min(n_bytes, model->n_bytes);
    wj_charge_bytes(r, n_bytes);
    return n_bytes <= text->n_bytes && memcmp(text->bytes + text->n_bytes - n_bytes,
                                              model->bytes + model->n_bytes - n_bytes, n_bytes) == 0;
}

static wj_string *before(wj_run *r, const wj_string *text, const char *word) {
    return wj_substring(r, text, 0, wf_min(place_of(r, text, word), text->n_bytes));
}

static bool has_form(wj_run *r, const prober *p, const wj_string *prompt) {
    const char *const *words = p->probe->wanted;
    switch (p->probe->form) {
    case IN_ORDER: return place_of(r, prompt, words[0]) < place_of(r, prompt, words[1]);
    case OPEN: return ends_alike(r, prompt, p->ending, HEADER_BYTES);
    case OPEN_ANEW: {
        const wj_string *own = after(r, prompt, words[0]);
        const bool is_header_alone =
            own->n_bytes < p->ending->n_bytes && ends_alike(r, p->ending, own, SIZE_MAX);
        return !is_header_alone && ends_alike(r, prompt, p->ending, HEADER_BYTES);
    }
    case SAME_HEADERS: {
        const wj_string *first = before(r, prompt, words[0]), *second = before(r, prompt, words[1]);
        // Whichever follows the question has the right header.
        const wj_string *right = place_of(r, first, "probe_question") != WJ_NOWHERE ? first : second;
        if (place_of(r, right, "probe_question") == WJ_NOWHERE) return false;
        return ends_alike(r, right == first ? second : first, after(r, right, "probe_question"),
                          HEADER_BYTES);
    }
    default: return true;
    }
}

static void keep_ending(wj_run *r, void *context) {
    prober *p = context;
    const size_t n_bytes = p->ending->n_bytes;
    p->ending = wj_string_new(r, wj_duplicate(r, p->ending->bytes, n_bytes), n_bytes);
}

static const wj_string *run_probe(wj_run *r, prober *p) {
    wj_builder json = {0};
    wj_add_text(r, &json, "{\"add_generation_prompt\":true,\"messages\":[");
    wj_add_text(r, &json, p->probe->messages);
    wj_add_text(r, &json, "],\"tools\":");
    wj_add_text(r, &json, p->probe->tools ? p->probe->tools : "null");
    if (p->probe->has_documents)
        wj_add_text(r, &json, ",\"documents\":[{\"doc_id\":1,\"title\":\"t\",\"text\":\"probe_more\"}]");
    wj_add_text(r, &json, "}");
    const wf_conversation c =
        wf_conversation_read(r, &(weft_conversation){.json = wj_terminated(r, wj_built(r, &json))});
    const wj_string *prompt = wf_dialect_render(r, p->dialect, &c);
    p->has_rendered = true;
    for (size_t i = 0; i < WF_COUNT(p->probe->wanted); i++)
        if (p->probe->wanted[i] && place_of(r, prompt, p->probe->wanted[i]) == WJ_NOWHERE)
            wj_fail(r, "text is dropped");
    for (size_t i = 0; i < WF_COUNT(p->probe->unwanted); i++)
        if (p->probe->unwanted[i] && place_of(r, prompt, p->probe->unwanted[i]) != WJ_NOWHERE)
            wj_fail(r, "text is mangled");
    if (!has_form(r, p, prompt)) wj_fail(r, "a turn is malformed");
    return prompt;
}

static void learn(wj_run *r, void *context) {
    prober *p = context;
    const wj_string *prompt = run_probe(r, p);
    if (p->probe == &SYNTAX) p->dialect->call_syntax = wf_call_syntax_in(prompt->bytes, prompt->n_bytes, "f");
    if (p->probe == &CONTENT[WF_ROLE_USER]) p->ending = after(r, prompt, "probe_question");
}

static bool passes(wj_run *r, prober *p, const probe *which) {
    wj_run own = {.max_steps = PROBE_STEPS, .now = {.tm_mday = 1, .tm_year = 125}};
    p->probe = which;
    const weft_status status = wj_try(&own, learn, p);
    const bool is_kept =
        status != WEFT_OK || which != &CONTENT[WF_ROLE_USER] || wj_try(r, keep_ending, p) == WEFT_OK;
    wj_run_clear(&own);
    if (status == WEFT_NO_MEMORY || !is_kept) wj_fail_memory(r);
    return status == WEFT_OK;
}

// Sets `*ability` if the probe passes with it set.
static bool try_with(wj_run *r, prober *p, const probe *which, bool *ability) {
    *ability = true;
    return *ability = passes(r, p, which);
}

// Sets `*need` if the probe passes only with it set. Returns whether it passes either way.
static bool try_without(wj_run *r, prober *p, const probe *which, bool *need) {
    *need = false;
    return passes(r, p, which) || try_with(r, p, which, need);
}

static bool takes_role(wj_run *r, prober *p, wf_role role) {
    return try_without(r, p, &CONTENT[role], &p->dialect->needs_parts[role]);
}

static bool takes_role_with(wj_run *r, prober *p, wf_role role, bool *need) {
    *need = true;
    return *need = takes_role(r, p, role);
}

static void probe_calls(wj_run *r, prober *p) {
    wf_dialect *d = p->dialect;
    // First guesses, for the probes that come before their own.
    d->needs_parts[WF_ROLE_TOOL] = d->needs_parts[WF_ROLE_USER];
    d->takes_null_content = true;
    if (!try_without(r, p, &ARGUMENTS[0], &d->needs_arguments_as_text))
        d->needs_null_content = try_without(r, p, &ARGUMENTS[1], &d->needs_arguments_as_text);
    d->shows_results = takes_role(r, p, WF_ROLE_TOOL);
    try_with(r, p, &NULL_CONTENT, &d->takes_null_content);
    d->shows_calls = passes(r, p, &ANY_CALL);
    d->shows_tools = passes(r, p, &ANY_TOOL);
    d->shows_any_schema = passes(r, p, &SCHEMAS[0]) && passes(r, p, &SCHEMAS[1]);
    passes(r, p, &SYNTAX);
    d->takes_any_arguments = d->call_syntax->style == WF_JSON_STYLE && passes(r, p, &CUT_ARGUMENTS);
}

void wf_dialect_probe(wj_run *r, wf_dialect *d) {
    prober p = {.dialect = d, .ending = wj_literal(r, "")};
    d->call_syntax = &WF_PLAIN_CALLS;
    const bool takes_user = takes_role(r, &p, WF_ROLE_USER) ||
                            takes_role_with(r, &p, WF_ROLE_USER, &d->needs_tools) ||
                            takes_role_with(r, &p, WF_ROLE_USER, &d->needs_functions);
    d->is_mute = !takes_user && p.has_rendered;
    if (!takes_role(r, &p, WF_ROLE_ASSISTANT))
        takes_role_with(r, &p, WF_ROLE_ASSISTANT, &d->needs_namespaces);
    d->takes.system = takes_role(r, &p, WF_ROLE_SYSTEM) || !takes_user;
    // Many templates print any role, also one that their model has never seen.
    d->takes_developer =
        wf_dialect_names(r, d, wj_literal(r, "developer")) && takes_role(r, &p, WF_ROLE_DEVELOPER);
    d->needs_parts[WF_ROLE_OTHER] = d->needs_parts[WF_ROLE_USER];
    d->takes_any_role = passes(r, &p, &CONTENT[WF_ROLE_OTHER]);
    d->shows_documents = passes(r, &p, &DOCUMENT);
    probe_calls(r, &p);
    // One that fails every probe, as for want of a variable, gets the messages in the order that they have.
    for (size_t i = 0; i < WF_COUNT(ORDERS); i++) {
        const probe *both = ORDERS[i].probes;
        *((bool *)&d->takes + ORDERS[i].offset) =
            !takes_user || (passes(r, &p, both) && (!both[1].messages || passes(r, &p, both + 1)));
    }
    d->takes.call_alone &= d->takes.last_answer;
    // Gemma 4 has results inside the model's turn, and closes that only after an answer.
    static const probe LAST_RESULT = {CALLS("\"\""), .tools = TOOLS, .form = OPEN};
    if (d->call_syntax->style == WF_GEMMA_STYLE) d->takes.user_after_result &= passes(r, &p, &LAST_RESULT);
}
