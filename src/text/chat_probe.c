// Finds a template's dialect, by rendering small conversations and looking for their words.
#include "base/size.h"
#include "text/calls/syntax.h"
#include "text/chat_dialect.h"

enum { PROBE_STEPS = 200 * 1000 };

#define SAYS(role, word) "{\"role\":\"" role "\",\"content\":\"" word "\"}"
#define ASKS SAYS("user", "probe_question")
#define EXCHANGE ASKS "," SAYS("assistant", "probe_answer")
#define OPENS SAYS("system", "probe_rule")
#define CALLS(content)                                                                                       \
    ASKS ",{\"role\":\"assistant\",\"content\":" content ",\"tool_calls\":[{\"id\":\"call00001\",\"type\":"  \
         "\"function\",\"function\":{\"name\":\"f\",\"arguments\":{\"probe_key\":\"probe_value\"}}}]},"      \
         "{\"role\":\"tool\",\"tool_call_id\":\"call00001\",\"name\":\"f\",\"content\":\"probe_result\"}"
#define TOOLS                                                                                                \
    "[{\"type\":\"function\",\"function\":{\"name\":\"f\",\"description\":\"probe_use\",\"parameters\":{"    \
    "\"type\":"                                                                                              \
    "\"object\",\"properties\":{\"x\":{\"type\":\"string\",\"description\":\"d\"}},\"required\":[\"x\"]}}}]"

typedef struct {
    const char *messages;
    const char *wanted[2], *unwanted[3];
    bool has_tools;
    bool finds_syntax;
} probe;

static const probe CONTENT[WF_N_ROLES] = {
    [WF_ROLE_SYSTEM] = {OPENS "," ASKS, .wanted = {"probe_rule"}},
    [WF_ROLE_DEVELOPER] = {SAYS("developer", "probe_rule") "," ASKS, .wanted = {"probe_rule"}},
    [WF_ROLE_USER] = {ASKS, .wanted = {"probe_question"}},
    [WF_ROLE_ASSISTANT] = {EXCHANGE "," ASKS, .wanted = {"probe_answer"}},
    [WF_ROLE_OTHER] = {CALLS("\"\""), .wanted = {"probe_result"}, .has_tools = true},
};
static const probe SECOND[] = {
    {OPENS "," SAYS("system", "probe_more") "," ASKS, .wanted = {"probe_rule", "probe_more"}},
    {OPENS "," SAYS("developer", "probe_more") "," ASKS, .wanted = {"probe_rule", "probe_more"}},
};
static const probe LATE[] = {
    {OPENS "," EXCHANGE "," SAYS("system", "probe_more") "," ASKS, .wanted = {"probe_rule", "probe_more"}},
    {OPENS "," EXCHANGE "," SAYS("developer", "probe_more") "," ASKS, .wanted = {"probe_rule", "probe_more"}},
};
// Some templates show calls only beside a null content, and some only beside a string.
#define IN_PYTHON_OR_QUOTED_AGAIN                                                                            \
    { "{'probe_key", "\\\"probe_key", "'{\"probe_key" }
static const probe ARGUMENTS[] = {
    {CALLS("\"\""), {"probe_value"}, IN_PYTHON_OR_QUOTED_AGAIN, .has_tools = true},
    {CALLS("null"), {"probe_value"}, IN_PYTHON_OR_QUOTED_AGAIN, .has_tools = true},
};
static const probe ANY_ROLE = {ASKS "," SAYS("probe_role", "probe_more"), .wanted = {"probe_more"}};
static const probe NULL_CONTENT = {CALLS("null"), {"probe_value"}, {"None"}, .has_tools = true};

static const probe SYNTAX[] = {
    {CALLS("\"\""), {"probe_use", "probe_result"}, .has_tools = true, .finds_syntax = true},
    {CALLS("null"), {"probe_use", "probe_result"}, .has_tools = true, .finds_syntax = true},
};

typedef struct {
    wf_dialect *dialect;
    bool always_needs_tools;
    const probe *probe;
} prober;

static bool mentions(wj_run *r, const wj_string *text, const char *word) {
    return wj_find(r, text, wj_literal(r, word), 0) != WJ_NOWHERE;
}

static void run_probe(wj_run *r, void *context) {
    const prober *p = context;
    wj_builder json = {0};
    wj_add_text(r, &json, "{\"messages\":[");
    wj_add_text(r, &json, p->probe->messages);
    wj_add_text(r, &json, p->probe->has_tools || p->always_needs_tools ? "],\"tools\":" TOOLS "}" : "]}");
    const wf_conversation c =
        wf_conversation_read(r, &(weft_conversation){.json = wj_terminated(r, wj_built(r, &json))});
    const wj_string *prompt = wf_dialect_render(r, p->dialect, &c);
    for (size_t i = 0; i < WF_COUNT(p->probe->wanted); i++)
        if (p->probe->wanted[i] && !mentions(r, prompt, p->probe->wanted[i])) wj_fail(r, "text is dropped");
    for (size_t i = 0; i < WF_COUNT(p->probe->unwanted); i++)
        if (p->probe->unwanted[i] && mentions(r, prompt, p->probe->unwanted[i]))
            wj_fail(r, "text is mangled");
    if (!p->probe->finds_syntax) return;
    p->dialect->call_syntax = wf_call_syntax_in(prompt->bytes, prompt->n_bytes, "f");
    p->dialect->shows_calls = mentions(r, prompt, "probe_value");
}

static bool passes(wj_run *r, prober *p, const probe *which) {
    wj_run own = {.max_steps = PROBE_STEPS, .now = {.tm_mday = 1, .tm_year = 125}};
    p->probe = which;
    const weft_status status = wj_try(&own, run_probe, p);
    wj_run_clear(&own);
    if (status == WEFT_NO_MEMORY) wj_fail_memory(r);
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

void wf_dialect_probe(wj_run *r, wf_dialect *d) {
    prober p = {.dialect = d};
    bool takes_user = try_without(r, &p, &CONTENT[WF_ROLE_USER], &d->needs_parts[WF_ROLE_USER]);
    if (!takes_user) {
        p.always_needs_tools = true;
        takes_user = try_without(r, &p, &CONTENT[WF_ROLE_USER], &d->needs_parts[WF_ROLE_USER]);
    }
    try_without(r, &p, &CONTENT[WF_ROLE_ASSISTANT], &d->needs_parts[WF_ROLE_ASSISTANT]);
    d->lacks_system =
        !try_without(r, &p, &CONTENT[WF_ROLE_SYSTEM], &d->needs_parts[WF_ROLE_SYSTEM]) && takes_user;
    // Many templates print any role, also one that their model has never seen.
    d->takes_developer = wf_dialect_names(r, d, wj_literal(r, "developer"));
    d->takes_developer &= try_without(r, &p, &CONTENT[WF_ROLE_DEVELOPER], &d->needs_parts[WF_ROLE_DEVELOPER]);
    for (wf_role role = WF_ROLE_SYSTEM; role <= WF_ROLE_DEVELOPER; role++) {
        try_with(r, &p, &SECOND[role], &d->takes_second[role]);
        try_with(r, &p, &LATE[role], &d->takes_late[role]);
    }
    // First guesses, for the probes that come before their own.
    d->needs_parts[WF_ROLE_OTHER] = d->needs_parts[WF_ROLE_USER];
    d->takes_null_content = true;
    if (!try_without(r, &p, &ARGUMENTS[0], &d->needs_arguments_as_text))
        try_without(r, &p, &ARGUMENTS[1], &d->needs_arguments_as_text);
    try_without(r, &p, &CONTENT[WF_ROLE_OTHER], &d->needs_parts[WF_ROLE_OTHER]);
    try_with(r, &p, &ANY_ROLE, &d->takes_any_role);
    try_with(r, &p, &NULL_CONTENT, &d->takes_null_content);
    d->needs_tools = p.always_needs_tools;
    d->call_syntax = &WF_PLAIN_CALLS;
    for (size_t i = 0; i < WF_COUNT(SYNTAX) && d->call_syntax == &WF_PLAIN_CALLS; i++)
        passes(r, &p, &SYNTAX[i]);
}
