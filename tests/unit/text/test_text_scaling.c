// Ten times the input takes about ten times the steps and the memory.
#include "unit.h"

#include "../../fuzz/text_input.h"
#include "chat/calls/reader.h"
#include "chat/template/steps.h"
#include "repeated.h"
#include "text/grammar/masks.h"
#include "text/reasoning.h"

#include <sys/resource.h>

static weft_error err;

typedef struct {
    size_t n_steps, n_bytes;
} cost;

// Lists double as they grow, so their memory may be twice what they hold.
static void expect_linear(const char *what, cost small, cost large) {
    if (large.n_steps > 13 * small.n_steps || large.n_bytes > 20 * small.n_bytes)
        fail_msg("%s: from %zu steps and %zu bytes to %zu and %zu", what, small.n_steps, small.n_bytes,
                 large.n_steps, large.n_bytes);
}

typedef struct {
    weft_grammar *g;
    const char *text;
} following;

static void follow(void *user) {
    const following *f = user;
    wf_masks masks;
    wf_masks_init(&masks, &f->g->graph, small_vocabulary()->index, &f->g->memory);
    wf_state state = wf_state_start(&masks.states, f->g->starts.plain);
    for (const char *c = f->text; *c; c++) state = wf_state_after(&masks, state, *c);
    assert_int_not_equal(state, WF_DEAD);
}

static cost cost_of_grammar(const pattern parts, size_t n_times, const char *text) {
    char *source = expand(parts, n_times);
    following f = {.text = text};
    assert_ok(wf_grammar_new(&f.g, small_vocabulary()->tokenizer, *source == '{' ? WF_JSON_SCHEMA : WF_GBNF,
                             source, &err));
    assert_ok(wf_job_run(&f.g->job, follow, &f, &err));
    const cost c = {f.g->job.n_steps, f.g->job.n_bytes};
    weft_grammar_free(f.g);
    free(source);
    return c;
}

#define OBJECT(members)                                                                                      \
    "{\"type\":\"object\",\"additionalProperties\":false,\"required\":[\"k\"],\"properties\":{" members "}}"

static void grammars_and_schemas(void **state) {
    (void)state;
    static const struct {
        pattern parts;
        const char *text;
    } CASES[] = {
        {{"{\"additionalProperties\":false,\"properties\":{", "\"p@\":{},", "\"q\":{}}}"},
         "{\"p1\":1,\"p2\":1,\"p3\":1,"},
        {{"{\"additionalProperties\":true,\"properties\":{", "\"p@\":true,", "\"q\":{}}}"},
         "{\"p1\":1,\"other"},
        {{"{\"allOf\":[{\"enum\":[", "\"v@\",", "0]},{\"enum\":[", "\"v@\",", "1]}]}"}, "\"v12\""},
        {{"", "{\"items\":", "{}", "}"}, "[[[[1"},
        {{"{\"prefixItems\":[", "{\"$ref\":\"#/$defs/d@\"},", "{}],\"$defs\":{", "\"d@\":{\"maxLength\":@},",
          "\"e\":{}}}"},
         "[1,\"a\""},
        {{"{\"anyOf\":[", OBJECT("\"s\":{\"type\":\"string\"},\"k\":{\"const\":@}") ",", "false]}"},
         "{\"s\":\"abc\",\"k\":1"},
        {{"{\"oneOf\":[{\"type\":\"null\"}", "," OBJECT("\"k\":{\"const\":@}"), "]}"}, "{\"k\":1"},
        {{"{\"oneOf\":[{\"type\":\"null\"}", ",{\"const\":\"v@\"}", "]}"}, "\"v1"},
        {{"root ::= (\"a\"", " | r@", ")+\n", "r@ ::= \"w@\" [a-z]* \" \"\n"}, "w1ab w2 w3 w4 "},
    };
    for (size_t i = 0; i < WF_COUNT(CASES); i++)
        expect_linear(CASES[i].parts[1], cost_of_grammar(CASES[i].parts, 150, CASES[i].text),
                      cost_of_grammar(CASES[i].parts, 1500, CASES[i].text));
}

static const char *const CHAT_TEMPLATE =
    "{% set ns = namespace(out=tools | tojson, roles=[]) %}{% for m in messages %}"
    "{% set ns.roles = ns.roles + [m.role] %}{% set next = messages[loop.index:] | first %}"
    "{% set ns.out = ns.out + '<' + m.role + '>' + (m.content or '').split('</think>')[-1] | trim %}"
    "{% for c in m.tool_calls %}{% set ns.out = ns.out ~ c | tojson %}{% endfor %}{% endfor %}{{ "
    "ns.out }}";

typedef struct {
    const wf_call_syntax *syntax;
    char *source, *request;
} chat;

static void render(wj_run *r, void *context) {
    const chat *c = context;
    wf_dialect d = {.source = wj_literal(r, c->source), .call_syntax = c->syntax, .shows_calls = true};
    d.template = wj_parse(r, d.source);
    wf_conversation conversation = wf_conversation_read(r, &(weft_conversation){.json = c->request});
    wf_fit_and_render(r, &d, &conversation, &(weft_conversation){.json = c->request});
}

static cost cost_of_chat(const wf_call_syntax *syntax, const pattern source, const pattern request,
                         size_t n_times) {
    chat c = {syntax, expand(source, n_times), expand(request, n_times)};
    wj_run r = {.max_steps = WJ_MAX_STEPS};
    if (wj_try(&r, render, &c) != WEFT_OK) fail_msg("%s", r.error.message);
    const cost spent = {r.n_steps, r.memory.n_allocated};
    wj_run_clear(&r);
    free(c.source);
    free(c.request);
    return spent;
}

#define SAYS(role) "{\"role\":\"" role "\",\"content\":\"Some wörds.\"}"

static void templates_and_conversations(void **state) {
    (void)state;
    static const char ONE_CALL_A_TURN[] = "{\"name\": \"f\", \"parameters\": {";
    const wf_call_syntax *const syntaxes[] = {
        &WF_PLAIN_CALLS, wf_call_syntax_in(ONE_CALL_A_TURN, strlen(ONE_CALL_A_TURN), "f")};
    const pattern cases[][2] = {
        {{CHAT_TEMPLATE}, {"[", SAYS("user") "," SAYS("assistant") ",", SAYS("user") "]"}},
        {{CHAT_TEMPLATE}, {"[", SAYS("system") ",", SAYS("user") "]"}},
        {{CHAT_TEMPLATE},
         {"[{\"role\":\"user\",\"content\":\"", "Some wörds, < and more of them.</think>\\n", "\"}]"}},
        {{CHAT_TEMPLATE}, {"{\"messages\":[" SAYS("user") "],\"tools\":[", "{\"name\":\"f@\"},", "{}]}"}},
        {{CHAT_TEMPLATE},
         {"[{\"role\":\"assistant\",\"tool_calls\":[", "{\"id\":\"@\",\"name\":\"f\"},", "{\"name\":\"f\"}]}",
          ",{\"role\":\"tool\",\"tool_call_id\":\"@\",\"content\":\"a\"}", "]"}},
        {{"", "{% set v@ = messages[0].content ~ @ %}{% if v@ %}{{ v@ | upper }}{% endif %}"},
         {"[" SAYS("user") "]"}},
    };
    for (size_t s = 0; s < WF_COUNT(syntaxes); s++)
        for (size_t i = 0; i < WF_COUNT(cases); i++)
            expect_linear(cases[i][1][0], cost_of_chat(syntaxes[s], cases[i][0], cases[i][1], 100),
                          cost_of_chat(syntaxes[s], cases[i][0], cases[i][1], 1000));
}

static void count_bytes(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)kind, (void)text;
    *(size_t *)user += n_bytes;
}

// White space is held until what follows it is known. To read it again at each piece would take minutes, and
// so meet the limit on CPU time.
static void a_reply_of_white_space(void **state) {
    (void)state;
    enum { N_PIECES = 200000, PIECE_BYTES = 16 };
    static const char PIECE[] = "\n\n\n\n        \n\n\n\n";
    wf_calls *calls;
    const wf_tool *faulty;
    const wf_call_rules rules = {&WF_PLAIN_CALLS, &(wf_tool){.name = "f"}, .n_tools = 1};
    assert_ok(wf_calls_new(&calls, small_vocabulary()->tokenizer, &rules, &faulty, &err));
    size_t n_bytes = 0;
    wf_call_reader reader = {calls, count_bytes, .text_user = &n_bytes};
    wf_reasoning opening = {count_bytes, .user = &n_bytes}, thinking = opening;
    wf_reasoning_start(&opening, "");
    wf_reasoning_start(&thinking, "<think>");
    assert_ok(wf_reasoning_add(&thinking, "a", 1, false, &err));
    for (size_t i = 0; i <= N_PIECES; i++) {
        const wf_string piece = i < N_PIECES ? (wf_string){PIECE, PIECE_BYTES} : (wf_string){"b", 1};
        assert_ok(wf_reasoning_add(&opening, piece.bytes, piece.n_bytes, false, &err));
        assert_ok(wf_reasoning_add(&thinking, piece.bytes, piece.n_bytes, false, &err));
        assert_ok(wf_call_reader_add(&reader, piece.bytes, piece.n_bytes, &err));
    }
    assert_int_equal(n_bytes, 1 + 3 * (N_PIECES * PIECE_BYTES + 1));
    free(opening.held.bytes);
    free(thinking.held.bytes);
    wf_call_reader_clear(&reader);
    wf_calls_free(calls);
}

int main(void) {
    setrlimit(RLIMIT_CPU, &(struct rlimit){60, 60});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grammars_and_schemas),
        cmocka_unit_test(templates_and_conversations),
        cmocka_unit_test(a_reply_of_white_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
